"""The fields of a result. Pickles store them by name, so a new field needs a default."""

from dataclasses import dataclass

import pandas as pd

from kmerf.statistics.fit import Fit
from kmerf.support.arrays import Float64Array


@dataclass(frozen=True)
class Account:
    """The metadata of a test.

    `n_arrangements` is the number of distinct permutations, and `notes` the warning messages.
    The p-value is ``rank / entrants``, and `interval` is its 95% Monte Carlo interval.
    `variance_name` is what the R-squared is a fraction of.
    """

    title: str
    hypothesis: str
    alternative: str
    data_name: str
    forest: str
    design: str
    reps: int
    ntrees: int
    n_dropped: int
    n_tested: int
    n_arrangements: float
    scheme: str
    rank: int
    entrants: int
    notes: tuple[str, ...]
    approximation: str = ""
    evidence: str = ""
    interval: tuple[float, float] | None = None
    fit: Fit | None = None
    is_conditional: bool = False
    n_events: int | None = None
    version: str = "0.1.0"
    adjustment: str = ""
    residual_fraction: float | None = None
    variance_name: str = "variance of the response"


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """The fields of a `KMERFResult`, which documents them."""

    statistic: float
    pvalue: float
    covariance: float
    null_distribution: Float64Array
    feature_importances: pd.Series
    impurity_importances: pd.Series
    nobs: int
    method: str
    seed: int
    views: pd.Series | None
    _account: Account

    def __setstate__(self, state: dict[str, object]) -> None:
        # Format 1 stored impurity importances as `feature_importances`.
        vars(self).update({"impurity_importances": state["feature_importances"]} | state)
        self.__post_init__()

    @property
    def exact(self) -> bool:
        """Whether the p-value is valid in finite samples, rather than approximately."""
        return not self._account.approximation

    @property
    def rsquared(self) -> float | None:
        """The fraction of the variance of y that the forest explains out of bag."""
        return self._account.fit.rsquared if self._account.fit else None

    @property
    def test(self) -> str:
        """Which test ran: ``"published"``, ``"adaptive"``, ``"forest"`` or ``"interaction"``."""
        if not self._account.forest:
            return "interaction"
        if self.views is not None:
            return "adaptive"
        return "forest" if self.method == "sign-flip" else "published"

    @property
    def residual_fraction(self) -> float | None:
        """The largest fraction of a column's variance that an approximate test's model leaves."""
        return self._account.residual_fraction

    def __post_init__(self) -> None:
        self.null_distribution.flags.writeable = False
