"""Writes C: the export, and images as arrays."""
