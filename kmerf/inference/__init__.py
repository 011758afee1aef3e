"""Exact p-values from scores, independent of forests. docs/method.md has a worked example.

Permutation 0 is the observed data. Under the null hypothesis all permutations are exchangeable, and
so are their scores if one rule computes each from its own trees. The sequential test skips only
trees and permutations that cannot change the p-value of those scores.
"""
