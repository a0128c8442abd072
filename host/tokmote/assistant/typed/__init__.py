"""Typed calls: the C struct of each tool, and the descriptors by which the library fills it."""
