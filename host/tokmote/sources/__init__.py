"""Turns a model's name into files: a path, a model on the Hub, or a sample."""
