import io
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.dates import date2num
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

import kmerf
from kmerf.api.plotting import build_effects_plot_spec, build_proximity_plot_spec


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def build_panel(x, y=None, column="x", **options):
    return build_effects_plot_spec(x, y, columns=column, **options).panels[0]


def compute_separation(x, y, **options):
    """Return the fraction of the color index's variance that the embedding's two axes explain."""
    panel = build_proximity_plot_spec(x, y, ntrees=100, random_state=0, **options).panels[0]
    points = pd.DataFrame(panel.points)
    color = points.color.str[:7].map(panel.legend["color"].index)
    return color.corr(points.x) ** 2 + color.corr(points.y) ** 2


def test_panels_show_the_top_columns_of_feature_test(x, y):
    table = kmerf.feature_test(x, y, reps=99, random_state=3).head(3)
    panels = build_effects_plot_spec(x, y, top=3, reps=99, random_state=3).panels
    assert [panel.xlabel for panel in panels] == list(table.index)
    assert [panel.title for panel in panels] == [
        f"Westfall-Young p = {p:.2g}" for p in table.pvalue_adjusted
    ]
    np.testing.assert_array_equal([panels[0].points["x"], panels[0].points["y"]], [x[:, 0], y])


def test_duplicate_column_names_select_the_correct_column(x, y):
    duplicates = pd.DataFrame(x[:, [1, 0]], columns=["a", "a"])
    panel = build_effects_plot_spec(duplicates, y, top=1, reps=19).panels[0]
    np.testing.assert_array_equal(panel.points["x"], x[:, 0])


def test_stratum_centering_keeps_the_original_units(rng):
    site = rng.integers(3, size=90)
    data = pd.DataFrame(100 * rng.normal(size=(90, 2)) + 500 * site[:, None], columns=["x", "y"])
    panel = build_panel("y ~ x", data.assign(site=site), strata="site")
    centered = data - data.groupby(site).transform("mean")
    points = pd.DataFrame(panel.points)[["x", "y"]]
    np.testing.assert_allclose(points.sort_values("x"), centered.sort_values("x"))
    assert panel.ylabel == "y\ncentered within site"


def test_covariate_residuals_are_uncorrelated(rng):
    age = rng.normal(size=400)
    x, y = 3 * age + rng.normal(size=(2, 400))
    panel = build_panel(x, y, covariates=pd.Series(age, name="age"))
    assert abs(np.corrcoef(panel.points["x"], panel.points["y"])[0, 1]) < 4 / 400**0.5
    assert panel.xlabel == "x\nstandardized residual, given age"


def test_survival_curves_match_kaplan_meier(rng):
    arm, days, events = np.arange(80) % 2, rng.exponential(size=80).round(2), rng.random(80) < 0.7
    panel = build_panel(arm, days, event=events)
    paths = [path for _, path in pd.DataFrame(panel.paths).groupby("path")][1:]
    bands = [band for _, band in pd.DataFrame(panel.bands).groupby("band")]
    texts = pd.DataFrame(panel.texts)
    for level, color in enumerate(panel.legend["color"]):
        times, is_event = days[arm == level], events[arm == level]
        curve = SurvfuncRight(times, is_event)
        steps = paths[level].groupby("x").y.min()[curve.surv_times]
        np.testing.assert_allclose(steps, curve.surv_prob)
        survival, errors = curve.surv_prob[:-1], curve.surv_prob_se[:-1]
        lower = survival ** np.exp(-1.959964 * errors / survival / np.log(survival))
        actual = bands[level].groupby("x").bottom.last()[curve.surv_times[:-1]]
        np.testing.assert_allclose(actual, lower, rtol=1e-5)
        marks = pd.DataFrame(panel.segments).query("color == @color")
        assert set(marks.x) == set(times[~is_event])
        counts = texts[texts.color == color]
        assert list(counts.label) == [str((times >= time).sum()) for time in counts.x]


