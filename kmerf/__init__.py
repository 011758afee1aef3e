"""Does y depend on these many columns, and on which? An exact random-forest test."""

import pkgutil
from typing import TYPE_CHECKING

from kmerf.api.features import feature_test, ksample_features
from kmerf.api.hyppo_style import KMERF
from kmerf.api.independence import independence_test
from kmerf.api.ksample import ksample_test
from kmerf.api.methods import describe_methods
from kmerf.api.pairwise import pairwise_test
from kmerf.api.plotting import plot_effects, plot_proximity
from kmerf.api.proximity import proximity_kernel
from kmerf.api.screening import screen
from kmerf.api.terms import term_test
from kmerf.kernel.correlation import kernel_correlation
from kmerf.report.plotting.result_plots import plot_features, plot_kernel
from kmerf.results import KMERFResult
from kmerf.support.messages import KMERFWarning
from kmerf.support.version import VERSION

if TYPE_CHECKING:
    from kmerf import integrations
    from kmerf.integrations.feature_scores import score_features
    from kmerf.integrations.selector import KMERFSelector

__version__ = VERSION

__all__ = [
    "KMERF",
    "KMERFResult",
    "KMERFSelector",
    "KMERFWarning",
    "describe_methods",
    "feature_test",
    "independence_test",
    "integrations",
    "kernel_correlation",
    "ksample_features",
    "ksample_test",
    "pairwise_test",
    "plot_effects",
    "plot_features",
    "plot_kernel",
    "plot_proximity",
    "proximity_kernel",
    "score_features",
    "screen",
    "term_test",
]

# These are imported on first use, since the selector's base classes import scikit-learn.
_LAZY_NAMES = {
    "KMERFSelector": "kmerf.integrations.selector:KMERFSelector",
    "integrations": "kmerf.integrations:",
    "score_features": "kmerf.integrations.feature_scores:score_features",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(_LAZY_NAMES[name])


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
