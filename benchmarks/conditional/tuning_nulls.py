"""The families on which the conditional tests were tuned. `nulls.py` has the held-out ones.

Each generator returns the keyword arguments of a test.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from statsmodels import datasets as statsmodels_data


def generate_covariates(rng, n, d):
    """Return correlated covariates: normal, uniform, skewed and binary in turn."""
    z = 0.9 * rng.normal(size=(n, d)) + 0.45 * rng.normal(size=(n, 1))
    z[:, 1::4] = 1.5 * np.tanh(z[:, 1::4])
    z[:, 2::4] = np.exp(0.6 * z[:, 2::4]) - 1.2
    z[:, 3::4] = 2.0 * (z[:, 3::4] > 0) - 1
    return z


def _compute_index(z):
    total = z @ (1 / np.sqrt(1 + np.arange(z.shape[1])))
    return total / total.std()


def _get_second(z):
    return z[:, min(1, z.shape[1] - 1)]


def _compute_curve(z):
    return 1.5 * np.sin(2 * z[:, 0]) + _get_second(z) ** 2


def _compute_step(z):
    return 2.0 * (z[:, 0] > 0.3) + 2.0 * ((z[:, 0] > -0.5) & (_get_second(z) < 0))


# Each has the function of the covariates that both sides follow, and how y is drawn from it.
OUTCOMES = {
    "linear": (_compute_index, lambda rng, f: 2 * f + rng.normal(size=len(f))),
    "curved": (_compute_curve, lambda rng, f: f + rng.normal(size=len(f))),
    "product": (
        lambda z: 1.5 * z[:, 0] * _get_second(z),
        lambda rng, f: f + rng.normal(size=len(f)),
    ),
    "step": (_compute_step, lambda rng, f: f + rng.normal(size=len(f))),
    "heteroscedastic": (
        _compute_index,
        lambda rng, f: f + np.exp(0.6 * f) * rng.normal(size=len(f)),
    ),
    "two classes": (_compute_index, lambda rng, f: 1.0 * (2 * f + rng.logistic(size=len(f)) > 0)),
    "counts": (_compute_index, lambda rng, f: 1.0 * rng.poisson(np.exp(0.8 * f.clip(-3, 3)))),
    "skewed": (_compute_index, lambda rng, f: np.exp(f + 0.7 * rng.normal(size=len(f)))),
}


def generate_confounded(name, rng, n, d):
    """Columns of x follow y's own function of the covariates: in mean, spread and as a class."""
    shape, draw = OUTCOMES[name]
    z = generate_covariates(rng, n, d)
    f = shape(z)
    unit, noise = (f - f.mean()) / f.std(), rng.normal(size=(4, n))
    x = np.column_stack(
        [
            unit + 0.5 * noise[0],
            z[:, 0] + 0.5 * noise[1],
            unit + np.exp(0.5 * unit.clip(-3, 3)) * noise[2],
            1.0 * (unit + noise[3] > 0),
        ]
    )
    return {"x": x, "y": draw(rng, f), "covariates": z}


def _load_statsmodels(name):
    return getattr(statsmodels_data, name).load_pandas().data


