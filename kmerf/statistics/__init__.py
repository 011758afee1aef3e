"""Test statistics, as functions of a permutation of y."""
