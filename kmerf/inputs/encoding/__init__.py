"""Encoding of table columns as numeric arrays."""
