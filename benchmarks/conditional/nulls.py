"""Data in which x and y are related, but independent given the covariates or the design.

Each function maps ``(rng, row_count)`` to keyword arguments of `kmerf.independence_test`. In each,
x and y are functions of the conditioning variables and of separate, independent random draws.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.signal import lfilter
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit, ndtr, softmax
from sklearn.ensemble import ExtraTreesRegressor
from statsmodels import datasets

from benchmarks.conditional.sampling import (
    add_noise,
    apply_censoring,
    draw_arma,
    draw_binary,
    draw_cluster_labels,
    draw_correlated,
    standardize,
)

NULLS = {}


def register_null(function):
    NULLS[function.__name__.removeprefix("draw_")] = function
    return function


def _draw_patients(rng, row_count):
    """Draw correlated age, body mass index, a log-normal biomarker and sex, in natural units."""
    latent = draw_correlated(rng, row_count, 4, 0.3)
    return pd.DataFrame(
        {
            "age": 30 + 55 * ndtr(latent[:, 0]),
            "bmi": 26 * np.exp(0.16 * latent[:, 1]),
            "marker": 3 * np.exp(0.7 * latent[:, 2]),
            "male": (latent[:, 3] > 0.1).astype(float),
        }
    )


def _scale_patients(patients):
    """Return age, body mass index, log marker and sex, each with a variance of about 1."""
    age, bmi, marker, male = patients.to_numpy().T
    return (age - 57.5) / 16, (bmi - 26.3) / 4.2, np.log(marker / 3) / 0.7, 2 * male - 1


def _draw_classes(rng, logits):
    return pd.Categorical(np.argmax(logits + rng.gumbel(size=logits.shape), axis=1))


# Covariates


@register_null
def draw_linear_many_covariates(rng, row_count):
    """Dense linear confounding by 10 covariates, or 25 from 200 rows: each slope is small."""
    column_count = 10 if row_count < 200 else 25
    z = draw_correlated(rng, row_count, column_count, 0.3)
    slopes = rng.choice([-1, 1], column_count) * rng.uniform(0.5, 1.5, column_count)
    x = add_noise(rng, z @ (slopes[:, None] + rng.normal(scale=0.5, size=(column_count, 3))))
    return {"x": x, "y": add_noise(rng, z @ slopes, 0.6), "covariates": z}


@register_null
def draw_smooth_curves(rng, row_count):
    """A peak in age, a J shape in body mass index and a saturating marker."""
    z = _draw_patients(rng, row_count)
    age, bmi, marker, sex = _scale_patients(z)
    peak, j_shape = np.exp(-2 * (age - 0.3) ** 2), np.hypot(0.5, bmi + 0.4)
    saturation = expit(2.5 * marker)
    x = np.column_stack([3 * peak + j_shape, 1.5 * j_shape + 2 * saturation + 0.2 * sex])
    y = add_noise(rng, 2.5 * peak + j_shape + 1.5 * saturation, 0.6)
    return {"x": add_noise(rng, x), "y": y, "covariates": z}


@register_null
def draw_three_way_product(rng, row_count):
    """A product of two doses and a sign, among 4 covariates, with a weak main effect."""
    z = rng.uniform(-1, 1, (row_count, 4))
    z[:, 2] = np.sign(z[:, 2])
    product = 3 * z[:, 0] * z[:, 1] * z[:, 2]
    x, y = add_noise(rng, product + 0.5 * z[:, 3], 0.45), add_noise(rng, product + 0.5 * z[:, 0])
    return {"x": x, "y": y, "covariates": z}


@register_null
def draw_oblique_boundary(rng, row_count):
    """Both means jump where a weighted sum of 3 of the 4 covariates passes a threshold."""
    z = 2 * rng.beta(2, 2, (row_count, 4)) - 1
    is_eligible = z[:, :3] @ [1, -0.8, 0.5] > 0.15
    x = np.column_stack([is_eligible + 0.3 * z[:, 3], is_eligible - 0.3 * z[:, 0]])
    y = add_noise(rng, is_eligible + 0.3 * z[:, 1])
    return {"x": add_noise(rng, x, 0.45), "y": y, "covariates": z}


@register_null
def draw_heteroscedastic(rng, row_count):
    """x and y share a mean, and a standard deviation that varies fivefold with other covariates."""
    z = _draw_patients(rng, row_count)
    age, bmi, marker, sex = _scale_patients(z)
    mean, scale = 0.8 * age + 0.4 * bmi, 0.35 + 1.4 * expit(2 * marker + sex - 0.5)
    x = mean[:, None] * [1, -0.8] + scale[:, None] * rng.normal(size=(row_count, 2))
    return {"x": x, "y": mean + scale * rng.normal(size=row_count), "covariates": z}


@register_null
def draw_heavy_tails(rng, row_count):
    """Multivariate t covariates of high leverage, t noise in y and log-normal noise in x."""
    z = draw_correlated(rng, row_count, 3) / np.sqrt(rng.chisquare(4, (row_count, 1)) / 4)
    mean = 0.7 * z[:, 0] + np.arcsinh(z[:, 1]) - 0.4 * z[:, 2]
    noise = np.column_stack([rng.standard_t(3, row_count), rng.lognormal(size=row_count)])
    return {"x": mean[:, None] + noise, "y": mean + rng.standard_t(3, row_count), "covariates": z}


@register_null
def draw_rare_exposure(rng, row_count):
    """An exposure and an outcome in the same frail patients: each about 6%, 13% below 200 rows."""
    z = _draw_patients(rng, row_count)
    age, bmi, marker, sex = _scale_patients(z)
    intercept = -3.2 if row_count < 200 else -4.5
    x = draw_binary(rng, intercept + 1.7 * age + 1.1 * marker + 0.4 * bmi)
    y = draw_binary(rng, intercept + 1.6 * age + 1.3 * marker + 0.3 * sex)
    return {"x": x, "y": y, "covariates": z}


@register_null
def draw_counts(rng, row_count):
    """Overdispersed and zero-inflated counts, proportional to a shared observation period."""
    z = _draw_patients(rng, row_count)
    age, bmi, marker, _ = _scale_patients(z)
    z["years"] = rng.uniform(0.5, 4, row_count)
    rate = z["years"].to_numpy() * np.exp(0.5 * age + 0.3 * marker)
    prescriptions = rng.poisson(2 * rate) * draw_binary(rng, 2 + 0.5 * bmi)
    x = np.column_stack([prescriptions, rng.poisson(0.5 * rate)])
    return {"x": x, "y": rng.negative_binomial(4, 4 / (4 + 1.5 * rate)), "covariates": z}


@register_null
def draw_two_classes_in_strata(rng, row_count):
    """A binary y. Unequal sites shift x, y and a continuous covariate."""
    site_count = round(np.sqrt(row_count) / 1.5)
    sites = draw_cluster_labels(rng, row_count, site_count, min_size=4)
    site_effect = rng.normal(size=site_count)[sites]
    z = draw_correlated(rng, row_count, 2) + np.outer(site_effect, [0.5, 0])
    severity = 0.8 * site_effect + 0.7 * z[:, 0] + np.logaddexp(0, 2 * z[:, 1]) / 2 - 0.5
    x = np.column_stack([add_noise(rng, severity), draw_binary(rng, 1.2 * severity - 0.5)])
    return {"x": x, "y": draw_binary(rng, 1.4 * severity), "covariates": z, "strata": sites}


@register_null
def draw_several_classes(rng, row_count):
    """Five classes of y around centres in a plane. x has a three-level factor and a number."""
    z = rng.uniform(-1.5, 1.5, (row_count, 3))
    centres = np.array([[0, 0], [1, 1], [-1, 0.8], [-0.8, -1], [1.2, -0.9]])
    logits = -1.5 * ((z[:, None, :2] - centres) ** 2).sum(axis=2)
    x = pd.DataFrame(
        {
            "habitat": _draw_classes(rng, logits[:, [0, 1, 3]]),
            "moisture": add_noise(rng, z[:, 0] + np.hypot(z[:, 0], z[:, 1]) + 0.3 * z[:, 2]),
        }
    )
    return {"x": x, "y": _draw_classes(rng, logits), "covariates": z}


@register_null
def draw_several_outcomes(rng, row_count):
    """Four columns of y with correlated noise: linear, curved, skewed and ordinal."""
    z = _draw_patients(rng, row_count)
    age, bmi, marker, sex = _scale_patients(z)
    means = np.column_stack([age + 0.5 * sex, np.abs(age) + bmi, marker + 0.4 * age * sex, age])
    y = standardize(means) + draw_correlated(rng, row_count, 4, 0.6)
    y[:, 2], y[:, 3] = np.exp(0.5 * y[:, 2]), np.digitize(y[:, 3], [-1.5, -0.5, 0.5, 1.5])
    return {"x": add_noise(rng, means[:, :3] + 0.5 * means[:, 1:]), "y": y, "covariates": z}


@register_null
def draw_distances(rng, row_count):
    """Precomputed Bray-Curtis distances of Dirichlet-multinomial compositions of 20 taxa."""
    z = np.column_stack([rng.uniform(-1.7, 1.7, row_count), rng.gamma(4, 0.5, row_count) - 2])
    gradients = np.column_stack([z[:, 0], np.tanh(z[:, 1]), np.cos(1.5 * z[:, 0])])
    logits = 0.6 * gradients @ rng.normal(size=(3, 20)) - 0.1 * np.arange(20)
    abundances = rng.gamma(30 * softmax(logits, axis=1))
    counts = rng.multinomial(300, abundances / abundances.sum(axis=1, keepdims=True))
    return {
        "x": add_noise(rng, gradients @ [[1, 0.3], [0.5, 1], [0.5, -1]]),
        "y": squareform(pdist(counts, "braycurtis")),
        "covariates": z,
        "metric": "precomputed",
    }


@register_null
def draw_sparse_x(rng, row_count):
    """Counts of 150 words, about 7% nonzero, whose rates follow a topic and a document length."""
    topic, log_length = draw_correlated(rng, row_count, 2, 0.2).T
    log_rates = np.outer(np.tanh(topic), rng.normal(scale=1.5, size=150))
    rates = np.exp(log_rates + 0.6 * log_length[:, None]) * 0.7 / np.arange(2, 152) ** 0.75
    return {
        "x": sparse.csr_array(rng.poisson(rates).astype(float)),
        "y": add_noise(rng, 1.5 * np.tanh(topic) + 0.7 * log_length),
        "covariates": np.column_stack([topic, 200 * np.exp(0.6 * log_length)]),
    }


# Real covariate tables


@cache
def _fit_table(name, covariate_names, target_names):
    """Fit each target on half of a table. Return the other half's covariates, fits, residuals."""
    table = getattr(datasets, name).load_pandas().data[[*covariate_names, *target_names]]
    table = table.dropna().astype(float).sample(frac=1, random_state=0)
    training, held_out = table[::2], table[1::2]
    z = held_out[list(covariate_names)]
    model = ExtraTreesRegressor(50, min_samples_leaf=max(5, len(training) // 50), random_state=0)
    fits = np.column_stack(
        [model.fit(training[z.columns], training[target]).predict(z) for target in target_names]
    )
    return z, fits, held_out[list(target_names)].to_numpy() - fits


def _resample_table(rng, row_count, name, covariate_names, target_names):
    """Return resampled covariates, and a column for each target of which they explain half.

    A column is its fit plus a smoothed bootstrap residual. Each column draws its own residual rows,
    independently of the covariates' rows, so the table's real dependence does not carry over.
    """
    z, fits, residuals = _fit_table(name, covariate_names, target_names)
    rows = rng.integers(len(z), size=row_count)
    noise = np.column_stack([rng.choice(column, row_count) for column in standardize(residuals).T])
    noise = 0.95 * noise + 0.3 * rng.normal(size=noise.shape)
    return z.iloc[rows].reset_index(drop=True), standardize(fits)[rows] + noise


@register_null
def draw_real_health_insurance(rng, row_count):
    """The RAND Health Insurance Experiment: tied covariates, and a very skewed y."""
    covariate_names = ("lpi", "fmde", "disea", "physlm", "idp")
    z, drawn = _resample_table(
        rng, row_count, "randhie", covariate_names, ("lncoins", "hlthf", "mdvis")
    )
    return {"x": drawn[:, :2], "y": drawn[:, 2], "covariates": z}


@register_null
def draw_real_travel_modes(rng, row_count):
    """Intercity trips: the covariates are multimodal, with a mode for each means of transport."""
    covariate_names = ("invt", "ttme", "hinc", "psize")
    z, drawn = _resample_table(rng, row_count, "modechoice", covariate_names, ("invc", "gc"))
    return {"x": drawn[:, 0], "y": drawn[:, 1], "covariates": z}


@register_null
def draw_real_fertility(rng, row_count):
    """The World Bank's fertility rates: collinear covariates, and a binary y."""
    covariate_names = ("1962", "1970", "1978", "1986")
    z, drawn = _resample_table(rng, row_count, "fertility", covariate_names, ("1995", "2010"))
    return {"x": drawn[:, 0], "y": drawn[:, 1] > 0.3, "covariates": z}


# Series


@register_null
def draw_monthly_calendar(rng, row_count):
    """Monthly dates: a shared peak in November and December, a January trough and growth."""
    dates = pd.date_range(end="2024-06-01", periods=row_count, freq="MS")
    profile = np.array([-1.2, -0.6, 0, 0, 0.2, 0, 0, 0.4, -0.2, 0, 1, 3])[dates.month - 1]
    growth = np.linspace(0, 1.5, row_count)
    x = 0.9 * profile + growth + draw_arma(rng, row_count, [0.3])
    y = profile + growth + 0.8 * draw_arma(rng, row_count, [0.5], [0.2])
    return {"x": x, "y": y, "time": dates}


@register_null
def draw_daily_calendar(rng, row_count):
    """Daily counts that share a weekday profile, an annual cycle and a start-of-month peak."""
    start = pd.Timestamp("2015-01-01") + pd.Timedelta(days=int(rng.integers(365)))
    dates = pd.date_range(start, periods=row_count)
    weekly = np.array([0.3, 0.1, 0, 0, 0.15, -0.35, -0.55])[dates.dayofweek]
    annual = 0.2 * np.cos(2 * np.pi * dates.dayofyear.to_numpy() / 365.25)
    log_rate = weekly + annual + 0.2 * (dates.day <= 3)
    x, y = (
        rng.poisson(mean * np.exp(log_rate + 0.12 * draw_arma(rng, row_count, [0.6])))
        for mean in (15, 30)
    )
    return {"x": x, "y": y, "time": dates}


@register_null
def draw_hourly_calendar(rng, row_count):
    """Hourly positive values that share two rush hours, which are weaker at weekends."""
    start = pd.Timestamp("2021-03-01") + pd.Timedelta(hours=int(rng.integers(168)))
    times = pd.date_range(start, periods=row_count, freq="h")
    hours = times.hour.to_numpy()
    peaks = np.exp(-((hours - 8) ** 2) / 6) + 0.8 * np.exp(-((hours - 17.5) ** 2) / 10)
    profile = peaks * np.where(times.dayofweek < 5, 0.5, 0.3)
    x, y = (np.exp(profile + 0.25 * draw_arma(rng, row_count, [slope])) for slope in (0.4, 0.7))
    return {"x": x, "y": y, "time": times}


@register_null
def draw_business_day_calendar(rng, row_count):
    """Business days that share a small rise on Mondays and in the last days of each month."""
    start = pd.Timestamp("2009-01-01") + pd.Timedelta(days=int(rng.integers(365)))
    dates = pd.bdate_range(start, periods=row_count)
    profile = 0.5 * (dates.dayofweek == 0) + 0.7 * (dates.days_in_month - dates.day < 4)
    x, y = (profile + draw_arma(rng, row_count, [slope]) for slope in (0.2, 0.5))
    return {"x": x, "y": y, "time": dates}


@register_null
def draw_weekly_calendar(rng, row_count):
    """Undated weekly counts that share a winter epidemic, with a period of 52.18 rows."""
    phase = 2 * np.pi * (np.arange(row_count) / 52.18 + rng.random())
    log_rate = 0.6 * np.exp(2 * (np.cos(phase) - 1))
    x, y = (
        rng.poisson(mean * np.exp(log_rate + 0.1 * draw_arma(rng, row_count, [0.5])))
        for mean in (8, 20)
    )
    return {"x": x, "y": y, "time": np.arange(row_count)}


@register_null
def draw_integrated_series(rng, row_count):
    """Independent ARIMA(1, 1, 1) series with drift. All triple in volatility at the same time."""
    volatility = np.where(np.arange(row_count) < 0.6 * row_count, 1, 3)
    y, *x = (
        np.cumsum(0.8 + volatility * draw_arma(rng, row_count, [slope], [0.3]))
        for slope in (0.6, 0.7, 0.2)
    )
    return {"x": np.column_stack(x), "y": y, "time": np.arange(row_count)}


@register_null
def draw_feedback_series(rng, row_count):
    """x responds to y's previous two values, and y is an autonomous AR(2) series."""
    series = standardize(draw_arma(rng, row_count + 2, [1.1, -0.3]))
    response = np.column_stack([series[1:-1] + 0.5 * series[:-2], 2 * np.tanh(series[1:-1])])
    noise = np.column_stack([draw_arma(rng, row_count, [0.5]) for _ in range(2)])
    return {"x": response + noise, "y": series[2:], "time": np.arange(row_count)}


@register_null
def draw_panel(rng, row_count):
    """Units with shared unit effects and period shocks, and independent AR(1) errors."""
    period_count = max(10, 10 * round(np.sqrt(row_count) / 10))
    unit_count = -(-row_count // period_count)
    shared = 0.7 * rng.normal(size=(unit_count, 1)) + 0.6 * draw_arma(rng, period_count, [0.7])
    innovations = rng.normal(size=(2, unit_count, period_count + 20))
    x, y = (shared + 0.8 * lfilter([1], [1, -0.5], innovations)[..., 20:]).reshape(2, -1)
    units, periods = np.divmod(np.arange(row_count), period_count)
    return {"x": x[:row_count], "y": y[:row_count], "time": 1970 + periods, "strata": units}


# Censored times. The censoring time is independent of the event time, given x and the covariates.


@register_null
def draw_censored_curved_hazard(rng, row_count):
    """Weibull times with a U-shaped and hinged log hazard, and dropout that follows age."""
    z = _draw_patients(rng, row_count)
    age, bmi, marker, _ = _scale_patients(z)
    log_hazard = 1.3 * np.maximum(age, 0) + 1.2 * np.abs(bmi) + 0.4 * marker - 1.5
    event_time = rng.weibull(1.6, row_count) * np.exp(-log_hazard / 1.6)
    x = add_noise(rng, np.column_stack([log_hazard, np.abs(bmi) + 0.3 * age]))
    censoring_time = rng.uniform(0.1, 3, row_count) * np.exp(-0.3 * age)
    return {"x": x, "covariates": z, **apply_censoring(event_time, censoring_time)}


@register_null
def draw_censored_nonproportional(rng, row_count):
    """Log-logistic times whose scale differs by sex, and censoring that follows x itself."""
    z = _draw_patients(rng, row_count)
    age, bmi, marker, sex = _scale_patients(z)
    risk = 0.7 * age + 0.5 * marker
    event_time = np.exp(-risk + (0.5 + 0.15 * sex) * rng.logistic(size=row_count))
    x = np.column_stack([add_noise(rng, risk + 0.3 * sex), draw_binary(rng, 2 * risk + 0.5 * bmi)])
    censoring_time = rng.gamma(2, 1.5, row_count) * np.exp(0.6 * x[:, 0] - 0.8 * x[:, 1])
    return {"x": x, "covariates": z, **apply_censoring(event_time, censoring_time)}


@register_null
def draw_censored_cure_fraction(rng, row_count):
    """Covariates set who is cured and when the others relapse. Dropout follows the exposure."""
    z = _draw_patients(rng, row_count)
    age, bmi, marker, sex = _scale_patients(z)
    is_cured = draw_binary(rng, -0.8 - 1.1 * marker - 0.3 * sex) > 0
    event_time = np.where(is_cured, np.inf, rng.lognormal(-0.6 * age - 0.2 * bmi, 0.8))
    x = np.column_stack([draw_binary(rng, 1.2 * marker + 0.8 * age), add_noise(rng, age + bmi)])
    censoring_time = np.minimum(8, rng.exponential(7, row_count) * np.exp(-1.1 * x[:, 0]))
    return {"x": x, "covariates": z, **apply_censoring(event_time, censoring_time)}


@register_null
def draw_censored_frailty(rng, row_count):
    """An unobserved gamma frailty attenuates the hazard ratios. Follow-up shortens with x."""
    z = draw_correlated(rng, row_count, 3)
    risk = z @ [0.9, 0.6, -0.4]
    event_time = rng.exponential(np.exp(-risk) / rng.gamma(1.5, 1 / 1.5, row_count)) ** 0.7
    x = add_noise(rng, risk + 0.4 * z[:, 2])
    censoring_time = rng.uniform(0, 6, row_count) * np.exp(-0.5 * x)
    return {"x": x, "covariates": z, **apply_censoring(event_time, censoring_time)}


@register_null
def draw_censored_few_events(rng, row_count):
    """About 75% censored at a common end of follow-up or before, and a 20% exposure."""
    z = _draw_patients(rng, row_count)
    age, bmi, marker, sex = _scale_patients(z)
    event_time = rng.exponential(20 * np.exp(-1.1 * age - 0.7 * marker - 0.2 * sex))
    x = draw_binary(rng, -2.2 + 1.5 * age + marker + 0.3 * bmi)
    censoring_time = np.minimum(5, rng.exponential(12, row_count))
    return {"x": x, "covariates": z, **apply_censoring(event_time, censoring_time)}


@register_null
def draw_censored_tied_in_strata(rng, row_count):
    """Events recorded at 10 annual visits, in 4 centres with their own baseline hazards."""
    centres = rng.choice(4, row_count, p=[0.35, 0.3, 0.2, 0.15])
    z = draw_correlated(rng, row_count, 2)
    risk = np.array([-0.6, 0, 0.3, 0.9])[centres] + 0.8 * z[:, 0] + np.tanh(z[:, 1])
    shape = np.array([0.8, 1, 1.4, 1.8])[centres]
    event_time = np.ceil(5 * (rng.exponential(size=row_count) * np.exp(-risk)) ** (1 / shape))
    censored = apply_censoring(event_time, np.minimum(10, rng.geometric(0.07, row_count)))
    return {"x": add_noise(rng, risk), "covariates": z, "strata": centres, **censored}


# Unequal clusters


@register_null
def draw_informative_cluster_size(rng, row_count):
    """Cases have about 5 visits and controls 2. x is noise, partly shared within a subject."""
    is_case = rng.permutation(np.arange(row_count) % 5 < 2)
    sizes = 1 + rng.poisson(np.where(is_case, 4, 1))
    subjects = np.repeat(np.arange(row_count), sizes)[:row_count]
    x = rng.normal(size=(row_count, 3)) + [0, 0, 1] * rng.normal(size=(row_count, 3))[subjects]
    return {"x": x, "y": is_case[subjects], "clusters": subjects}


@register_null
def draw_cluster_level_exposure(rng, row_count):
    """x is constant within a cluster. A covariate of clusters drives x, and size predicts y."""
    cluster_count = round(row_count**0.7)
    clusters = draw_cluster_labels(rng, row_count, cluster_count)
    deprivation = rng.gamma(5, 0.45, cluster_count) - 2.25
    age = rng.uniform(-1.7, 1.7, row_count)
    intercepts = 0.6 * rng.normal(size=cluster_count) + 0.3 * np.log(np.bincount(clusters))
    y = (deprivation + intercepts)[clusters] + 0.5 * age + 0.7 * rng.normal(size=row_count)
    x = np.column_stack([add_noise(rng, deprivation), draw_binary(rng, 2 * deprivation)])
    z = np.column_stack([deprivation[clusters], age])
    return {"x": x[clusters], "y": y, "covariates": z, "clusters": clusters}


@register_null
def draw_within_cluster_exposure(rng, row_count):
    """x and y vary within clusters, with independent random intercepts and slopes on a curve."""
    cluster_count = round(row_count**0.7)
    clusters = draw_cluster_labels(rng, row_count, cluster_count)
    baseline, duration = rng.normal(size=cluster_count)[clusters], rng.uniform(0, 3, row_count)
    mean = 0.7 * baseline + 3 * -np.expm1(-duration)
    intercepts, slopes = rng.normal(size=(2, 2, cluster_count))[..., clusters]
    errors = 0.6 * intercepts + 0.4 * slopes * (duration - 1.5)
    x, y = mean + errors + 0.7 * rng.normal(size=(2, row_count))
    z = np.column_stack([baseline, duration])
    return {"x": x, "y": y, "covariates": z, "clusters": clusters}
