"""Interaction terms and repeated measures."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import kmerf
from kmerf.adjustment.additive import build_additive_dataset
from kmerf.adjustment.fitting import NuisanceFit
from kmerf.inputs.dataset import encode_dataset

OPTIONS = {"reps": 99, "ntrees": 8, "workers": 1, "random_state": 0}
INTERACTION = "y ~ a:b | a + b"


def draw_frame(rng, row_count=200, slope=0.0):
    a, c, noise = rng.normal(size=(3, row_count))
    b = 0.7 * a + 0.7 * rng.normal(size=row_count)
    y = np.sin(2 * a) + b**2 + slope * a * b + np.exp(0.3 * a) * noise
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": y})


def draw_visits(rng, subject_count=30, slope=0.0):
    ids = np.repeat(np.arange(subject_count), rng.integers(3, 8, subject_count))
    frame = pd.DataFrame({"id": ids, "a": ids % 2, "b": pd.Series(ids).groupby(ids).cumcount()})
    intercepts, slopes = rng.normal(size=(2, subject_count))[:, ids]
    mean = 2 * frame.a + intercepts + (1 + 0.3 * slopes + slope * frame.a) * frame.b
    return frame.assign(y=mean + rng.normal(size=len(ids)))


def run_test(formula, frame, **options):
    return kmerf.independence_test(formula, data=frame, **OPTIONS | options)


def test_product_formula_has_a_row_for_each_term(rng):
    table = kmerf.term_test("y ~ a * b * c", data=draw_frame(rng, 400, slope=2), **OPTIONS)
    assert list(table.index) == ["a", "b", "c", "a:b", "a:c", "b:c", "a:b:c"]
    assert table.pvalue.idxmin() in ("a", "b", "a:b")
    assert table.pvalue["a:b"] <= 0.01 < table.pvalue[["a:c", "b:c", "a:b:c"]].min()
    assert not table.exact.any()


def test_main_effects_are_not_adjusted_for_their_interaction(rng):
    frame = draw_frame(rng)
    crossed, added = (kmerf.term_test(f"y ~ a {op} b", data=frame, **OPTIONS) for op in "*+")
    assert crossed.statistic[:2].equals(added.statistic)


def test_linear_statistic_is_invariant_to_main_effects(rng):
    frame = draw_frame(rng)
    shifted = frame.assign(y=frame.y + 50 * frame.a - 20 * frame.b)
    first, second = (run_test(INTERACTION, f, adjustment="linear") for f in (frame, shifted))
    assert first.statistic == pytest.approx(second.statistic, abs=2e-3)


def test_linear_null_model_has_the_residuals_of_least_squares(rng):
    frame = draw_frame(rng).assign(a=lambda f: pd.cut(f.a, 3, labels=list("pqr")).astype(str))
    dataset = encode_dataset(INTERACTION, None, "auto", data=frame)
    fit = NuisanceFit(build_additive_dataset(dataset, False), False)
    expected = smf.ols("y ~ a + b", frame).fit().resid / frame.y.std(ddof=0)
    np.testing.assert_allclose(fit.residuals[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize("scale", ["mean", "log odds", "log hazard", "centroid"])
def test_interaction_is_detected_on_the_reported_scale(rng, scale):
    frame = pd.DataFrame({"a": rng.choice(list("pqr"), 300), "b": rng.normal(size=300)})
    index = np.where(frame.a == "p", 1.5, -1.5) * frame.b + rng.logistic(size=300)
    y, options = {
        "mean": (index, {}),
        "log odds": (pd.cut(index, [-np.inf, -1, 1, np.inf]).astype(str), {}),
        "log hazard": (np.exp(index), {"event": rng.random(300) < 0.7}),
        "centroid": (np.c_[index, rng.normal(size=(300, 2))], {"metric": "cityblock"}),
    }[scale]
    result = kmerf.independence_test("~ a:b | a + b", y, data=frame, **OPTIONS, **options)
    assert (result.pvalue, result.exact, result.test) == (0.01, False, "interaction")
    assert f"the {scale} of" in result.methods()
    assert "Importance" not in result.summary().as_text()


def test_only_the_adaptive_test_detects_a_curved_interaction(rng):
    frame = pd.DataFrame(rng.uniform(-1, 1, (300, 2)), columns=["a", "b"])
    frame = pd.concat([frame, frame.assign(a=-frame.a)], ignore_index=True)
    frame["y"] = 4 * frame.a**2 * frame.b + rng.normal(size=600)
    adaptive, linear = (run_test(INTERACTION, frame, adaptive=flag) for flag in (True, False))
    assert adaptive.statistic > 10 > linear.statistic


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a:b", r"y ~ a \* b .* y ~ a:b \| a \+ b"),
        ("y ~ a / b", r"y ~ a \+ cluster\(b\)"),
        ("y ~ c + a:b | a + b", "cannot be tested jointly"),
        ("y ~ a + (1 | b) + (1 | c)", "one grouping"),
        ("y ~ a + (1 | b / c)", "outermost"),
    ],
)
def test_ambiguous_formula_raises(rng, formula, message):
    with pytest.raises(ValueError, match=message):
        run_test(formula, draw_frame(rng))


def test_feature_test_labels_only_pairs_as_approximate(rng):
    frame = draw_frame(rng, slope=2)
    table = kmerf.feature_test("y ~ .", data=frame, interactions=True, **OPTIONS)
    assert set(table.index[~table.exact]) == {"a:b", "a:c", "b:c"}
    assert table.effect["a:b"] == "interact"
    with pytest.raises(ValueError, match="only the interaction a:b"):
        kmerf.feature_test(INTERACTION, data=frame, **OPTIONS)


@pytest.mark.parametrize("term", ["cluster(id)", "(1 | id)", "(1 + b | id)"])
def test_cluster_term_equals_the_argument(rng, term):
    frame = draw_visits(rng)
    expected = run_test("y ~ .", frame, clusters="id")
    actual = run_test(f"y ~ . + {term}", frame)
    assert actual.summary().as_text() == expected.summary().as_text()
    with pytest.raises(TypeError, match="already declares clusters"):
        run_test(f"y ~ a + {term}", frame, clusters="id")


def test_strata_term_equals_the_argument(rng):
    frame = draw_visits(rng).assign(site=lambda f: f.id // 10, sex=lambda f: f.id // 2 % 2)
    expected = run_test("y ~ a", frame, strata=["site", "sex"], clusters="id")
    actual = run_test("y ~ a + strata(site, sex) + cluster(id)", frame)
    assert actual.summary().as_text() == expected.summary().as_text()


def test_between_within_and_crossed_terms_are_detected(rng):
    table = kmerf.term_test("y ~ a * b + (1 | id)", data=draw_visits(rng, slope=2), **OPTIONS)
    assert (table.pvalue_adjusted <= 0.05).to_dict() == {"a": True, "b": True, "a:b": True}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "formula"), [(draw_frame, INTERACTION), (draw_visits, INTERACTION + " + (1 | id)")]
)
def test_type_i_error_of_additive_effects(rng, draw, formula):
    pvalues = [run_test(formula, draw(rng), random_state=seed).pvalue for seed in range(400)]
    assert np.mean(np.less_equal(pvalues, 0.05)) <= 0.085
