"""A scikit-learn feature selector with family-wise or false discovery control."""

import math
from dataclasses import replace
from typing import Any, Literal, Self

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from kmerf.inputs.conversion.tables import to_table
from kmerf.inputs.missing import MIN_ROWS
from kmerf.inputs.validation import RandomState, validate_choice
from kmerf.integrations.feature_dataset import encode_features
from kmerf.integrations.significance import validate_alpha
from kmerf.procedure.columns import run_feature_tests
from kmerf.support.arrays import BoolArray

# The column of `feature_test`'s table that each value of `control` compares with alpha.
_CONTROL_COLUMNS = {"fwer": "pvalue_adjusted", "fdr": "qvalue"}
_TABLE_COLUMNS = ["zscore", "pvalue", "pvalue_adjusted", "qvalue", "effect"]
# An adjusted p-value near alpha then has a relative Monte Carlo error of about 10%.
_EXCEEDANCES_AT_ALPHA = 100


class KMERFSelector(SelectorMixin, BaseEstimator):
    """Select the columns that y depends on, with a bound on false selections.

    Each column is tested marginally, as by `feature_test`, for a linear, nonlinear or dispersion
    effect. X may be sparse, or a data frame with text and categories. Missing values in X are
    tested as one more value.

    Parameters
    ----------
    alpha : float
        The error rate to control, between 0 and 1.
    control : {"fwer", "fdr"}
        The family-wise error rate, by Westfall and Young's step-down procedure, or the false
        discovery rate, by its permutation estimate.
    reps : int, optional
        The number of permutations: by default ``100 / alpha``, for any number of columns.
    forest : {"auto", "regressor", "classifier"}
        Whether y is numbers or classes. ``"auto"`` is as in `feature_test`, but also classifies
        integers with at most 20 distinct values.
    duplicates : {"auto", "keep", "drop", "raise"}
        As in `feature_test`. Select before oversampling, since duplicate rows invalidate the test.
    workers : int
        The number of threads. It never changes a result.
    random_state : int, Generator or RandomState, optional
        The seed. By default one is generated, and recorded in `seed_`.

    Attributes
    ----------
    scores_, pvalues_ : ndarray of shape (n_features,)
        The ``zscore`` and the unadjusted ``pvalue`` of each column.
    table_ : pandas.DataFrame
        Those, with the ``pvalue_adjusted``, ``qvalue`` and ``effect`` of `feature_test`, in the
        order of the columns.
    support_ : ndarray of shape (n_features,)
        A mask of the selected columns.
    seed_ : int
        The `random_state` that reproduces the fit.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if those are all strings.

    Examples
    --------
    >>> import numpy as np, pandas as pd, kmerf
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(100, 5)), columns=list("abcde"))
    >>> y = X.b**2 - X.d + rng.normal(scale=0.3, size=100)
    >>> kmerf.KMERFSelector(random_state=0).fit(X, y).get_feature_names_out().tolist()
    ['b', 'd']
    """

    def __init__(
        self,
        alpha: float = 0.05,
        *,
        control: Literal["fwer", "fdr"] = "fwer",
        reps: int | None = None,
        forest: Literal["auto", "regressor", "classifier"] = "auto",
        duplicates: Literal["auto", "keep", "drop", "raise"] = "auto",
        workers: int = -1,
        random_state: RandomState = None,
    ) -> None:
        self.alpha, self.control, self.reps = alpha, control, reps
        self.forest, self.duplicates = forest, duplicates
        self.workers, self.random_state = workers, random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        strata: object = None,
        clusters: object = None,
        covariates: object = None,
        time: object = None,
    ) -> Self:
        """Test each column of X. As everywhere in scikit-learn, rows are matched by position.

        Parameters
        ----------
        X, y : table
            The features and the response.
        strata, clusters, covariates, time : array_like, optional
            The design, as in `feature_test`, with one row for each row of X.

        Returns
        -------
        KMERFSelector
        """
        column = _CONTROL_COLUMNS[validate_choice("control", self.control, *_CONTROL_COLUMNS)]
        alpha = validate_alpha("alpha", self.alpha)
        X = validate_data(
            self,
            X,
            accept_sparse=["csr", "csc"],
            ensure_all_finite="allow-nan",
            ensure_min_samples=MIN_ROWS,
            skip_check_array=nw.dependencies.is_into_dataframe(X),
        )
        design = {"strata": strata, "clusters": clusters, "covariates": covariates, "time": time}
        options = {name: _drop_index(value) for name, value in design.items()} | {
            "reps": math.ceil(_EXCEEDANCES_AT_ALPHA / alpha) if self.reps is None else self.reps,
            "forest": self.forest,
            "duplicates": self.duplicates,
            "workers": self.workers,
            "random_state": self.random_state,
        }
        dataset, settings = encode_features(X, _drop_index(y), options)
        validate_alpha("alpha", alpha, settings.reps)
        table = run_feature_tests(dataset, settings, interactions=False)
        self.table_ = table[_TABLE_COLUMNS].reindex(dataset.predictors.names)
        self.scores_, self.pvalues_ = self.table_[["zscore", "pvalue"]].to_numpy(copy=True).T
        self.support_, self.seed_ = self.table_[column].to_numpy() <= alpha, settings.seed
        return self

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _drop_index(value: object) -> object:
    """Return an array-like without its row labels, and any other value unchanged."""
    if isinstance(value, pd.Series | pd.DataFrame):
        return replace(to_table(value, "y"), index=None)
    is_array_like = hasattr(value, "__array__") and not pd.api.types.is_list_like(value)
    return np.asarray(value) if is_array_like else value
