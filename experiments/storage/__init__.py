"""A run's folder: its manifest, journals, tables and locks."""
