"""Shared utilities: compilation, random streams, parallelism, memory, grouping and messages."""
