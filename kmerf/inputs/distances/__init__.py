"""Responses defined by a distance matrix or a metric."""
