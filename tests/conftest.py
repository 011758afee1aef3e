import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def x(rng):
    return rng.normal(size=(60, 4))


@pytest.fixture
def y(x, rng):
    return x[:, 0] + 0.5 * rng.normal(size=60)
