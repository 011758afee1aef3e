"""Basis functions under a design: averaged by response unit, centered and quantized."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmerf.adjustment.models import Groups, LinearModel
from kmerf.inputs.encoding.response import Response, factorize_rows
from kmerf.resampling.canonical_order import compute_canonical_order
from kmerf.resampling.design import PermutationDesign, expand_run_codes
from kmerf.statistics.adaptive.basis_functions import build_rank_basis
from kmerf.statistics.adaptive.cross_products import CrossProducts, ResampleBatch
from kmerf.support.arrays import Float32Array, Float64Array, Int64Array, UInt32Array

# A 2-D NumPy array or SciPy sparse array. SciPy has no type stubs, so a union would be unchecked.
type DenseOrSparse = Any

# Integer vectors of this norm have inner products below 2**24, which float32 sums exactly. Scores
# therefore depend on neither the BLAS thread count nor the batch size.
_QUANTIZED_NORM = 3500
# A basis function that centering reduces to this fraction of its norm is treated as zero.
_RELATIVE_TOLERANCE = 1e-4
# Enough to estimate a standard deviation with a relative standard error of 6%.
REFERENCE_RESAMPLE_COUNT = 128
_UNITS_PER_BASIS_FUNCTION = 5
# With a larger intraclass correlation, quantization would round the clusters' means away.
_MAX_CORRELATION = 0.9
# Slopes are compared between this many of the largest strata, if they have this many units.
_MAX_MODIFYING_STRATA, _MIN_MODIFYING_STRATUM_SIZE = 32, 8


def build_stratum_indicators(strata: Int64Array) -> Float32Array:
    """Return an indicator for each stratum that is large enough to have a slope of its own."""
    sizes = np.bincount(strata)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_MODIFYING_STRATA]
    largest = largest[(sizes[largest] >= _MIN_MODIFYING_STRATUM_SIZE) & (len(sizes) > 1)]
    return (largest[:, None] == strata).astype(np.float32)


class ResponseUnits:
    """A design's response units, grouped in *orbits*: the sets within which they are permuted."""

    def __init__(self, design: PermutationDesign, y: Response) -> None:
        from scipy.sparse import csr_array

        self.design, self.y = design, y.take(design.first_rows)
        self.count, blocks = len(design.labels), expand_run_codes(design.block_start)
        keys = np.column_stack([blocks[design.permutation_unit_codes], design.positions])
        self.orbits = factorize_rows(keys)
        self.orbit_sizes = np.bincount(self.orbits)
        ones = np.ones(self.count, np.float32)
        self._membership = csr_array((ones, (np.arange(self.count), self.orbits)))
        codes = expand_run_codes(design.unit_start)
        weights = 1 / np.diff(design.unit_start).astype(np.float32)[codes]
        self._averaging = csr_array((weights, (np.arange(len(codes)), codes)))
        self.max_basis_size = self.count // _UNITS_PER_BASIS_FUNCTION
        self.observed_batch = ResampleBatch(np.arange(self.count, dtype=np.uint32)[None])

    def build_basis(self, matrix: Float64Array, features: Int64Array, size: int) -> Float32Array:
        """Return the rank basis of `matrix`, which holds x's `features`."""
        return build_rank_basis(matrix, size)

    def build_modifiers(self) -> Float32Array:
        """Return the variables that may modify an effect, by variable and unit."""
        blocks = expand_run_codes(self.design.block_start)
        return build_stratum_indicators(blocks[self.design.permutation_unit_codes])

    def make_products(
        self, basis: DenseOrSparse, basis_size: int, y_basis: Float32Array
    ) -> CrossProducts:
        """Return the standardized cross products of two bases by unit."""
        return CrossProducts(basis, y_basis, self)

    def average_rows(self, basis: DenseOrSparse) -> DenseOrSparse:
        """Convert `basis` from one value per row to the mean over each unit's rows."""
        return basis if basis.shape[1] == self.count else basis @ self._averaging

    def sum_by_orbit(self, basis: DenseOrSparse) -> DenseOrSparse:
        """Sum each basis function over each orbit."""
        if len(self.orbit_sizes) == 1 and isinstance(basis, np.ndarray):
            return basis.sum(axis=1, keepdims=True, dtype=float)
        return basis @ self._membership

    def center(self, basis: DenseOrSparse) -> DenseOrSparse:
        """Subtract each orbit's mean, unless `basis` is sparse and would become dense."""
        if not isinstance(basis, np.ndarray):
            return basis
        means = (self.sum_by_orbit(basis) / self.orbit_sizes).astype(basis.dtype)
        return basis - (means if len(self.orbit_sizes) == 1 else means[:, self.orbits])

    def quantize(self, basis: DenseOrSparse) -> DenseOrSparse:
        """Center each basis function, scale it to a common norm and round it to integers."""
        centered = self.center(basis)
        before, after = (np.sqrt((a * a).sum(axis=1, dtype=float)) for a in (basis, centered))
        scale = _QUANTIZED_NORM / np.where(after > _RELATIVE_TOLERANCE * before, after, np.inf)
        scaled = (centered * scale[:, None].astype(basis.dtype)).astype(np.float32)
        return np.rint(scaled) if isinstance(scaled, np.ndarray) else scaled.tocsr().rint()

    def quantize_response(self, basis: NDArray[np.floating]) -> Float32Array:
        """Quantize y's basis, weighted as by generalized least squares if y varies in clusters.

        Random intercepts would otherwise hide effects within clusters. Permutations move clusters
        whole, so they leave the intraclass correlations and the weights unchanged.
        """
        if not self.design.is_cluster_level:
            groups = Groups(self.orbits, self.design.permutation_unit_codes)
            centered = self.center(basis.astype(float)).T
            correlations = groups.estimate_intraclass_correlation(centered).clip(
                max=_MAX_CORRELATION
            )
            model = LinearModel(centered[:, :0], groups, correlations.round(2))
            # Adding the change to `basis` keeps the norm that `quantize` compares with.
            basis = basis + (model.apply_information(centered) - centered).T
        return self.quantize(basis)

    @cached_property
    def reference_resamples(self) -> UInt32Array:
        """Fixed permutations of the units that do not depend on the observed order of y."""
        drawn = self.design.draw_permutations(np.arange(1, REFERENCE_RESAMPLE_COUNT + 1), 0)
        return compute_canonical_order(self.design, self.y)[drawn[:, self.design.first_rows]]
