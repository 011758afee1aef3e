import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame(x):
    return pd.DataFrame(x, columns=list("abcd"))


@pytest.fixture
def data(x, y):
    rows = np.arange(60)
    return pd.DataFrame(
        {
            "y": np.exp(y),
            "a": x[:, 0],
            "b": x[:, 1],
            "age": x[:, 2],
            "sex": np.resize(["f", "m"], 60),
        }
    ).assign(seen=rows % 3 > 0)
