"""Bayes factors from fixed basis functions, which need no trees.

Each column of x, and y, is expanded in a small basis. One matrix product scores every basis
function under every permutation of y, and Bayes factors pool the scores. The priors affect only
power: the permutation test is exact for any of them.
"""
