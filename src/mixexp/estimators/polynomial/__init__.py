"""The polynomial conditional density of Norets and Petterson."""
