"""The results of conversion: a table, or a distance matrix."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike, NDArray

from kmerf.support.arrays import Int64Array


class FormulaVariable(NamedTuple):
    """A variable of an interaction, and whether the formula also has it as a term."""

    label: str
    column_names: tuple[str, ...]
    is_main_effect: bool


@dataclass(frozen=True)
class Table:
    """The cells of one argument, as a pandas frame or a SciPy sparse array.

    Attributes
    ----------
    index : pandas.Index or None
        The row labels, if the container has any.
    is_named : bool
        False if `names` were generated.
    is_survival : bool
        True for declared survival data, whose columns are the event, the time and any entry time.
    explicit_names : frozenset
        The columns that a formula or an argument named. No diagnostic removes them.
    interactions : tuple
        The variables of each interaction term of a formula's x.
    """

    argument_name: str
    cells: Any
    names: pd.Index
    index: pd.Index | None = None
    is_named: bool = True
    is_survival: bool = False
    explicit_names: frozenset[Hashable] = frozenset()
    interactions: tuple[tuple[FormulaVariable, ...], ...] = ()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """Return the cells, for the functions that take a plain matrix from R, such as a kernel."""
        return np.array(self.cells.toarray() if self.is_sparse else self.cells, dtype, copy=copy)

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return self.cells.shape[0]

    @property
    def is_sparse(self) -> bool:
        """Whether `cells` is a sparse array."""
        return not isinstance(self.cells, pd.DataFrame)

    def take(self, rows: Int64Array, index: pd.Index | None) -> Table:
        """Return `rows`, in that order, labeled by `index`."""
        by_row = self.cells.tocsr() if self.is_sparse else self.cells.iloc
        return replace(self, cells=by_row[rows], index=index)

    def select(self, columns: Sequence[int] | Int64Array | slice) -> Table:
        """Return the columns at these indices."""
        cells = (self.cells.tocsc() if self.is_sparse else self.cells.iloc)[:, columns]
        return replace(self, cells=cells, names=self.names[columns], is_survival=False)

    def split_columns(self) -> list[Table]:
        """Return each column as a table without an index."""
        cells = self.cells.tocsc() if self.is_sparse else self.cells
        table = replace(self, cells=cells, index=None, explicit_names=frozenset())
        return [table.select(slice(column, column + 1)) for column in range(len(self.names))]

    def drop_columns(self, names: Iterable[Hashable]) -> Table:
        """Return the table without the columns that have these names."""
        if not (dropped := set(names)):
            return self
        return self.select([i for i, name in enumerate(self.names) if name not in dropped])


@dataclass(frozen=True)
class DistanceMatrix:
    """Square or condensed distances and their row labels, with scikit-bio's attribute names."""

    data: ArrayLike
    ids: pd.Index | None = None
