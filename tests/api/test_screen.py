"""Screening of many responses."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import kmerf


def test_screen_refines_a_single_discovery(x, y, rng):
    ys = pd.DataFrame(rng.normal(size=(60, 40))).assign(real=y)
    options = {"reps": 99, "ntrees": 32, "random_state": 0}
    table = kmerf.screen(x, ys, **options)
    assert table.qvalue["real"] <= 0.02
    assert (table.qvalue <= 0.05).sum() <= 2
    assert table.pvalue["real"] == 1 / (table.reps["real"] + 1) == 1 / 2051
    assert table.reps.median() == 99
    np.testing.assert_allclose(table.qvalue, multipletests(table.pvalue, method="fdr_bh")[1])
    pd.testing.assert_frame_equal(table, kmerf.screen(x, ys, workers=1, **options))


def test_missing_rows_and_errors_are_per_response(x, y):
    ys = pd.DataFrame({"fixed": 1, "text": ["1,5", "2,5"] * 30, "complete": y, "classes": y > 0})
    ys["incomplete"] = np.where(np.arange(60) < 5, np.nan, y)
    with pytest.warns(kmerf.KMERFWarning) as caught:
        table = kmerf.screen(x, ys, reps=99, ntrees=32, random_state=0)
    assert 'could not be tested: "fixed", "text"' in str(caught[-1].message)
    assert list(table.nobs) == [0, 0, 60, 60, 55]
    assert "constant" in table.reason["fixed"]
    assert "1,5" in table.reason["text"]
    assert (table.qvalue.iloc[2:] < 0.05).all()
    with pytest.raises(ValueError, match=r"No outcome could be tested.*min_samples_leaf"):
        kmerf.screen(x, ys[["complete"]], min_samples_leaf=1000)
