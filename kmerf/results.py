"""The frozen result of a test."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from kmerf.inputs.validation import is_number
from kmerf.report.account import Record
from kmerf.report.descriptions import UNRESTRICTED_DESIGN_DESCRIPTION, format_methods_paragraph
from kmerf.report.htest import build_htest_fields
from kmerf.report.plotting.rendering import AxesLike
from kmerf.report.plotting.result_plots import plot_result
from kmerf.support.messages import format_value

if TYPE_CHECKING:
    from statsmodels.iolib.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class KMERFResult(Record):
    """The result of a test. It unpacks to ``(statistic, pvalue)``.

    Attributes
    ----------
    statistic : float
        The unbiased kernel correlation, which can be negative. For the adaptive test,
        the log of the combined Bayes factor. For the ``"forest"`` test, a z-score.
    pvalue : float
        The p-value, from permutations or sign flips.
    exact : bool
        Whether the p-value is valid in finite samples. With continuous covariates, a time
        series, censored times or clusters that cannot be exchanged it is approximate.
    test : str
        ``"published"``, ``"adaptive"``, ``"forest"`` for an approximate test of the forest's
        score alone, or ``"interaction"``, which has no forest, no effect size and importances of 0.
    residual_fraction : float or None
        For an approximate test, the fraction of the variance of x that the covariates leave, in
        the column where it is largest. Near 0, x is not testable.
    rsquared : float
        The effect size: the fraction of the variance of y that the forest explains for out-of-bag
        rows or clusters. With strata or covariates, the fraction of the residual variance. Its
        null mean is 0, so it can be negative. None in a result stored by version 0.1.0.
    covariance : float
        The unbiased kernel covariance, in the unit of y. For an approximate test, the
        covariance of the residuals with their out-of-bag predictions, over their variance.
    null_distribution : numpy.ndarray
        The statistics of the permutations that the p-value counted: those at or above `statistic`
        are exceedances. The sequential test stops before `reps` if there are many, and estimates
        each value from only the trees needed to compare it with `statistic`.
    feature_importances : pandas.Series
        For each column, the fraction of the variance of y that its splits explain out of bag. An
        uninformative column has mean 0, so some are negative.
    impurity_importances : pandas.Series
        The published measure: each column's fraction of the impurity decrease. It sums to 1 even
        under the null hypothesis, and is biased toward high-cardinality columns.
    nobs : int
        The number of rows used.
    method : str
        ``"race"``, ``"permutation"``, ``"holdout"`` or ``"sign-flip"``.
    seed : int
        The `random_state` that reproduces this result.
    views : pandas.Series or None
        For the adaptive test, each alternative model's fraction of the combined Bayes factor.

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> x = np.arange(40.0)
    >>> statistic, pvalue = kmerf.independence_test(x, x**2, random_state=0)
    >>> round(pvalue, 6)
    0.000999
    """

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))

    def __repr__(self) -> str:
        return (
            f"KMERFResult(statistic={self.statistic:.4g}, pvalue={self.pvalue:.4g}, "
            f"{'exact=False, ' * (not self.exact)}"
            f"nobs={self.nobs}, method={self.method!r}, seed={self.seed})"
        )

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return an approximate confidence interval for `rsquared`.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.

        Returns
        -------
        tuple of float
            Bounds on the R-squared of this forest on new data.

        Examples
        --------
        >>> import numpy as np, kmerf
        >>> rng = np.random.default_rng(0)
        >>> x = rng.normal(size=(300, 3))
        >>> result = kmerf.independence_test(x, x[:, 0] + rng.normal(size=300), random_state=0)
        >>> lower, upper = result.conf_int()
        >>> 0.2 < lower < result.rsquared < upper < 0.7
        True
        """
        if not (is_number(alpha) and 0 < alpha < 1):
            raise ValueError(f"alpha must be strictly between 0 and 1; got {format_value(alpha)}.")
        if self._account.fit is None:
            if self.test == "interaction":
                raise ValueError("A test of an interaction has no forest, and so no effect size.")
            raise ValueError("This result was stored without an effect size. Run the test again.")
        return self._account.fit.interval(alpha)

    def methods(self) -> str:
        """Return a paragraph for a paper's methods, and the reference that it cites.

        Returns
        -------
        str

        Examples
        --------
        >>> import numpy as np, kmerf
        >>> x = np.arange(40.0)
        >>> print(kmerf.independence_test(x, x**2).methods())
        We tested the null hypothesis that y is independent of x with the KMERF test...
        """
        return format_methods_paragraph(self)

    def summary(self) -> Summary:
        """Describe the test and its result on one screen.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            Print it, or call its ``as_text``, ``as_html`` or ``as_latex``.

        Examples
        --------
        >>> import numpy as np, kmerf
        >>> x = np.arange(40.0)
        >>> text = kmerf.independence_test(x, x**2).summary().as_text()
        >>> "y is independent of x" in text
        True
        """
        from kmerf.report.summary import build_summary

        return build_summary(self)

    def summary_frame(self) -> pd.DataFrame:
        """Return the result as one row, for concatenation with others.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import numpy as np, kmerf
        >>> x = np.arange(40.0)
        >>> kmerf.independence_test(x, x**2).summary_frame()[["nobs", "method"]]
           nobs method
        0    40   race
        """
        account = self._account
        lower, upper = self.conf_int() if account.fit else (None, None)
        row = {name: getattr(self, name) for name in ("statistic", "pvalue", "covariance", "nobs")}
        row |= {"nfeatures": len(self.feature_importances), "method": self.method}
        row |= {"exact": self.exact, "reps": account.reps, "ntrees": account.ntrees}
        row |= {"seed": self.seed, "test": self.test}
        row["design"] = account.design or UNRESTRICTED_DESIGN_DESCRIPTION
        row |= {"rsquared": self.rsquared, "rsquared_low": lower, "rsquared_high": upper}
        return pd.DataFrame([row])

    def plot(self, ax: AxesLike | None = None, top: int = 10) -> AxesLike:
        """Plot the null distribution with the observed statistic, and the top importances.

        Requires matplotlib, which the extra ``kmerf[plot]`` installs.

        Parameters
        ----------
        ax : pair of matplotlib Axes, or one, optional
            The target Axes. A single one gets only the null distribution. By default, a new figure.
        top : int
            The number of columns to show.

        Returns
        -------
        The Axes that were drawn on.

        Examples
        --------
        >>> import numpy as np, kmerf
        >>> x = np.arange(40.0)
        >>> null, importances = kmerf.independence_test(x, x**2).plot()
        """
        return plot_result(self, ax, top)

    def to_r(self) -> Any:
        """Return the ``htest`` of the R package, as an rpy2 list.

        Requires R and rpy2, which the extra ``kmerf[r]`` installs.

        Examples
        --------
        >>> import numpy as np, kmerf
        >>> x = np.arange(40.0)
        >>> list(kmerf.independence_test(x, x**2).to_r().rclass)
        ['kmerf_test', 'htest']
        """
        from kmerf.report.rpy2_adapter import to_htest

        return to_htest(build_htest_fields(self))