def generate_grouped(name, rng, n):
    """Covariates together with a design, or with another kind of y."""
    size = {"pairs, two classes": 2, "sites": 25}.get(name, 4)
    groups = np.arange(n) // size
    z = generate_covariates(rng, n, 3)
    z[:, 0] = z[groups * size, 0] if "clusters" in name else z[:, 0]
    z = z[groups * size] if name == "clusters, one y each" else z
    f, own = _compute_index(z), rng.normal(size=(4, n // size + 1))[:, groups]
    own *= name in GROUPED[:5]
    x = np.column_stack([f, z[:, 0], f]) + own[:3].T * 0.7 + rng.normal(size=(n, 3)) * 0.5
    x[:, 2] = x[:, 2] > 0
    level = 1.5 * f + (own[3] if "clusters" in name else own[0])
    y = level + rng.normal(size=n) * (name != "clusters, one y each")
    if name == "pairs, two classes":
        y = y + rng.normal(size=n)
        y = y > y[np.arange(n) ^ 1]
    elif name == "clusters, two classes":
        y = y > 0
    elif name == "four classes":
        logits = np.column_stack([0 * f, 1.5 * f, 1.5 * z[:, 1], z[:, 0] ** 2 - 1])
        y = pd.Categorical(np.argmax(logits + rng.gumbel(size=(n, 4)), axis=1))
    elif name == "three columns of y":
        y = np.column_stack([y, np.exp(z[:, 0] + rng.normal(size=n)), f + rng.normal(size=n) > 0])
    elif name == "zero-inflated y":
        y = y.clip(0)
    elif name == "rounded x and y":
        x, y = np.rint(2 * x), np.rint(2 * y)
    elif name in ("30 columns of counts", "Bray-Curtis"):
        optima = rng.normal(size=30)
        y = rng.poisson(5 * np.exp(-((f[:, None] - optima) ** 2))) + (np.arange(30) == 0)
        metric = "braycurtis" if name == "Bray-Curtis" else None
        return {"x": x, "y": y, "covariates": z, "metric": metric}
    design = {"clusters" if "clusters" in name else "strata": groups} if own.any() else {}
    return {"x": x, "y": y, "covariates": z, **design}


GROUPED = [
    "sites",
    "pairs, two classes",
    "clusters, one y each",
    "clusters, varying y",
    "clusters, two classes",
    "four classes",
    "three columns of y",
    "zero-inflated y",
    "rounded x and y",
    "30 columns of counts",
    "Bray-Curtis",
]


def _simulate_autoregression(rng, n, *slopes):
    return lfilter([1], [1, *-np.array(slopes)], rng.normal(size=n + 50))[50:]


def _simulate_volatility(rng, n):
    values, variance = rng.normal(size=n), 1.0
    for step in range(n):
        values[step] *= variance**0.5
        variance = 0.05 + 0.2 * values[step] ** 2 + 0.75 * variance
    return values


def _simulate_states(rng, n):
    return np.cumsum(rng.random(n) < 0.07) % 2.0


SERIES = {
    "autoregression": lambda rng, n: _simulate_autoregression(rng, n, 0.8),
    "second order": lambda rng, n: _simulate_autoregression(rng, n, 1.5, -0.7),
    "random walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "drift": lambda rng, n: rng.normal(0.3, size=n).cumsum(),
    "trend": lambda rng, n: 4 * np.linspace(0, 1, n) ** 2 + rng.normal(size=n),
    "volatility clusters": _simulate_volatility,
    "regimes": lambda rng, n: 2 * _simulate_states(rng, n) + rng.normal(size=n),
    "two states": _simulate_states,
    "counts": lambda rng, n: 1.0 * rng.poisson(np.exp(0.3 * _simulate_autoregression(rng, n, 0.9))),
    "seasons": lambda rng, n: 2 * (np.arange(n) % 12 < 4) + _simulate_autoregression(rng, n, 0.5),
}
PANELS = ["gaps", "short panel", "panel with shared shocks", "Grunfeld", "macrodata"]


def generate_series(name, rng, n):
    """Independent series of one kind, or real ones against random walks."""
    if name in SERIES:
        y, *x = (SERIES[name](rng, n) for _ in range(4))
        return {"x": np.column_stack(x), "y": y, "time": np.arange(n)}
    if name == "gaps":
        time = rng.choice(3 * n, n, replace=False)
        walks = rng.normal(size=(3 * n, 4)).cumsum(axis=0)[time]
        return {"x": walks[:, 1:], "y": walks[:, 0], "time": time}
    if name == "macrodata":
        table = _load_statsmodels("macrodata")
        y = table[rng.choice(["realgdp", "realinv", "cpi", "m1", "tbilrate", "unemp", "infl"])]
        walks = rng.normal(size=(len(y), 3)).cumsum(axis=0)
        return {"x": walks, "y": y, "time": table.year + table.quarter / 4}
    if name == "Grunfeld":
        table = _load_statsmodels("grunfeld")
        walks = rng.normal(size=(11, 20, 3)).cumsum(axis=1).reshape(-1, 3)
        return {"x": walks, "y": table.invest, "time": table.year, "strata": table.firm}
    length = 5 if name == "short panel" else 25
    steps = rng.normal(size=(n // length, length, 4))
    steps += rng.normal(size=(length, 4)) * (name == "panel with shared shocks")
    walks, (strata, time) = steps.cumsum(axis=1).reshape(-1, 4), np.divmod(np.arange(n), length)
    return {"x": walks[:, 1:], "y": walks[:, 0], "time": time, "strata": strata}


def censor_times(times, follow_up, fraction):
    """Scale the follow-up so that `fraction` of the times are censored."""
    follow_up = follow_up * np.quantile(times / follow_up, 1 - fraction)
    return {"y": np.minimum(times, follow_up), "event": times <= follow_up}


FOLLOW_UPS = [
    "20% censored",
    "50% censored",
    "90% censored",
    "tied times",
    "strata",
    "covariates",
    "crossing hazards",
]


def generate_censored(name, rng, n):
    """x drives how long each row is followed, and not how long it survives."""
    x, times, design = rng.normal(size=(n, 3)), rng.exponential(size=n), {}
    if name == "strata":
        design["strata"] = np.arange(n) // 10
        levels = rng.normal(size=n)[design["strata"]]
        x, times = x + levels[:, None], times * np.exp(levels)
    elif name in FOLLOW_UPS[-2:]:
        z = design["covariates"] = generate_covariates(rng, n, 4)
        x += np.column_stack([_compute_index(z), z[:, 3], z[:, 0] ** 2])
        shape = np.exp(0.5 * z[:, 3]) if name == "crossing hazards" else 1
        times = (times * np.exp(_compute_index(z) - 0.4 * z[:, 0] ** 2)) ** shape
    x[:, 1] = x[:, 1] > 0
    follow_up = rng.exponential(size=n) * np.exp(x[:, 0] + 1.5 * x[:, 1])
    if name == "tied times":
        times, follow_up = np.ceil(3 * times), np.ceil(2 * follow_up)
        return {"x": x, "y": np.minimum(times, follow_up), "event": times <= follow_up}
    fraction = int(name[:2]) / 100 if "%" in name else 0.5
    return {"x": x, **censor_times(times, follow_up, fraction), **design}


# Functions of four normal covariates that drive both x and y.
SHAPES = {
    "oblique": lambda z: 3.0 * (z[:, 0] + 0.7 * z[:, 1] > 0.3),
    "circle": lambda z: 3.0 * (z[:, 0] ** 2 + z[:, 1] ** 2 > 1.5),
    "wavy boundary": lambda z: 2.5 * (z[:, 0] > np.sin(2 * z[:, 1])),
    "triple product": lambda z: 1.5 * z[:, 0] * z[:, 1] * z[:, 2],
    "sine": lambda z: 1.5 * np.sin(3 * z[:, 0]),
    "sine of a product": lambda z: 1.5 * np.sin(1.5 * z[:, 0] * z[:, 1]),
    "ridge": lambda z: 2 * np.cos(z[:, 0] + z[:, 1] - z[:, 2]),
    "maximum": lambda z: 1.5 * z[:, :3].max(axis=1),
}


def generate_shared_shape(name, rng, n):
    z = rng.normal(size=(n, 4))
    x, y = SHAPES[name](z) + rng.normal(size=(2, n))
    return {"x": x, "y": y, "covariates": z}


def generate_linear_effect(rng, n, noise="normal"):
    """Return a linear effect that the F-test finds about 90% of the time under normal noise."""
    z = generate_covariates(rng, n, 4)
    index = z.sum(axis=1) / 2.5
    x = 0.5 * index + rng.normal(size=n)
    errors = rng.normal(size=n) if noise == "normal" else rng.standard_t(2, n)
    return {"x": x, "y": index + 3.3 / (n - 5) ** 0.5 * x + errors, "covariates": z}


def generate_rare_exposure(rng, n):
    x, y = rng.random((2, n)) < 0.1
    return {"x": x, "y": y, "covariates": rng.normal(size=(n, 2))}


def generate_many_covariates(rng, n):
    x, y = rng.normal(size=(2, n))
    return {"x": x, "y": y, "covariates": rng.normal(size=(n, n // 3)), "adjustment": "linear"}


def generate_december_peak(rng, n):
    x, y = rng.normal(size=(2, n)) + 3 * (np.arange(n) % 12 == 11)
    return {"x": x, "y": y, "time": True}
