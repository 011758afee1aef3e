"""Split compiled work into short batches, since Python handles Ctrl-C only between them."""

import time
from collections.abc import Iterator

from kmerf.support.parallel import SECONDS_PER_TASK


class AdaptiveBatcher:
    """Sizes batches by elapsed time. Use it only where batching cannot change a result."""

    def __init__(self) -> None:
        self.batch_size = 1

    def generate_batches(self, n_steps: int) -> Iterator[range]:
        """Yield consecutive ranges of steps, timing the caller's work on each."""
        n_done = 0
        while n_done < n_steps:
            batch = range(n_done, min(n_done + self.batch_size, n_steps))
            start_time = time.perf_counter()
            yield batch
            seconds = max(time.perf_counter() - start_time, 1e-6)
            self.batch_size = max(1, int(len(batch) * SECONDS_PER_TASK / seconds))
            n_done = batch.stop
