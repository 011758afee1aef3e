import pytest

import kmerf
from kmerf.inputs.dataset import encode_dataset

FAST = {"reps": 99, "ntrees": 40, "random_state": 1, "workers": 1}


def expect_warning(pattern):
    return pytest.warns(kmerf.KMERFWarning, match=pattern)


def encode(x, y=None, **options):
    return encode_dataset(x, y, "auto", **options)


def get_tested_names(dataset):
    return list(dataset.predictors.tested_names)
