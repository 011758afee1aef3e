"""Constants that the split searches and the tree grower share."""

import math

import numpy as np
from numpy.typing import NDArray

# Features in a block: the 32-bit values in one AVX2 register.
LANE_COUNT = 8

# The scan's packed count has the row count above this bit, and the bootstrap weight below it.
ROW_COUNT_INCREMENT = 1 << 32
# Without AVX-512, only integers known to fit in 31 bits are converted to floats as vectors.
WEIGHT_MASK = (1 << 31) - 1

# Sentinel gains of a feature that has no valid split.
NO_SPLIT_GAIN = -1.0
CONSTANT_FEATURE_GAIN = -2.0

# Gains of at least this fraction of the best are tied with it: float32 cannot distinguish them.
GAIN_TIE_RATIO = 1 - 2e-6


def count_blocks(n_features: int) -> int:
    """Return the number of blocks of `LANE_COUNT` features, the last of which may be padded."""
    return -(-n_features // LANE_COUNT)


def allocate_aligned_zeros[T: np.number](shape: tuple[int, ...], dtype: type[T]) -> NDArray[T]:
    """Allocate on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 128, np.uint8)
    padding = -memory.ctypes.data % 64
    return memory[padding : padding + size].view(dtype).reshape(shape)
