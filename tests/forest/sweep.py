"""Run the compiled code on boundary shapes. test_index_checks.py runs this in a new process."""

import warnings

import numpy as np
import pytest
from scipy import sparse

import kmerf
from kmerf.support.compilation import compile_cached
from kmerf.support.messages import DataError

# Around the widths of vectors, words and bytes, at which the engine changes its path.
ROW_COUNTS = [8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 129, 255, 257, 600]
COLUMN_COUNTS = [1, 2, 7, 8, 9, 16, 17, 33, 70]

X_TRANSFORMS = [
    lambda x, rng: x,
    lambda x, rng: x.round(),
    lambda x, rng: x > 0,
    lambda x, rng: np.where(rng.random(x.shape) < 0.2, np.nan, x),
    lambda x, rng: sparse.csr_array(x * (x > 0.5)),
]
Y_GENERATORS = [
    lambda n, rng: rng.normal(size=n),
    lambda n, rng: rng.permutation(n) % 3,
    lambda n, rng: rng.permutation(n) < 3,
    lambda n, rng: (rng.permutation(n) % rng.integers(2, n // 2)).astype(str),
    lambda n, rng: rng.normal(size=(n, rng.integers(2, 12))),
]
OPTIONS = [
    lambda n: {},
    lambda n: {"method": "holdout"},
    lambda n: {"adaptive": True},
    lambda n: {"strata": np.arange(n) % 2},
    lambda n: {"clusters": np.arange(n) // 2},
    lambda n: {"min_samples_leaf": 3, "max_features": 0.5},
    lambda n: {"max_depth": 2, "bootstrap": False},
    lambda n: {"max_leaf_nodes": 9, "clusters": np.arange(n) // 2},
]


@compile_cached
def read_out_of_bounds(values):
    return values[len(values)]


def run_sweep(count):
    """Return the number of cases that ran. A few are too small for their design, and raise."""
    rng, n_run = np.random.default_rng(0), 0
    for seed in range(count):
        n, p = rng.choice(ROW_COUNTS), rng.choice(COLUMN_COUNTS)
        x, y = (
            rng.choice(X_TRANSFORMS)(rng.normal(size=(n, p)), rng),
            rng.choice(Y_GENERATORS)(n, rng),
        )
        options = rng.choice(OPTIONS)(n) | {"missing": "keep", "random_state": seed, "workers": 1}
        try:
            kmerf.independence_test(x, y, reps=2, ntrees=2, **options)
        except DataError:
            continue
        n_run += 1
    return n_run


if __name__ == "__main__":
    warnings.simplefilter("ignore", kmerf.KMERFWarning)
    with pytest.raises(IndexError):
        read_out_of_bounds(np.zeros(3))
    print(run_sweep(200))
