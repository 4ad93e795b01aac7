"""The estimators. Adding one is a new module here and a line in `mixexp.registry`."""
