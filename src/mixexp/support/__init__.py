"""Plumbing that knows no statistics: arrays, errors, files and cores."""
