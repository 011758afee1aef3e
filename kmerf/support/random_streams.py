"""Random streams for compiled code, each a function of a seed and an index alone.

The generator is SplitMix64 (Steele, Lea and Flood, 2014). Its state is one word, so
every tree and every permutation can afford a stream of its own.
"""

import numpy as np
from numpy.typing import NDArray

from kmerf.support.compilation import compile_inline, to_signed

RandomStream = NDArray[np.uint64]

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
# The order fixes every seeded result: append only.
_PURPOSES = ("trees", "permutations", "split", "directions")


def derive_seed(purpose: str, seed: int) -> int:
    """Return an independent seed for one of `_PURPOSES`."""
    sequence = np.random.SeedSequence(seed, spawn_key=(_PURPOSES.index(purpose),))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 1


@compile_inline
def _mix_bits(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@compile_inline
def seed_stream(stream: RandomStream, seed: int, index: int) -> None:
    """Set `stream` to the start of the stream numbered `index`."""
    stream[0] = _mix_bits(np.uint64(seed) + np.uint64(index) * _INCREMENT)


@compile_inline
def draw_integer(stream: RandomStream, bound: int) -> int:
    """Draw from ``range(bound)``, for a bound below 2**32."""
    stream[0] += _INCREMENT
    word = _mix_bits(stream[0])
    # The top of the 96-bit product: all 64 bits count, so the bias is below 2**-32.
    half, size = np.uint64(32), np.uint64(bound)
    carry = ((word & np.uint64(0xFFFFFFFF)) * size) >> half
    return to_signed(((word >> half) * size + carry) >> half)
