"""Compiles the C, and reads sizes and call graphs from the result."""
