"""The holdout test is exact if the split is independent of the order of the test rows' y."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest

from kmerf.resampling.design import build_validated_design


class ScriptedGenerator:
    """A generator that replays given choices, and records the number of options at each."""

    def __init__(self, choices):
        self.choices, self.counts = iter(choices), []

    def _choose(self, options):
        self.counts.append(len(options))
        return options[next(self.choices, 0)]

    def permutation(self, n):
        return np.array(self._choose(list(itertools.permutations(range(n)))))

    def random(self):
        return self._choose([0.3, 0.8])


def count_splits(y, strata):
    """Count the equally likely runs of `select_training_rows` that give each split."""
    # Labels are numbered as they appear, as they are for a user's y.
    design = build_validated_design(pd.factorize(np.array(y))[0], strata, np.arange(len(y)), True)
    design.select_training_rows(1 / 4, probe := ScriptedGenerator([]))
    scripts = itertools.product(*map(range, probe.counts))
    return Counter(
        tuple(design.select_training_rows(1 / 4, ScriptedGenerator(script))) for script in scripts
    )


@pytest.mark.parametrize(
    "blocks", [[(0, 0, 0, 1, 1)], [(0, 0, 1, 1)], [(0, 0, 0, 1)], [(0, 1), (0, 1)]], ids=str
)
def test_split_probability_is_invariant_to_permuting_the_test_y(blocks):
    strata = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    orders = itertools.product(*(set(itertools.permutations(block)) for block in blocks))
    counts = {y: count_splits(y, strata) for y in (sum(order, ()) for order in orders)}
    splits = set().union(*counts.values())
    assert any(0 < sum(split) < len(split) for split in splits)
    for split in splits:
        probabilities = defaultdict(set)
        for y, count in counts.items():
            probabilities[tuple(itertools.compress(y, split))].add(count[split] / count.total())
        assert all(math.isclose(min(values), max(values)) for values in probabilities.values())
