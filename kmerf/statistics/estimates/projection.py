"""Weighted least squares with an intercept for each stratum, and its sandwich variances.

Nothing here has a dense column for a stratum or a cluster, and a sparse response stays sparse.
"""

from typing import Any

import numpy as np

from kmerf.adjustment.transforms import compute_root_mean_square
from kmerf.inputs.encoding.columns import to_dense
from kmerf.support.arrays import Float64Array, Int64Array

# A direction with less than this fraction of a column's sum of squares is collinear.
_COLLINEAR = 1e-10
# A cluster with more leverage has no residual from which to estimate its variance.
_MAX_LEVERAGE = 1 - 1e-6


def build_summation(groups: Int64Array, weights: Float64Array) -> Any:
    """Return the sparse matrix that sums the weighted rows of each group."""
    from scipy.sparse import csc_array

    return csc_array((weights, groups, np.arange(len(groups) + 1)))


class Projection:
    """The projection on the strata and `columns`, in rows that are multiplied by `root_weights`.

    `intercepts` (sparse) has orthonormal rows, and `basis` orthonormal columns.
    """

    def __init__(
        self, columns: Float64Array, strata: Int64Array, root_weights: Float64Array | None = None
    ) -> None:
        self.root_weights = roots = np.ones(len(strata)) if root_weights is None else root_weights
        lengths = np.sqrt(np.bincount(strata, roots**2))
        self.intercepts = build_summation(strata, roots / lengths[strata])
        self.basis = columns[:, :0]
        self.extend(columns)

    @property
    def residual_df(self) -> int:
        """The number of rows minus the rank."""
        return int(len(self.basis) - self.basis.shape[1] - self.intercepts.shape[0])

    def residualize(self, values: Float64Array) -> Float64Array:
        """Return the residuals of columns whose rows are already weighted."""
        centered = values - self.intercepts.T @ (self.intercepts @ values)
        return centered - self.basis @ (self.basis.T @ centered)

    def extend(self, columns: Float64Array) -> Float64Array:
        """Add `columns` to the basis, and return the directions that are new."""
        weighted = columns * self.root_weights[:, None]
        residuals = self.residualize(self.residualize(weighted))
        residuals /= compute_root_mean_square(weighted) * len(weighted) ** 0.5
        variances, directions = np.linalg.eigh(residuals.T @ residuals)
        is_new = variances > _COLLINEAR
        added = residuals @ (directions[:, is_new] / np.sqrt(variances[is_new]))
        self.basis = np.hstack([self.basis, added])
        return added

    def compute_residual_squares(self, values: Any) -> Float64Array:
        """Return the residual sum of squares of each dense or sparse column."""
        fitted = sum_squares(self.intercepts @ values) + sum_squares(self.basis.T @ values)
        return (sum_squares(values) - fitted).clip(0)


def sum_squares(values: Any) -> Float64Array:
    """Return the sum of squares of each dense or sparse column."""
    return np.asarray((values * values).sum(axis=0))


class Sandwich:
    """The cluster-robust variance of the estimate ``row_weights @ y``.

    Each cluster's score is divided by the root of 1 minus the leverage of its row weights, which
    makes the variance unbiased under independent errors, and is HC2 for clusters of one row.

    Attributes
    ----------
    inflation : ndarray
        That factor, by cluster.
    df : float
        Satterthwaite's degrees of freedom, as Bell and McCaffrey (2002) compute them. It is 0 if
        the estimate rests on a cluster that has no residual.
    """

    def __init__(
        self, projection: Projection, row_weights: Float64Array, clusters: Int64Array
    ) -> None:
        self.projection, blocks = projection, (projection.intercepts.T, projection.basis)
        squares = np.bincount(clusters, row_weights**2)
        summation = build_summation(clusters, row_weights)
        fitted = sum(sum_squares((summation @ block).T) for block in blocks)
        is_used = squares > 1e-12 * squares.max()
        leverage = np.where(is_used, fitted / squares.clip(1e-300), 0)
        self.inflation = np.where(leverage > _MAX_LEVERAGE, 1, 1 - leverage) ** -0.5
        self._summation = build_summation(clusters, row_weights * self.inflation[clusters])
        self._strata, self._basis = strata, basis = [self._summation @ block for block in blocks]
        self._grams = strata.T @ strata, (strata.T @ basis).T, basis.T @ basis
        # The scores' covariance is diag(squares) - P @ P.T, with P = [strata, basis].
        diagonal, lengths = squares * self.inflation**2, fitted * self.inflation**2
        norms = [sum_squares(gram).sum() for gram in self._grams]
        norm = diagonal @ (diagonal - 2 * lengths) + norms[0] + 2 * norms[1] + norms[2]
        is_unreplicated = squares[leverage > _MAX_LEVERAGE].sum() > 0.1 * squares.sum()
        trace = float((diagonal - lengths).sum())
        self.df = 0.0 if is_unreplicated or norm <= 0 else max(trace**2 / float(norm), 1.0)

    def compute_std_errors(self, values: Any) -> Float64Array:
        """Return the standard error for each dense or sparse column of y."""
        scores = self._summation @ values
        means = self.projection.intercepts @ values
        slopes = self.projection.basis.T @ values
        # The squares of (scores - strata @ means - basis @ slopes), expanded to stay sparse.
        by_strata = means * (self._grams[0] @ means - 2 * (self._strata.T @ scores))
        cross = self._grams[1] @ means - self._basis.T @ scores
        by_basis = slopes * (self._grams[2] @ slopes + 2 * to_dense(cross))
        return np.sqrt((sum_squares(scores) + by_strata.sum(axis=0) + by_basis.sum(axis=0)).clip(0))
