"""Searches by causal-learn and pgmpy, which are imported late since they are optional."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import kmerf
from kmerf.integrations import PgmpyTest

pytestmark = pytest.mark.integrations

ALPHA = 0.005
EXPECTED_EDGES = {("a", "c"), ("b", "c"), ("c", "d")}


@pytest.fixture
def data(rng):
    """A collider and its child. The collider is uncorrelated with its parents."""
    a, b, c, d = rng.normal(size=(4, 400))
    c = np.abs(a) + np.abs(b) + 0.4 * c
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": c + 0.5 * d})


@pytest.fixture
def make_test():
    from causallearn.utils.cit import CIT

    kmerf.integrations.register_causal_learn()
    return lambda data, **options: CIT(data.to_numpy(), "kmerf", **options)


@pytest.fixture
def run_pc():
    from causallearn.search.ConstraintBased.PC import pc

    kmerf.integrations.register_causal_learn()
    return lambda data, alpha=ALPHA, **options: pc(
        data.to_numpy(), alpha, "kmerf", show_progress=False, random_state=0, **options
    )


def test_causal_learn_pc_orients_a_nonlinear_collider(run_pc, data):
    result = pickle.loads(pickle.dumps(run_pc(data, uc_rule=1)))
    edges = {tuple(data.columns[list(edge)]) for edge in result.find_fully_directed()}
    assert edges == EXPECTED_EDGES
    assert result.G.get_num_edges() == 3


def test_causal_learn_fci_orients_a_nonlinear_collider(data):
    from causallearn.search.ConstraintBased.FCI import fci

    kmerf.integrations.register_causal_learn()
    _, edges = fci(data.to_numpy(), "kmerf", ALPHA, show_progress=False, random_state=0)
    assert sorted(map(str, edges)) == ["X1 o-> X3", "X2 o-> X3", "X3 --> X4"]


def test_search_survives_deterministic_and_constant_columns(run_pc, data):
    with pytest.warns(kmerf.KMERFWarning, match="determines|are constant"):
        graph = run_pc(data.assign(copy=2 * data.a, constant=1.0)).G.graph
    assert graph[0, 4]
    assert graph[2, 3]
    assert not graph[5].any()


def test_unattainable_alpha_raises_and_the_suggested_reps_attain_it(run_pc, data):
    with pytest.raises(ValueError, match=r"alpha=0\.0005 must exceed .* reps=4000"):
        run_pc(data, 0.0005)
    assert run_pc(data[["c", "d"]], 0.0005, reps=4000).G.get_num_edges() == 1


def test_both_adapters_give_one_pvalue(make_test, data, rng):
    data["site"] = rng.integers(15, size=len(data)).astype(float)
    pvalue = make_test(data, categorical=[4], random_state=0)(1, 0, [4])
    assert pickle.loads(pickle.dumps(pvalue)) == pvalue
    test = PgmpyTest(data, categorical=["site"], random_state=0)
    assert test.compute_pvalue("a", "b", ["site"]) == pvalue


@pytest.mark.filterwarnings("ignore:codecs.open")
def test_cache_file_is_reused_only_for_the_same_seed(make_test, data, tmp_path, monkeypatch):
    options = {"cache_path": str(tmp_path / "cache.json")}
    first = make_test(data, random_state=0, **options)
    pvalue, first.SAVE_CACHE_CYCLE_SECONDS = first(0, 1), -1
    first.save_to_local_cache()
    expected = make_test(data, random_state=1)(0, 1)
    assert make_test(data, random_state=1, **options)(0, 1) == expected != pvalue
    monkeypatch.delattr("kmerf.integrations.symmetric_test.SymmetricTest.compute_pvalue")
    assert make_test(data, random_state=0, **options)(1, 0) == pvalue


@pytest.mark.parametrize(
    "options", [{"variant": "parallel", "n_jobs": 2}, {"variant": "orig", "orient_rule": "pvalue"}]
)
def test_pgmpy_pc_orients_a_nonlinear_collider(options, data):
    from pgmpy.causal_discovery import PC

    test = PgmpyTest(data, random_state=0)
    search = clone(PC(ci_test=test, significance_level=ALPHA, show_progress=False, **options))
    assert set(search.fit(data).causal_graph_.edges) == EXPECTED_EDGES


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_older_pgmpy_estimator_takes_the_test(data):
    from pgmpy.estimators import PC

    test = PgmpyTest(data, random_state=0)
    graph = PC(data).estimate("stable", test, significance_level=ALPHA, show_progress=False)
    assert set(graph.edges) == EXPECTED_EDGES
