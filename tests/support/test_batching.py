"""Adaptive batches of compiled work."""

import itertools

from helpers import assert_identical, run_small_test

from kmerf.support import batching


def test_batches_cover_the_steps_and_adapt_to_elapsed_time(monkeypatch):
    clock, batches = [0.0], []
    monkeypatch.setattr(batching.time, "perf_counter", lambda: clock[0])
    for batch in batching.AdaptiveBatcher().generate_batches(20):
        clock[0] += len(batch) * batching.SECONDS_PER_TASK / 5.5
        batches.append(batch)
    assert list(itertools.chain(*batches)) == list(range(20))
    assert [len(batch) for batch in batches] == [1, 5, 5, 5, 4]


def test_batch_size_changes_no_result(monkeypatch, x, y):
    expected = run_small_test(x, y)
    monkeypatch.setattr(batching, "SECONDS_PER_TASK", 0)
    assert_identical(run_small_test(x, y), expected)
