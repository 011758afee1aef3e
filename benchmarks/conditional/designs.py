"""Type I error and power for interactions, repeated measures, start-stop times and lags.

Run: python -m benchmarks.conditional.designs [nulls] [power] [names of nulls or effects]
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtr
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.formula.api import mixedlm, ols
from statsmodels.regression.linear_model import OLS
from statsmodels.tsa.tsatools import lagmat

import kmerf
from benchmarks.common import print_header, print_row
from benchmarks.conditional.runner import (
    Report,
    Tally,
    create_parser,
    format_percent,
    format_ratio,
    simulate_tests,
)
from benchmarks.conditional.sampling import (
    apply_censoring,
    draw_arma,
    draw_binary,
    draw_cluster_labels,
    draw_correlated,
)

LAG_COUNT = 2
MIN_POWER_RATIO = 0.8


def compute_term(values, is_monotone):
    """Return `values`, or a U shape that is uncorrelated with them if they are symmetric."""
    return values if is_monotone else np.abs(values) - np.abs(values).mean()


# Interactions. Under each null the mean, log odds or log hazard is additive in a and b.


def _draw_curved_effects(rng, row_count):
    """Return a uniform a and a normal b, correlated at 0.6, and a sum of a curve in each."""
    latent, b = draw_correlated(rng, row_count, 2, 0.6).T
    a = 4 * ndtr(latent) - 2
    additive = 0.5 * a**2 + 0.3 * a + np.logaddexp(0, 2.5 * b) / 2 - 1.3
    return pd.DataFrame({"a": a, "b": b}), additive


def draw_curved_numeric(rng):
    table, additive = _draw_curved_effects(rng, 200)
    return table.assign(y=additive + rng.normal(size=200))


def draw_curved_binary(rng):
    table, additive = _draw_curved_effects(rng, 400)
    return table.assign(y=draw_binary(rng, 1.3 * additive))


def draw_curved_censored(rng):
    table, additive = _draw_curved_effects(rng, 300)
    event_time = rng.weibull(1.4, 300) * np.exp(-additive / 1.4)
    return table.assign(**apply_censoring(event_time, rng.uniform(0.2, 3.5, 300)))


def draw_unequal_variances(rng):
    """Parallel curves in 3 groups that differ in size, in a and in variance."""
    groups = rng.choice(3, 150, p=[0.5, 0.3, 0.2])
    a = rng.normal(0.6 * groups - 0.4)
    scale = np.array([0.5, 0.9, 1.5])[groups] * np.exp(0.25 * a)
    y = 1.5 * np.tanh(a) + np.array([0, 1, 0.4])[groups] + scale * rng.normal(size=150)
    return pd.DataFrame({"a": a, "b": np.array(["low", "medium", "high"])[groups], "y": y})


def draw_factorial(rng, cell_sizes, cell_scales, size=0):
    cells = np.repeat(np.arange(4), cell_sizes)
    a, b = np.divmod(cells, 2)
    y = 1.2 * a + 0.8 * b + size * a * b + rng.normal(scale=np.take(cell_scales, cells))
    labels = np.array(["absent", "present"])
    return pd.DataFrame({"a": labels[a], "b": labels[b], "y": y})


def draw_product(rng, size, is_monotone=True):
    a, b = draw_correlated(rng, 150, 2, 0.3).T
    y = 0.7 * a + 0.5 * b + size * compute_term(a, is_monotone) * b + rng.normal(size=150)
    return pd.DataFrame({"a": a, "b": b, "y": y})


# Repeated measures


def draw_crossover(rng, subject_count):
    """Two doses, with a random effect of dose whose mean is 0. y has one distribution at both."""
    subjects = draw_cluster_labels(rng, 10 * subject_count, subject_count, min_size=4)
    dose = rng.choice([-1.0, 1.0], len(subjects))
    intercepts, slopes = rng.normal(size=(2, subject_count))[:, subjects]
    y = intercepts + 0.6 * slopes * dose + 0.8 * rng.normal(size=len(subjects))
    return pd.DataFrame({"subject": subjects, "dose": dose, "y": y})


def draw_dose_response(rng, subject_count, size=0, is_monotone=True, has_constant_variance=False):
    """A dose that varies within subjects, with random intercepts and slopes.

    Random slopes make y's variance depend on the dose. With `has_constant_variance` the residual
    variance offsets that, so that at `size` 0 each row's y is independent of its dose.
    """
    subjects = draw_cluster_labels(rng, 7 * subject_count, subject_count, min_size=3)
    dose = rng.uniform(-1, 1, len(subjects))
    intercepts, slopes = rng.normal(size=(2, subject_count))[:, subjects]
    scale = np.sqrt(1 - (0.7 * dose) ** 2) if has_constant_variance else 0.9
    noise = intercepts + 0.7 * slopes * dose + scale * rng.normal(size=len(subjects))
    y = size * compute_term(dose, is_monotone) + noise
    return pd.DataFrame({"subject": subjects, "dose": dose, "y": y})


def draw_trial(rng, subject_count, size=0, is_monotone=True, arm_effect=0.6, is_curved=False):
    """Two arms of subjects with 3 to 9 visits each, and random intercepts and slopes.

    `size` is the effect of arm by visit, and `arm_effect` the constant difference between arms.
    """
    visit_counts = rng.integers(3, 10, subject_count)
    subjects = np.repeat(np.arange(subject_count), visit_counts)
    visits = np.concatenate([np.sort(rng.choice(9, k, replace=False)) for k in visit_counts])
    centred, is_treated = visits / 4 - 1, subjects % 2
    intercepts, slopes = draw_correlated(rng, subject_count, 2, 0.3)[subjects].T
    trend = -2 * np.exp(-visits / 2.5) if is_curved else 0.8 * centred
    mean = trend + is_treated * (arm_effect + size * compute_term(centred, is_monotone))
    y = mean + intercepts + 0.5 * slopes * centred + 0.7 * rng.normal(size=len(subjects))
    arms = np.array(["control", "treated"])[is_treated]
    return pd.DataFrame({"subject": subjects, "arm": arms, "visit": visits, "y": y})


# Survival


def draw_start_stop(rng, size=0, is_monotone=True):
    """150 subjects with up to 6 intervals. x follows time and a covariate z of the hazard."""
    shape = (150, 6)
    boundaries = np.pad(rng.uniform(0.1, 0.4, shape).cumsum(axis=1), [(0, 0), (1, 0)])
    start, stop = boundaries[:, :-1], boundaries[:, 1:]
    z = 0.7 * rng.normal(size=(150, 1)) + 0.4 * rng.normal(size=shape).cumsum(axis=1)
    deviation = 0.6 * rng.normal(size=(150, 1)) + 0.6 * rng.normal(size=shape)
    x = 0.7 * z + 0.5 * (start - 0.5) + deviation
    rate = 0.6 * np.exp(0.7 * z + size * compute_term(x, is_monotone))
    # The cumulative baseline hazard is time ** 1.5.
    event_time = (start**1.5 + rng.exponential(size=shape) / rate) ** (1 / 1.5)
    event = event_time <= stop
    is_at_risk = event.cumsum(axis=1) - event == 0
    columns = {"start": start, "stop": np.minimum(stop, event_time), "event": event, "x": x, "z": z}
    table = pd.DataFrame({name: values[is_at_risk] for name, values in columns.items()})
    return table.assign(subject=np.nonzero(is_at_risk)[0])


def draw_delayed_entry(rng, size=0):
    """A Gompertz hazard in age. x follows the age at entry and a covariate z of the hazard."""
    start, z = rng.uniform(50, 80, 200), rng.normal(size=200)
    x = (start - 65) / 15 + 0.5 * z + 0.7 * rng.normal(size=200)
    entry_hazard = 0.07 * np.exp(0.09 * (start - 65) + 0.6 * z + size * x)
    duration = np.log1p(0.09 * rng.exponential(size=200) / entry_hazard) / 0.09
    censored = apply_censoring(start + duration, start + rng.uniform(4, 16, 200))
    return pd.DataFrame(
        {"start": start, "stop": censored["y"], "event": censored["event"], "x": x, "z": z}
    )


# Series


def draw_reverse_lags(rng):
    """y leads x and their innovations correlate, but x's past adds nothing to y's own."""
    innovations = draw_correlated(rng, 250, 2, 0.6)
    y = lfilter([1], [1, -0.9, 0.2], innovations[:, 0])
    x = lfilter([1], [1, -0.6], innovations[:, 1] + 0.5 * np.r_[0, y[:-1]])
    return pd.DataFrame({"x": x[100:], "y": y[100:]})


def draw_persistent_lags(rng):
    """Independent series near a unit root, with t innovations."""
    x, y = lfilter([1], [1, -0.97], rng.standard_t(5, (2, 400)))[:, 200:]
    return pd.DataFrame({"x": x, "y": y})


def draw_random_walk_lags(rng):
    """y is a random walk with drift and autocorrelated steps. x is an independent AR(0.92)."""
    y = np.cumsum(0.1 + draw_arma(rng, 400, [0.3]))
    return pd.DataFrame({"x": draw_arma(rng, 400, [0.92]), "y": y})


def draw_lagged_effect(rng, size, is_monotone=True):
    x = draw_arma(rng, 250, [0.5])
    term = compute_term(x, is_monotone)
    forcing = size * lfilter([0, 1, 0.5], [1], term) + rng.normal(size=250)
    return pd.DataFrame({"x": x[100:], "y": lfilter([1], [1, -0.6, 0.1], forcing)[100:]})


def draw_windows(rng):
    """Two adjacent windows, of 180 and 120 rows, of one stationary bivariate series."""
    first = draw_arma(rng, 300, [0.7], [0.2])
    series = np.column_stack([first, 0.5 * first + draw_arma(rng, 300, [0.5])])
    return series[:180], series[180:]


def draw_skewed_windows(rng):
    """Windows, of 90 and 240 rows, of a log-normal series and of autocorrelated counts."""
    level, log_rate = draw_arma(rng, 330, [0.75]), 0.4 * draw_arma(rng, 330, [0.6])
    series = np.column_stack([np.exp(0.4 * level), rng.poisson(6 * np.exp(log_rate))])
    return series[:90], series[90:]


# Tests. Each maps a data set and a seed to a p-value.


def run_formula(table, seed, formula, **options):
    result = kmerf.independence_test(formula, data=table, **options, workers=1, random_state=seed)
    return result.pvalue


def run_term(table, seed, formula, term, **options):
    terms = kmerf.term_test(formula, data=table, **options, workers=1, random_state=seed)
    if pd.isna(pvalue := terms.loc[term, "pvalue"]):
        raise ValueError(terms.loc[term, "reason"])
    return pvalue


def run_windows(windows, seed):
    return kmerf.ksample_test(*windows, time=True, workers=1, random_state=seed).pvalue


run_interaction = partial(run_formula, formula="y ~ a:b | a + b")
run_censored_interaction = partial(run_formula, formula="Surv(y, event) ~ a:b | a + b")
run_interaction_term = partial(run_term, formula="y ~ a * b", term="a:b")
run_dose = partial(run_formula, formula="y ~ dose", clusters="subject")
run_arm = partial(run_term, formula="y ~ arm * visit", term="arm", clusters="subject")
run_arm_by_visit = partial(run_arm, term="arm:visit")
run_start_stop = partial(
    run_formula, formula="Surv(start, stop, event) ~ x | z", clusters="subject"
)
run_entry = partial(run_formula, formula="Surv(stop, event) ~ x | z", entry="start")
run_lags = partial(run_formula, formula="y ~ x", time=True, lags=LAG_COUNT)


def run_linear_model(table, seed):
    return ols("y ~ a * b", table).fit().pvalues.iloc[-1]


def run_mixed_model(table, seed, formula, slope):
    """Return the Wald p-value of the last fixed effect, with a random intercept and `slope`."""
    # The default gradient methods often fail to converge on these data.
    fit = mixedlm(formula, table, groups="subject", re_formula=f"~{slope}").fit(method="powell")
    return fit.pvalues[fit.fe_params.index[-1]]


def run_cox_model(table, seed):
    start, stop, event = (table[name].to_numpy(float) for name in ("start", "stop", "event"))
    return PHReg(stop, table[["x", "z"]].to_numpy(), status=event, entry=start).fit().pvalues[0]


def run_granger(table, seed):
    x_lags, y_lags = (lagmat(table[name].to_numpy(), LAG_COUNT, trim="both") for name in "xy")
    y, restricted = table["y"].to_numpy()[LAG_COUNT:], np.c_[np.ones(len(y_lags)), y_lags]
    return OLS(y, np.c_[restricted, x_lags]).fit().compare_f_test(OLS(y, restricted).fit())[1]


run_dose_model = partial(run_mixed_model, formula="y ~ dose", slope="dose")
run_trial_model = partial(run_mixed_model, formula="y ~ arm * visit", slope="visit")

# Each null's generator and test.
NULLS = {
    "interaction_curved": (draw_curved_numeric, run_interaction),
    "interaction_unequal_variances": (draw_unequal_variances, run_interaction_term),
    "interaction_binary": (draw_curved_binary, run_interaction),
    "interaction_censored": (draw_curved_censored, run_censored_interaction),
    "interaction_factorial": (
        partial(draw_factorial, cell_sizes=[30, 20, 18, 12], cell_scales=[0.6, 1, 1, 1.8]),
        run_interaction_term,
    ),
    "within_subject_10_clusters": (partial(draw_crossover, subject_count=10), run_dose),
    "within_subject_40_clusters": (
        partial(draw_dose_response, subject_count=40, has_constant_variance=True),
        run_dose,
    ),
    "between_subject_30_clusters": (
        partial(draw_trial, subject_count=30, arm_effect=0, is_curved=True),
        run_arm,
    ),
    "treatment_by_time_16_clusters": (
        partial(draw_trial, subject_count=16, is_curved=True),
        run_arm_by_visit,
    ),
    "treatment_by_time_100_clusters": (
        partial(draw_trial, subject_count=100, is_curved=True),
        run_arm_by_visit,
    ),
    "start_stop": (draw_start_stop, run_start_stop),
    "delayed_entry": (draw_delayed_entry, run_entry),
    "lags_reverse_direction": (draw_reverse_lags, run_lags),
    "lags_persistent": (draw_persistent_lags, run_lags),
    "lags_random_walk": (draw_random_walk_lags, run_lags),
    "series_windows": (draw_windows, run_windows),
    "series_skewed_windows": (draw_skewed_windows, run_windows),
}


class Effect(NamedTuple):
    """An alternative. If it `is_monotone`, the model of `run_peer` is true.

    A monotone effect's `size` gives the peer a power of about 85%. Any other's gives about 95% to
    the same model with the true term.
    """

    generate: Callable
    run_kmerf: Callable
    run_peer: Callable
    size: float
    is_monotone: bool = True

    def draw_dataset(self, rng):
        shape = {} if self.is_monotone else {"is_monotone": False}
        return self.generate(rng, size=self.size, **shape)


_draw_balanced = partial(draw_factorial, cell_sizes=[20] * 4, cell_scales=[1] * 4)
_draw_doses = partial(draw_dose_response, subject_count=40)
_draw_arms = partial(draw_trial, subject_count=40)

EFFECTS = {
    "product": Effect(draw_product, run_interaction, run_linear_model, 0.25),
    "factorial": Effect(_draw_balanced, run_interaction_term, run_linear_model, 1.36),
    "dose": Effect(_draw_doses, run_dose, run_dose_model, 0.5),
    "treatment_by_time": Effect(_draw_arms, run_arm_by_visit, run_trial_model, 0.66),
    "time_varying_exposure": Effect(draw_start_stop, run_start_stop, run_cox_model, 0.36),
    "exposure_at_entry": Effect(draw_delayed_entry, run_entry, run_cox_model, 0.38),
    "lagged_effect": Effect(draw_lagged_effect, run_lags, run_granger, 0.19),
    "product_u_shape": Effect(draw_product, run_interaction, run_linear_model, 0.5, False),
    "dose_u_shape": Effect(_draw_doses, run_dose, run_dose_model, 0.8, False),
    "treatment_by_time_u_shape": Effect(_draw_arms, run_arm_by_visit, run_trial_model, 1.0, False),
    "time_varying_u_shape": Effect(draw_start_stop, run_start_stop, run_cox_model, 0.55, False),
    "lagged_u_shape": Effect(draw_lagged_effect, run_lags, run_granger, 0.4, False),
}


def evaluate_nulls(report, names, dataset_count):
    print_header("Null", "% rejected", "Refused", "Data sets")
    pooled = Tally()
    for name in names:
        generate, test = NULLS[name]
        [tally] = simulate_tests(generate, [test], name, dataset_count)
        report.check_null(name, tally)
        pooled += tally
        print_row(name, format_percent(tally.error_rate), tally.refusals.total(), dataset_count)
    print_row(
        "pooled", format_percent(pooled.error_rate), pooled.refusals.total(), pooled.dataset_count
    )


def evaluate_effects(report, names, dataset_count):
    print_header("Effect", "Parametric test", "kmerf", "Ratio", "Target")
    for name in names:
        effect = EFFECTS[name]
        tests = [effect.run_peer, effect.run_kmerf]
        peer, default = simulate_tests(effect.draw_dataset, tests, name, dataset_count)
        report.record_refusals(f"{name}, parametric test", peer)
        report.record_refusals(f"{name}, kmerf", default)
        if effect.is_monotone:
            report.check_power_ratio(name, default.power, peer.power, MIN_POWER_RATIO)
        else:
            report.check_higher_power(name, default.power, peer.power)
        print_row(
            name,
            format_percent(peer.power),
            format_percent(default.power),
            format_ratio(default.power, peer.power),
            f"at least {MIN_POWER_RATIO}" if effect.is_monotone else "above 1",
        )


def main():
    options = create_parser(__doc__, ["nulls", "power", *NULLS, *EFFECTS]).parse_args()
    report, selected = Report(), set(options.names)
    if names := [name for name in NULLS if selected & {"nulls", name}]:
        evaluate_nulls(report, names, options.datasets or 1000)
    if names := [name for name in EFFECTS if selected & {"power", name}]:
        evaluate_effects(report, names, options.datasets or 400)
    report.print_and_exit()


if __name__ == "__main__":
    main()
