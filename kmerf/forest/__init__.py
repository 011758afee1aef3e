"""Grow trees, and return their leaves and importances."""
