"""Comparisons with R packages through rpy2, and with the kmerf R package."""

import inspect
import re
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import assert_identical, run_small_test

import kmerf

pytestmark = pytest.mark.r

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def r():
    from rpy2 import robjects

    return robjects.r


def as_matrix(r, values):
    from rpy2.robjects import FloatVector

    return r.matrix(FloatVector(np.ravel(values, order="F")), nrow=len(values))


def run_rscript(code):
    """Return the output of a separate R process; reticulate inside rpy2 would hang at exit."""
    command = ["Rscript", "-e", "library(kmerf)", "-e", code]
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=300
    ).stdout


@pytest.mark.parametrize("columns", [1, 3])
def test_statistic_and_covariance_agree_with_energy(r, x, rng, columns):
    y = x[:, :columns] + rng.normal(size=(60, columns))
    y = y / y.std(axis=0, ddof=1) if columns > 1 else y
    kx, dy = kmerf.proximity_kernel(x, y, ntrees=40, random_state=1), oracle.compute_distances(y)
    pair = [r["as.dist"](as_matrix(r, matrix)) for matrix in (1 - kx, dy)]
    correlation, covariance = r("energy::bcdcor")(*pair)[0], r("energy::dcovU")(*pair)[0]
    assert kmerf.kernel_correlation(kx, -dy) == pytest.approx(correlation, abs=1e-10)
    assert run_small_test(x, y).statistic == pytest.approx(correlation, abs=1e-10)
    assert run_small_test(x, y).covariance == pytest.approx(covariance, abs=1e-10)


@pytest.mark.parametrize("is_categorical", [False, True])
def test_kernel_agrees_with_random_forest(r, x, y, is_categorical):
    compute_proximity = r(
        """function(x, y, is_categorical, seed) {
          set.seed(seed)
          randomForest::randomForest(
            x, if (is_categorical) factor(y) else drop(y), ntree = 2000, mtry = 4, nodesize = 1,
            proximity = TRUE, oob.prox = FALSE
          )$proximity
        }"""
    )
    y = 1.0 * (y > 0) if is_categorical else y
    first, second = (
        np.array(compute_proximity(as_matrix(r, x), as_matrix(r, y), is_categorical, s))
        for s in (1, 2)
    )
    actual = kmerf.proximity_kernel(x, y, ntrees=2000, max_features=None, random_state=0)
    assert np.linalg.norm(actual - first) < 1.5 * np.linalg.norm(second - first)


def read_r_dataset(r, name, directory):
    """Return an R data set through a CSV file, which bypasses kmerf's conversion."""
    r["write.csv"](r[name], str(directory / "data.csv"), **{"row.names": False})
    return pd.read_csv(
        directory / "data.csv", dtype=dict.fromkeys(["N", "P", "K", "Diet"], "category")
    )


@pytest.mark.filterwarnings("ignore:42 of 153 rows")
@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("iris", "Species ~ .", {}),
        ("airquality", "Ozone ~ .", {}),
        ("mtcars", "mpg ~ .", {"method": "holdout"}),
        ("npk", "yield ~ N + P + K", {"strata": "block"}),
        ("ChickWeight", "Diet ~ weight + Time", {"clusters": "Chick"}),
    ],
)
def test_r_and_python_give_the_same_htest(r, tmp_path, name, formula, options):
    arguments = "".join(f", {key} = '{value}'" for key, value in options.items())
    file = tmp_path / "result.rds"
    run_rscript(f"saveRDS(kmerf_test({formula}, {name}, seed = 1{arguments}), '{file}')")
    result = kmerf.independence_test(
        formula, data=read_r_dataset(r, name, tmp_path), random_state=1, **options
    )
    is_identical = r("function(a, b) { a$data.name <- b$data.name; identical(a, b) }")
    assert is_identical(r.readRDS(str(file)), result.to_r())[0]
    assert_identical(
        kmerf.independence_test(formula, data=r[name], random_state=1, **options), result
    )


@pytest.mark.parametrize(
    "column",
    [
        "v",
        "as.integer(v)",
        "v > 15",
        "factor(v %% 3)",
        "c('NA', 'b')[1 + v %% 2]",
        "as.Date(v)",
        "cbind(v, 1)",
    ],
)
def test_rpy2_na_of_every_type_is_missing(r, column):
    x, y = r(f"local({{v <- c(NA, 2:30) + 0; {column}}})"), r("sin((1:30)^2)")
    with pytest.warns(kmerf.KMERFWarning, match="1 of 30 rows"):
        assert run_small_test(x, y).nobs == 29