def test_survival_panels_share_their_y_axis(rng):
    x = pd.DataFrame({"a": np.arange(80) % 2, "b": np.arange(80) % 5})
    axes = kmerf.plot_effects(x, rng.exponential(size=80), event=x.b > 0, columns=["a", "b"])
    assert axes[0].get_ylim() == axes[1].get_ylim()


def test_adjusted_survival_panel_matches_cox_regression(rng):
    stage, age = np.arange(200) % 3, rng.normal(size=200)
    days, events = rng.exponential(np.exp(-stage - age)), rng.random(200) < 0.7
    panel = build_panel(stage, days, event=events, covariates=age, adjustment="linear")
    expected = PHReg(days, np.c_[stage == 1, stage == 2, age], events).fit().params[:2]
    np.testing.assert_allclose(panel.points["y"], np.r_[0, expected] / np.log(2), rtol=1e-4)
    assert dict(zip(*panel.yticks.values(), strict=True))[2] == "4"


def test_discrete_drift_shows_each_sample_s_distribution(rng):
    samples = {"old": rng.integers(3, size=300), "new": rng.integers(3, size=30)}
    boxes = pd.DataFrame(build_effects_plot_spec(samples, columns="x").panels[0].boxes)
    expected = np.transpose([np.bincount(sample) / len(sample) for sample in samples.values()])
    np.testing.assert_allclose(boxes.top, expected.ravel())


def test_kernel_frame_has_the_labels_of_the_rows_that_were_kept(x, y):
    data = pd.DataFrame({"a": x[:, 0], "y": y}, [f"r{60 - i}" for i in range(60)])
    data.iloc[3, 0] = np.nan
    with pytest.warns(kmerf.KMERFWarning, match="missing"):
        frame, array = (
            kmerf.proximity_kernel("y ~ a", data=data, ntrees=5, random_state=0, as_frame=as_frame)
            for as_frame in (True, False)
        )
    assert list(frame.index) == list(frame.columns) == list(data.dropna().index)
    np.testing.assert_array_equal(frame, array)
    actual, expected = (
        kmerf.plot_kernel(frame, data.y[::-1]),
        kmerf.plot_kernel(array, data.dropna().y),
    )
    np.testing.assert_array_equal(actual.images[0].get_array(), expected.images[0].get_array())


def test_class_proportions_match_crosstab(rng):
    x, y = rng.choice(list("cab"), 100), rng.choice(["yes", "no"], 100)
    boxes = pd.DataFrame(build_panel(x, y).boxes)
    expected = pd.crosstab(x, y, normalize="index").to_numpy().ravel()
    np.testing.assert_allclose(boxes.top - boxes.bottom, expected)


def render_ticks(x, y, **options):
    """Return the visible major x ticks of a column's effect plot, as {label: position}."""
    (ax,) = kmerf.plot_effects(x, y, columns="x", **options)
    ax.figure.canvas.draw()
    lower, upper = ax.get_xlim()
    ticks = {text.get_text(): text.get_position()[0] for text in ax.get_xticklabels()}
    return {label: position for label, position in ticks.items() if lower <= position <= upper}


def test_ordered_levels_keep_their_order(y, rng):
    grades = ["low", "mid", "high"]
    x = pd.DataFrame({"x": pd.Categorical(rng.choice(grades, 60), grades, ordered=True)})
    assert list(render_ticks(x, y)) == grades


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates,
        lambda dates: dates.date,
        lambda dates: dates.to_period("D"),
        lambda dates: dates.tz_localize("Asia/Tokyo"),
    ],
    ids=["naive", "date", "period", "zoned"],
)
def test_date_ticks_are_at_their_local_dates(y, rng, convert):
    dates = pd.date_range("2020-01-01", periods=60, freq="2D")[rng.permutation(60)]
    x = pd.DataFrame({"x": convert(dates)})
    np.testing.assert_array_equal(build_panel(x, y).points["x"], date2num(dates))
    assert render_ticks(x, y)["2020-03"] == date2num(np.datetime64("2020-03-01"))


