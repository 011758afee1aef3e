"""Pair sums, the proximity kernel and the statistic, from leaves and y."""
