"""Results pickled by earlier releases load with all their fields."""

import json
import pickle
from pathlib import Path

import pytest
from matplotlib import pyplot

import kmerf

STORED = Path(__file__).parents[1] / "stored"
# The values that 0.2.0 reported when it pickled format-2.pickle.
FORMAT_2 = json.loads((STORED / "format-2.json").read_text())


@pytest.mark.parametrize("test", ["published", "adaptive"])
def test_format_1(test):
    result = pickle.loads((STORED / f"format-1-{test}.pickle").read_bytes())
    assert (result.pvalue, result.nobs, result.seed, result.test) == (0.01, 442, 0, test)
    assert len(result.null_distribution) == 99
    assert result.impurity_importances.equals(result.feature_importances)
    assert "pvalue=0.01" in repr(result)
    text = str(result.summary())
    assert "target is independent of x" in text
    assert f"{result.feature_importances['bmi']:.3f}" in text
    assert ("z-score" in text) == (test == "adaptive")
    assert "kmerf 0.1.0" in result.methods()
    assert result.summary_frame().exact.all()
    assert result.plot()[0].lines[0].get_xdata()[0] == result.statistic
    pyplot.close("all")
    assert result.rsquared is None
    with pytest.raises(ValueError, match="Run the test again"):
        result.conf_int()


def load_format_2(kind):
    return pickle.loads((STORED / "format-2.pickle").read_bytes())[kind]


@pytest.mark.parametrize("kind", FORMAT_2["results"])
def test_format_2_result(kind):
    result, expected = load_format_2(kind), FORMAT_2["results"][kind]
    for name in "statistic", "pvalue", "covariance", "nobs", "method", "seed", "test", "exact":
        assert getattr(result, name) == expected[name]
    assert result.rsquared == pytest.approx(expected["rsquared"])
    assert result.conf_int() == pytest.approx(expected["conf_int"])
    assert result.null_distribution.sum() == pytest.approx(expected["null_sum"])
    assert result.feature_importances.max() == expected["importance"]
    assert result.impurity_importances.max() == expected["impurity"]
    assert f"pvalue={expected['pvalue']:.4g}" in str(result)
    for text in " ".join(str(result.summary()).split()), result.methods():
        assert expected["hypothesis"] in text
        assert expected["design"] in text
        assert "permutations" in text
        assert ("approximate" in text) != expected["exact"]
    assert "kmerf 0.2.0" in result.methods()
    assert result.summary_frame().pvalue.item() == expected["pvalue"]
    assert result.plot()[0].lines[0].get_xdata()[0] == expected["statistic"]
    pyplot.close("all")


@pytest.mark.parametrize("kind", FORMAT_2["tables"])
def test_format_2_table(kind):
    table, expected = load_format_2(kind), FORMAT_2["tables"][kind]
    assert list(table.columns) == expected["columns"]
    assert (table.pvalue.tolist(), table.attrs) == (expected["pvalue"], expected["attrs"])
    if "features" in kind:
        assert kmerf.plot_features(table).containers[0].datavalues.tolist() == list(table.zscore)
        pyplot.close("all")