def test_dates_at_the_end_of_the_calendar_are_labeled(y):
    dates = np.append(np.datetime64("2020-01-01") + np.arange(59), np.datetime64("9999-12-31"))
    assert list(render_ticks(pd.DataFrame({"x": dates}), y)) == ["2020-01-01", "9999-12-31"]


@pytest.mark.parametrize(
    ("minimum", "offset", "label"), [(1, 0, "x\nlog scale"), (0, 2, "x\nplus 2, log scale")]
)
def test_skewed_columns_use_a_log_axis(y, minimum, offset, label):
    x = np.append(minimum, np.geomspace(2, 1e5, 59))
    (ax,) = kmerf.plot_effects(x, y, columns="x")
    assert (ax.get_xscale(), ax.get_yscale(), ax.get_xlabel()) == ("log", "linear", label)
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 0], x + offset)
    legend = build_proximity_plot_spec(y, x, ntrees=10).panels[0].legend["label"]
    assert legend[0].startswith(f"{minimum} to ")
    assert legend[-1].endswith(" to 100,000")
    assert build_panel(np.sort(x) ** 0.1, y).xscale == "linear"


def test_centered_logs_and_dates_use_a_linear_axis(y):
    x = pd.DataFrame({"a": np.geomspace(1, 1e5, 60), "b": pd.date_range("2020-01-01", periods=60)})
    panels = build_effects_plot_spec(x, y, columns=["a", "b"], strata=np.arange(60) % 2).panels
    assert [(panel.xscale, panel.xlabel) for panel in panels] == [
        ("linear", "a\nlog10, centered within stratum"),
        ("linear", "b\nin days, centered within stratum"),
    ]
    assert max(panels[1].points["x"]) == 29


def test_series_labels_name_the_covariates_and_the_past(x, y):
    panel = build_panel(x[:, 0], y, covariates=pd.Series(x[:, 1], name="age"), time=True)
    assert panel.xlabel == "x\nstandardized residual\ngiven age and the past"


def test_each_panel_shows_its_most_associated_response(x, rng):
    y = pd.DataFrame({"p": x[:, 1], "q": x[:, 0]}) + 0.3 * rng.normal(size=(60, 2))
    panels = build_effects_plot_spec(x, y, columns=["x0", "x1"]).panels
    assert [panel.ylabel for panel in panels] == [
        "q\nmost associated of 2",
        "p\nmost associated of 2",
    ]


def test_subsampling_keeps_a_rare_class(rng):
    x, y = rng.normal(size=20_000), np.arange(20_000) < 7
    plot_spec = build_effects_plot_spec(x, y, columns="x")
    assert plot_spec.title == "2,000 of 20,000 rows are drawn as points"
    assert np.sum(np.array(plot_spec.panels[0].points["y"]) > 0.5) == 7


