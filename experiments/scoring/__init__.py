"""Distances between an estimate and the truth."""
