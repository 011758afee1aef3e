"""The components of y that x may affect, such as its mean or dispersion, as basis functions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kmerf.inputs.encoding.response import NumericResponse
from kmerf.statistics.adaptive.basis_functions import (
    CURVATURE_BASIS_INDEX,
    LINEAR_BASIS_INDEX,
    build_rank_basis,
)
from kmerf.statistics.adaptive.flip_units import FlipUnits
from kmerf.statistics.adaptive.response_units import DenseOrSparse, ResponseUnits
from kmerf.support.arrays import Float32Array, Float64Array
from kmerf.support.principal_components import compute_principal_components

# The null distribution, as it applies to basis functions.
type Units = ResponseUnits | FlipUnits

MEAN_COMPONENT, DISPERSION_COMPONENT, SHAPE_COMPONENT = "mean", "dispersion", "shape"

# A larger basis of y is too expensive to cross with every basis function of x.
MAX_COMPACT_BASIS_SIZE = 16
_MAX_PRINCIPAL_COMPONENTS = 8


class _Pool(NamedTuple):
    """Basis functions whose weighted squared z-scores sum to a chi-square on `df`."""

    kind: str
    prior: float
    weights: Float64Array
    df: float


@dataclass(frozen=True)
class ResponseComponents:
    """y's basis by function and unit, and the components that are formed from it.

    The components are the rows of `pools`, then each of the last `n_unpooled` basis functions.
    """

    basis: Float32Array
    pools: Float32Array
    df: Float64Array
    priors: Float64Array
    kinds: tuple[str, ...]
    is_hazard: bool = False

    @property
    def n_unpooled(self) -> int:
        """The number of basis functions that are also components by themselves."""
        return len(self.df) - len(self.pools)

    def pool_chi_squares(self, chi_squares: Float32Array) -> Float32Array:
        """Convert axis 1 of `chi_squares` from basis functions to components."""
        pooled = self.pools @ chi_squares
        if not self.n_unpooled:
            return pooled
        return np.concatenate([pooled, chi_squares[:, -self.n_unpooled :]], axis=1)


def build_response_components(units: Units) -> tuple[ResponseComponents, ResponseComponents | None]:
    """Return all components of y, and a compact set for expensive models (None if too large)."""
    y = units.y
    if not isinstance(y, NumericResponse):
        basis = (
            units.fit.residuals.T
            if isinstance(units, FlipUnits)
            else units.quantize_response(y.targets.T)
        )
        components = _build_categorical(basis, y.targets.mean(axis=0))
        return components, components if len(basis) <= MAX_COMPACT_BASIS_SIZE else None
    if y.points.shape[1] > 1:
        return _build_multivariate(y, units), _build_multivariate(y, units, is_compact=True)
    if isinstance(units, FlipUnits):
        return (components := _build_residual(units)), components
    basis = build_rank_basis(y.points, 4)[:, 0]
    return _build_univariate(basis, units), _build_univariate(basis[:2], units)


def _assemble_components(
    basis: Float32Array, pools: list[_Pool], kinds: Sequence[str] = (), prior: float = 0
) -> ResponseComponents:
    """Combine `pools` with the last basis functions, which have `kinds` and share `prior`."""
    pools = [pool for pool in pools if pool.df] or [pools[0]._replace(df=1)]
    priors = np.array([pool.prior for pool in pools] + [prior / len(kinds) for _ in kinds])
    return ResponseComponents(
        basis,
        pools=np.array([pool.weights for pool in pools], np.float32),
        df=np.array([pool.df for pool in pools] + [1.0] * len(kinds)),
        priors=priors / priors.sum(),
        kinds=(*(pool.kind for pool in pools), *kinds),
    )


def _make_pool(kind: str, prior: float, basis: Float32Array, index: int | slice) -> _Pool:
    """Pool the uncorrelated functions ``basis[index]`` equally, dropping those that are zero."""
    weights = np.zeros(len(basis))
    weights[index] = basis[index].any(axis=-1)
    return _Pool(kind, prior, weights, weights.sum())


def _build_univariate(raw_basis: Float32Array, units: ResponseUnits) -> ResponseComponents:
    basis = units.quantize_response(raw_basis)
    pools = [
        _make_pool(MEAN_COMPONENT, 0.68, basis, LINEAR_BASIS_INDEX),
        _make_pool(DISPERSION_COMPONENT, 0.24, basis, CURVATURE_BASIS_INDEX),
        _make_pool(SHAPE_COMPONENT, 0.08, basis, slice(None)),
    ]
    return _assemble_components(basis, pools)


def _build_residual(units: FlipUnits) -> ResponseComponents:
    """Use the residuals and their dispersion, whose means the nuisance basis was selected for."""
    basis = np.c_[units.fit.residuals, units.fit.dispersion].T
    pools = [
        _make_pool(MEAN_COMPONENT, 0.88, basis, 0),
        _make_pool(DISPERSION_COMPONENT, 0.12, basis, slice(1, None)),
    ]
    return replace(_assemble_components(basis, pools), is_hazard=bool(units.fit.likelihood_models))


def _build_categorical(basis: DenseOrSparse, frequencies: Float64Array) -> ResponseComponents:
    """Pool the classes as Pearson's chi-square does. Each of 3 or more is also a component."""
    if len(basis) == 1:
        return _assemble_components(basis, [_make_pool(MEAN_COMPONENT, 1, basis, 0)])
    weights = (1 - frequencies) * basis.any(axis=1)
    pool = _Pool(MEAN_COMPONENT, 0.75, weights, weights.sum())
    return _assemble_components(basis, [pool], [MEAN_COMPONENT] * len(basis), 0.25)


