"""The product kernel estimator of Li and Racine (2003)."""