def test_rpy2_matrices_keep_their_names_and_dist_as_x_raises(r):
    from rpy2.robjects import default_converter, pandas2ri

    x, y = r("as.matrix(mtcars[4:6])"), r("mtcars$mpg")
    with (default_converter + pandas2ri.converter).context():
        result = run_small_test(x, y)
        assert list(result.to_r().rclass) == ["kmerf_test", "htest"]
    assert list(result.feature_importances.index) == ["hp", "drat", "wt"]
    with pytest.raises(ValueError, match="x holds distances"):
        run_small_test(r("dist(mtcars)"), y)


def test_rpy2_rows_are_aligned_by_name_or_raise(r):
    x, y = r("mtcars[4:6]"), "setNames(mtcars$mpg, rownames(mtcars))"
    assert_identical(run_small_test(x, r(f"rev({y})")), run_small_test(x, r(y)))
    assert_identical(
        run_small_test(r("trees[31:1, 1:2]"), r("rev(trees$Volume)")),
        run_small_test(*load_reversed_trees(r)),
    )
    assert_identical(run_small_test(x, pd.Series(np.array(r(y)))), run_small_test(x, r(y)))
    with pytest.raises(ValueError, match="row numbers 1 to 31"):
        run_small_test(r("trees[31:1, 1:2]"), r("trees[3]"))


def load_reversed_trees(r):
    columns = {name: np.array(r(f"trees${name}"))[::-1] for name in ("Girth", "Height", "Volume")}
    return pd.DataFrame(columns).iloc[:, :2], columns["Volume"]


def test_rpy2_reads_the_classes_of_other_packages(r):
    y, power = r("mtcars$mpg"), np.array(r("mtcars$hp"))
    assert_identical(
        run_small_test(r("bit64::as.integer64(mtcars$hp - 150)"), y), run_small_test(power, y)
    )
    sparse = r("Matrix::Matrix(mtcars$hp, sparse = TRUE)")
    assert_identical(run_small_test(sparse, y), run_small_test(power, y))
    with pytest.warns(kmerf.KMERFWarning, match="1 of 32 rows"):
        run_small_test(r("haven::labelled_spss(mtcars$hp, na_values = 335)"), y)
    with pytest.raises(ValueError, match="invalid UTF-8"):
        run_small_test(r("rep(c(rawToChar(as.raw(233)), 'a'), 16)"), y)


def test_rpy2_distances_times_and_series_match_python(r):
    from scipy.spatial.distance import pdist

    x, y = (np.array(r(f"as.matrix(mtcars[{columns}])")) for columns in ("4:5", "c(1, 6)"))
    expected = run_small_test(x, pdist(y), metric="precomputed")
    assert_identical(run_small_test(r("mtcars[4:5]"), r("dist(mtcars[32:1, c(1, 6)])")), expected)

    age, time, status = (np.array(r(f"survival::lung${n}")) for n in ("age", "time", "status"))
    censored = r("with(survival::lung, survival::Surv(time, status))")
    assert_identical(run_small_test(age, censored), run_small_test(age, time, event=status == 2))

    female, male = r("fdeaths"), r("mdeaths")
    expected = run_small_test(np.array(female), np.array(male), time=np.arange(72))
    assert_identical(run_small_test(female, male, time=True), expected)


def test_the_r_package_has_the_same_options_dependencies_and_version():
    output_lines = run_rscript(
        "f <- formals(kmerf:::kmerf_test.default); "
        "writeLines(c(paste(names(f), f), kmerf:::python_packages, getNamespaceVersion('kmerf')))"
    ).splitlines()
    for name, parameter in inspect.signature(kmerf.independence_test).parameters.items():
        if parameter.kind == parameter.KEYWORD_ONLY and name != "data":
            default = {None: "NULL", False: "FALSE"}.get(parameter.default, parameter.default)
            default = 500 if name == "ntrees" else default  # Python's None is for forest objects.
            assert f"{name.replace('random_state', 'seed')} {default}" in output_lines
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert [line for line in output_lines if re.match(r"\S+[<>]", line)] == project["dependencies"]
    assert output_lines[-1] == kmerf.__version__
