"""Conversion of Python and R containers to pandas frames or sparse arrays."""