@pytest.mark.parametrize("design", ["none", "strata", "clusters", "covariates", "time"])
@pytest.mark.parametrize("kind", ["numeric", "classes", "multivariate", "distances", "censored"])
def test_every_response_type_serializes_to_finite_json(rng, kind, design):
    x = pd.DataFrame({"a": rng.normal(size=80), "b": rng.choice(list("uvw"), 80)})
    x.loc[[3, 9], "a"] = np.nan
    y = np.exp(rng.normal(size=(80, 2)))
    y = {"classes": y[:, 0] > 1, "multivariate": y, "distances": y}.get(kind, y[:, 0])
    options = {
        "strata": {"strata": np.arange(80) % 4},
        "clusters": {"clusters": np.arange(80) // 2},
        "covariates": {"covariates": rng.normal(size=80)},
        "time": {"time": kind != "censored"},
    }.get(design, {}) | {"missing": "keep"}
    options |= {"distances": {"metric": "braycurtis"}}.get(kind, {})
    options |= {"event": rng.random(80) < 0.7} if kind == "censored" else {}
    plot_specs = (
        build_effects_plot_spec(x, y, reps=19, **options),
        build_proximity_plot_spec(x, y, ntrees=20, **options),
    )
    for plot_spec in plot_specs:
        json.dumps(plot_spec.serialize(), allow_nan=False)
        for panel in plot_spec.panels:
            assert panel.points["x"] or panel.boxes["left"] or panel.paths["x"]


def test_labels_are_not_parsed_as_mathtext(rng):
    labels = ["_first", r"$\nonsense{$"]
    samples = {
        name: pd.DataFrame({"$a^$": rng.normal(size=20), "$b_$": labels * 10}) for name in labels
    }
    numeric_ax, categorical_ax = kmerf.plot_effects(samples, columns=["$a^$", "$b_$"])
    assert [text.get_text() for text in categorical_ax.get_legend().get_texts()] == [
        f"{label} (20)" for label in labels
    ]
    for ax in numeric_ax, kmerf.plot_proximity(samples, ntrees=10):
        ax.figure.savefig(io.BytesIO(), dpi=20)


def test_invalid_plot_arguments_raise(x, y):
    with pytest.raises(ValueError, match='columns contains "x9", but the columns of x'):
        kmerf.plot_effects(x, y, columns="x9")
    with pytest.raises(ValueError, match='"x4" was not tested'):
        kmerf.plot_effects(np.c_[x, np.ones(60)], y, columns="x4")
    with pytest.raises(ValueError, match="ax must hold 2 Axes"):
        kmerf.plot_effects(x, y, columns=["x0", "x1"], ax=pyplot.gca())
    with pytest.raises(ValueError, match="samples single rows"):
        kmerf.proximity_kernel(x, y, clusters=np.arange(60) // 2, criterion="absolute_error")
    with pytest.raises(TypeError, match="time is not an argument"):
        kmerf.proximity_kernel(x, y, time=True)


def test_embedding_separates_dependence_but_not_clusters_or_strata(rng):
    subject, site = np.arange(400) // 5, np.arange(400) % 2
    x = rng.normal(size=(80, 10))[subject] + 0.1 * rng.normal(size=(400, 10))
    # Five times the 2 / n that two axes explain under the null hypothesis, for 80 subjects.
    null_bound = 0.125
    assert compute_separation(x, x[::5, 0][subject] > 0, clusters=subject) > 4 * null_bound
    assert compute_separation(x, rng.integers(2, size=80)[subject], clusters=subject) < null_bound
    x, y = rng.normal(size=(400, 3)) + 3 * site[:, None], rng.random(400) < 0.1 + 0.8 * site
    assert compute_separation(x, y) > 3 * null_bound
    assert compute_separation(x, y, strata=site) < null_bound


def test_kernel_with_a_design_keeps_the_input_row_order(rng):
    x, subject = rng.permutation(60), rng.permutation(np.arange(60) // 3)
    design = {"clusters": subject, "strata": subject % 2}
    kernel = kmerf.proximity_kernel(x, x < 30, bootstrap=False, ntrees=3, **design)
    np.testing.assert_array_equal(kernel, np.equal.outer(x < 30, x < 30))


def test_clusters_are_out_of_bag_as_a_unit(rng):
    subject = rng.permutation(np.arange(90) // 3)
    x = rng.normal(size=(30, 2))[subject]
    kernel = kmerf.proximity_kernel(x, x.sum(axis=1), clusters=subject, oob=True, ntrees=30)
    # Identical rows that are always out of bag together have equal proximities.
    np.testing.assert_array_equal(kernel, kernel[np.unique(subject, return_index=True)[1][subject]])


def test_rare_levels_are_merged_to_keep_colors_distinct(rng):
    ward = pd.Categorical(rng.integers(12, size=200))
    legend = build_panel(ward, rng.exponential(size=200), event=rng.random(200) < 0.7).legend
    assert (legend["label"][-1], len(set(legend["color"]))) == ("(6 others)", 7)
