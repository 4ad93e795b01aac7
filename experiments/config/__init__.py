"""From a YAML file to validated estimators and populations."""
