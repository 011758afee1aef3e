"""The test with the interface of hyppo's ``KMERF`` class."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kmerf.api.independence import independence_test
from kmerf.api.options import parse_options
from kmerf.forest.options import parse_forest_spec
from kmerf.inputs.conversion.tables import convert_if_r_object, is_distance_matrix, to_table
from kmerf.inputs.dataset import encode_dataset
from kmerf.inputs.encoding.columns import encode_table
from kmerf.inputs.encoding.response import factorize_rows
from kmerf.inputs.validation import RandomState, validate_choice
from kmerf.procedure.planning import prepare_test
from kmerf.procedure.run import PermutationTest
from kmerf.support.arrays import Float64Array
from kmerf.support.messages import emit_warnings

# The class has no arguments for a design, so no diagnostic may require one.
_PUBLISHED_TEST: dict[str, Any] = {"time": False, "duplicates": "keep"}


class KMERFTestOutput(NamedTuple):
    """What `KMERF.test` returns. ``kmerf_dict["feat_importance"]`` is an array."""

    stat: float
    pvalue: float
    kmerf_dict: dict[str, Float64Array]


class KMERF:
    """The test with hyppo's interface, so that its users change one import.

    Parameters
    ----------
    forest : {"regressor", "classifier"}
        The kind of forest. Any `forest` of `independence_test` is accepted too.
    ntrees : int, optional
        The number of trees: by default 500, or a forest object's own.
    **kwargs
        Options of scikit-learn's random forests. ``random_state`` seeds the calls that
        pass no seed, and ``n_jobs`` replaces ``workers=1``.

    Examples
    --------
    >>> import numpy as np
    >>> from kmerf import KMERF
    >>> x = np.arange(100)
    >>> stat, pvalue, extras = KMERF().test(x, 2 * x, random_state=0)
    >>> round(stat, 1), round(pvalue, 3)
    (0.3, 0.001)
    """

    def __init__(
        self, forest: object = "regressor", ntrees: int | None = None, **kwargs: Any
    ) -> None:
        self.random_state = kwargs.pop("random_state", None)
        kwargs.pop("is_ksamp", None)  # hyppo accepts and ignores it.
        self.n_jobs = kwargs.pop("n_jobs", None) or 1
        self.forest, self.ntrees, self.options = forest, ntrees, kwargs
        self._is_classifier = parse_forest_spec(forest, ntrees, kwargs).kind == "classifier"

    def statistic(self, x: object, y: object) -> float:
        """Return the unbiased kernel correlation of x and y, with no p-value.

        It is the published statistic at any size: no rows are held out, as `test` may do.

        Parameters
        ----------
        x, y : tables
            As in `independence_test`.

        Returns
        -------
        float
        """
        options = {"ntrees": self.ntrees, "forest": self.forest, "workers": self.n_jobs}
        options |= {"random_state": self.random_state, "method": "race"} | _PUBLISHED_TEST
        settings, data_options = parse_options(self.options | options)
        y = self._encode_response(y)
        dataset = encode_dataset(x, y, forest=settings.forest.kind, **data_options)
        emit_warnings(dataset.warning_messages)
        test = PermutationTest(*prepare_test(dataset, settings), settings)
        return test.forest_statistic.correlation

    def test(
        self,
        x: object,
        y: object,
        reps: int = 1000,
        workers: int | None = 1,
        auto: bool | int | None = True,
        random_state: RandomState = None,
    ) -> KMERFTestOutput:
        """Test whether y depends on x.

        Parameters
        ----------
        x, y, reps, workers, random_state
            As in `independence_test`.
        auto : bool
            True is ``method="auto"``, and False is ``method="permutation"``. Both are exact.

        Returns
        -------
        KMERFTestOutput
            The named tuple ``(stat, pvalue, kmerf_dict)``.
        """
        is_auto = auto is not None and validate_choice("auto", auto, True, False)
        result = independence_test(
            x,
            self._encode_response(y),
            method="auto" if is_auto else "permutation",
            reps=reps,
            ntrees=self.ntrees,
            forest=self.forest,
            workers=self.n_jobs if workers is None or workers == 1 else workers,
            random_state=self.random_state if random_state is None else random_state,
            **self.options | _PUBLISHED_TEST,
        )
        importances = result.impurity_importances.to_numpy(copy=True)
        return KMERFTestOutput(result.statistic, result.pvalue, {"feat_importance": importances})

    def _encode_response(self, y: Any) -> object:
        """Return y as plain columns or, for a classifier, one class for each distinct row."""
        if y is None or is_distance_matrix(y := convert_if_r_object(y, "y")):
            return y
        table = to_table(y, "y")
        if table.is_survival:
            raise TypeError("KMERF takes no censored times. Pass y to independence_test.")
        if not self._is_classifier or len(table.names) == 1:
            return replace(
                table, explicit_names=frozenset(table.names if len(table.names) == 2 else ())
            )
        values = encode_table(table, is_response=True).values
        missing_mask = np.isnan(values).any(axis=1)
        codes = np.where(missing_mask, np.nan, factorize_rows(np.nan_to_num(values)))
        return codes if table.index is None else pd.Series(codes, table.index)