def _build_multivariate(
    y: NumericResponse, units: Units, is_compact: bool = False
) -> ResponseComponents:
    """Use the radius, the leading principal components and, unless `is_compact`, each column."""
    kinds = [MEAN_COMPONENT]
    if isinstance(units, FlipUnits):
        linear = units.fit.residuals.T
        radius, by_column = units.fit.dispersion.sum(axis=1), linear[None]
    else:
        points = units.center(y.points.T)
        radius = build_rank_basis(np.linalg.norm(points, axis=0).round(9)[:, None], 1)[0]
        by_column = points[None]
        if not y.has_principal_coordinates:
            # In a very wide y, the dispersion of a single column is not worth its cost.
            kinds += [DISPERSION_COMPONENT] * (y.principal_components is None)
            by_column = build_rank_basis(y.points, len(kinds)).astype(float)
        linear = units.center(by_column[LINEAR_BASIS_INDEX])
    rank = 3 if is_compact else _MAX_PRINCIPAL_COMPONENTS
    rank = min(rank, len(linear), max(linear.shape[1] // 5, 1))
    principal = compute_principal_components(linear.T, rank).T
    basis = np.vstack([radius, principal, *([] if is_compact else by_column)])
    basis = basis if isinstance(units, FlipUnits) else units.quantize_response(basis)
    pools = [
        _make_pool(MEAN_COMPONENT, 0.23, basis, slice(1, 1 + rank)),
        _make_pool(MEAN_COMPONENT, 0.15, basis, 1),
        _make_pool(DISPERSION_COMPONENT, 0.12, basis, 0),
    ]
    if is_compact:
        return _assemble_components(basis, pools)
    # Satterthwaite's approximation: correlated columns pool to fewer degrees of freedom.
    variances, weights = (linear**2).sum(axis=1), np.zeros(len(basis))
    gram = linear @ linear.T if len(linear) < units.count else linear.T @ linear
    df = max(variances.sum() ** 2 / max((gram**2).sum(), 1e-300), 1)
    weights[1 + rank :][: len(linear)] = df * variances / max(variances.sum(), 1e-300)
    # A measured column often responds alone. A principal coordinate of distances seldom does.
    pooled_prior, column_prior = (0.7, 0.05) if y.has_principal_coordinates else (0.22, 0.28)
    pools.insert(0, _Pool(MEAN_COMPONENT, pooled_prior, weights, df))
    return _assemble_components(basis, pools, [k for k in kinds for _ in linear], column_prior)
