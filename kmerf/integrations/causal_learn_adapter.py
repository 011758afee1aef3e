"""The conditional independence test in the form that causal-learn calls."""

from collections.abc import Iterable
from typing import Any, Self

import pandas as pd
from causallearn.utils.cit import CIT_Base
from numpy.typing import NDArray

from kmerf.integrations.significance import validate_alpha
from kmerf.integrations.symmetric_test import DIRECTION_COUNT, SymmetricTest, find_column_indices

TEST_NAME = "kmerf"


class BoundedPValue(float):
    """A p-value that raises if it is compared with a level that `reps` cannot attain.

    causal-learn does not pass alpha to a test. It removes an edge if ``pvalue > alpha``, so an
    alpha below the minimum attainable p-value would silently give an empty graph.
    """

    reps: int

    def __new__(cls, value: float, reps: int) -> Self:
        """Return `value`, as the result of `reps` resamples in each direction."""
        pvalue = super().__new__(cls, value)
        pvalue.reps = reps
        return pvalue

    def __reduce__(self) -> tuple[type[Self], tuple[float, int]]:
        return type(self), (float(self), self.reps)

    def __gt__(self, other: float) -> bool:
        is_level = isinstance(other, float) and not isinstance(other, BoundedPValue)
        if is_level and 0 < other < 1:
            validate_alpha("alpha", other, self.reps, DIRECTION_COUNT)
        return float(self) > other


class CausalLearnTest(CIT_Base):
    """The class that `register_causal_learn` registers. `options` are those of `PgmpyTest`."""

    def __init__(
        self,
        data: NDArray[Any],
        cache_path: str | None = None,
        categorical: Iterable[int] = (),
        **options: Any,
    ) -> None:
        super().__init__(data, cache_path)
        # Messages use causal-learn's default node names.
        frame = pd.DataFrame(data).rename(columns=lambda index: f"X{index + 1}")
        indices = find_column_indices(pd.RangeIndex(self.num_features), categorical)
        self._test = SymmetricTest(frame, categorical=frame.columns[indices], **options)
        self.check_cache_method_consistent(TEST_NAME, self._test.digest)

    def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
        """Return the p-value for the independence of columns `X` and `Y` given `condition_set`."""
        [x], [y], covariates, key = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
        # causal-learn accepts a cache file of another test or seed, and hashes only the printed
        # corners of the data.
        key = f"{self._test.digest}:{key}"
        if key not in self.pvalue_cache:
            self.pvalue_cache[key] = self._test.compute_pvalue(x, y, covariates)
        return BoundedPValue(self.pvalue_cache[key], self._test.settings.reps)
