"""The summary, methods paragraph and plots of a result."""

import csv
import html
import io

import numpy as np
import pandas as pd
import pytest
from helpers import run_small_test
from matplotlib import pyplot
from scipy.stats import binomtest
from statsmodels.iolib.summary import Summary

import kmerf

SPECIAL_NAME = "<b>50%_a&b$</b>"


def format_summary(result):
    return " ".join(str(result.summary()).split())


def test_column_names_are_escaped(x, y):
    frame = pd.DataFrame(x, columns=[SPECIAL_NAME, r"\x{1}^~", "[a]", "d"])
    summary = run_small_test(frame, pd.Series(y, name="<i>$y$")).summary()
    assert isinstance(summary, Summary)
    assert SPECIAL_NAME in summary.as_text()
    for markup in (summary.as_html(), summary._repr_html_()):
        assert "<b>" not in markup
        assert "<i>" not in markup
        assert SPECIAL_NAME in html.unescape(markup)
    latex = summary.as_latex()
    assert r"\textless{}b\textgreater{}50\%\_a\&b\$\textless{}/b\textgreater{}" in latex
    assert r"\textbackslash{}x\{1\}\textasciicircum{}\textasciitilde{}" in latex
    assert "\n[" not in latex


def test_summary_is_one_screen_for_wide_data(rng):
    frame = pd.DataFrame(rng.normal(size=(10, 10_000))).add_prefix("long name " * 12)
    lines = str(run_small_test(frame, rng.normal(size=10), reps=9, ntrees=4).summary()).splitlines()
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 80
    assert any("p = 10,000 columns" in line for line in lines)


def test_summary_reports_minimum_pvalue_or_monte_carlo_interval(x, y, rng):
    assert "minimum attainable p-value, 1/100; raise reps" in format_summary(run_small_test(x, y))
    result = run_small_test(x, rng.normal(size=60), method="permutation")
    binomial_lower, binomial_upper = binomtest(round(100 * result.pvalue) - 1, 99).proportion_ci()
    lower, upper = result._account.interval
    assert lower < binomial_lower < binomial_upper < upper
    assert f"over seeds is {lower:.2g} to {upper:.2g}" in format_summary(result)
    assert "trained on 15 rows and tested on the other 45" in format_summary(
        run_small_test(x, y, method="holdout")
    )


def test_summary_frame_is_one_row(x, y):
    result = run_small_test(x, y)
    (row,) = result.summary_frame().itertuples()
    assert (row.statistic, row.pvalue, row.nobs, row.nfeatures) == (*result, 60, 4)


def test_plot_draws_the_null_and_the_top_importances(x, y):
    result = run_small_test(pd.DataFrame(x, columns=[r"$\bad$", "b" * 200, "c", "d"]), y)
    null, importances = result.plot(top=3)
    null.figure.canvas.draw()
    assert sum(bar.get_height() for bar in null.patches) == len(result.null_distribution)
    assert null.lines[0].get_xdata()[0] == result.statistic
    assert [bar.get_width() for bar in importances.patches] == list(
        result.feature_importances.nlargest(3)
    )
    assert importances.get_yticklabels()[0].get_text() == r"$\bad$"
    ax = pyplot.subplots()[1]
    assert result.plot(ax) is ax
    pyplot.close("all")


def test_plot_kernel_orders_rows_by_y(x, y):
    kernel, order = kmerf.proximity_kernel(x, y), np.argsort(y)
    image = kmerf.plot_kernel(kernel, y).images[0].get_array()
    np.testing.assert_array_equal(image.filled(1), kernel[np.ix_(order, order)])
    with pytest.raises(ValueError, match="60 rows"):
        kmerf.plot_kernel(kernel, y[1:])
    pyplot.close("all")


def test_csv_has_two_fields_in_every_row(x, y):
    result = run_small_test(pd.DataFrame(x, columns=['a,"b"', "c\nd", "e", "f"]), y, adaptive=True)
    rows = dict(csv.reader(io.StringIO(result.summary().as_csv())))
    assert float(rows["P-value"]) == result.pvalue
    assert float(rows['a,"b"']) == pytest.approx(result.feature_importances.iloc[0], abs=5e-4)


@pytest.mark.parametrize("adaptive", [False, True])
def test_methods_paragraph_has_everything_needed_to_reproduce(x, y, adaptive):
    frame = pd.DataFrame(x, columns=list("abcd")).assign(out=y, site=np.arange(60) % 3)
    result = run_small_test(
        "out ~ a + b", data=frame, strata="site", adaptive=adaptive, random_state=77
    )
    expected = ["out is independent of a and b within each stratum", "is exact", "seed 77"]
    expected += ["within 3 strata", "99 permutations", f"kmerf {kmerf.__version__}", "Vogelstein"]
    assert [part for part in expected if part not in result.methods()] == []
    assert (
        ("adaptive" in result.methods())
        == ("the adaptive test" in format_summary(result))
        == adaptive
    )
    row = result.summary_frame().iloc[0]
    assert (row.rsquared_low, row.rsquared_high) == result.conf_int()
    assert (row.design, row.seed) == ("rows permuted within 3 strata (site)", 77)
    adjusted = run_small_test("out ~ a | b", data=frame, adaptive=adaptive)
    assert "given b" in adjusted.methods()
    assert "is approximate" in adjusted.methods()
