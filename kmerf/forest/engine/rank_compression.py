"""Map a node's distinct ranks to consecutive bin indices, without sorting.

Each rank sets one bit. Its bin index is the number of set bits below it.
"""

from typing import NamedTuple

import numpy as np

from kmerf.forest.engine.simd import count_bits
from kmerf.support.arrays import Int64Array, UInt32Array
from kmerf.support.compilation import compile_inline, to_signed


class BitSet(NamedTuple):
    """Words that are zero between calls, and the number of set bits before each."""

    words: Int64Array
    prefix_counts: Int64Array


def allocate_bit_set(n_rows: int) -> BitSet:
    """Allocate a bit set for nodes of up to `n_rows` rows."""
    return BitSet(*np.zeros((2, 2 * n_rows + 20), np.int64))


@compile_inline
def _count_bits_below(word: int, key: np.uint32) -> int:
    return count_bits(word & ((1 << to_signed(key & 63)) - 1))


@compile_inline
def _compress_keys(bits: BitSet, keys: UInt32Array, bin_indices: UInt32Array, n_words: int) -> int:
    words, prefix_counts = bits
    for key in keys:
        words[np.uint32(key >> 6)] |= 1 << to_signed(key & 63)
    count = 0
    for index in range(n_words):
        prefix_counts[index] = count
        count += count_bits(words[index])
    for index in range(len(keys)):
        word_index = np.uint32(keys[index] >> 6)
        bin_indices[index] = prefix_counts[word_index] + _count_bits_below(
            words[word_index], keys[index]
        )
    for index in range(n_words):
        words[index] = 0
    return count


@compile_inline
def compress_ranks(
    bits: BitSet, ranks: UInt32Array, bin_indices: UInt32Array, n_levels: int
) -> int:
    """Write each rank's index among the distinct ranks, and return their number."""
    if n_levels <= 64:
        word = 0
        for rank in ranks:
            word |= 1 << to_signed(rank)
        for index in range(len(ranks)):
            bin_indices[index] = _count_bits_below(word, ranks[index])
        return count_bits(word)
    # A small node of a large dataset would leave most words empty, so ranks are compressed by their
    # high bits first, then by that index and six more bits, and so on.
    shift = 0
    while n_levels >> (shift + 6) > 2 * len(ranks) + 16:
        shift += 6
    keys, n_words = ranks, (n_levels >> (shift + 6)) + 1
    if shift:
        keys = bin_indices[: len(ranks)]
        for index in range(len(ranks)):
            keys[index] = ranks[index] >> shift
    while True:
        n_words = _compress_keys(bits, keys, bin_indices, n_words)
        if shift == 0:
            return n_words
        shift -= 6
        for index in range(len(ranks)):
            keys[index] = bin_indices[index] << 6 | (ranks[index] >> shift) & 63
