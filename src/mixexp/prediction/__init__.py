"""`predict` and `sample`: from a user's request to a table of answers."""
