"""A canonical ordering of y, which is the same for every permutation of the data.

Pilot permutations start from it, so the null moments cannot favor the observed data.
"""

import numpy as np

from kmerf.inputs.encoding.response import Response
from kmerf.resampling.design import PermutationDesign, expand_run_codes
from kmerf.support.arrays import Float64Array, UInt32Array


def compute_canonical_order(design: PermutationDesign, y: Response) -> UInt32Array:
    """Sort each block's permutation units by a hash of `y`, which has a row per response unit."""
    blocks, codes = expand_run_codes(design.block_start), design.permutation_unit_codes
    position_weights = _make_hash_weights(len(codes))[design.positions]
    if y.is_categorical:
        # A class is hashed by where it occurs, since its name must not matter.
        weights = _make_hash_weights(len(blocks))[blocks[codes]] * position_weights
        keys = np.bincount(y.labels, weights)[y.labels]
    else:
        keys = (y.targets * _make_hash_weights(y.targets.shape[1])).sum(axis=1)
    order = np.lexsort((design.patterns, np.bincount(codes, keys * position_weights), blocks))
    return design.permutation_unit_start[order][codes] + design.positions


def _make_hash_weights(count: int) -> Float64Array:
    """Return integer-valued weights, whose sums do not depend on the order of addition."""
    return np.random.default_rng(0).integers(2, 2**15, count).astype(float)
