"""Run tasks on threads, or on the joblib backend that the user has configured."""

import math
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from joblib import Parallel, cpu_count, delayed
from joblib.parallel import ThreadingBackend, get_active_backend

from kmerf.support.messages import is_r_syntax

TaskFunction = Callable[..., Any]
TaskArguments = Sequence[tuple[Any, ...]]
# Yields the function's result for each tuple of arguments, in order.
TaskRunner = Callable[[TaskArguments], Iterator[Any]]

# Short enough for Ctrl-C and load balancing, long enough to amortize a task's overhead.
SECONDS_PER_TASK = 0.1

_thread_state = threading.local()


def split_range(items: range, max_size: float, multiple: int = 1) -> list[range]:
    """Split evenly into ranges of at most `max_size`, a `multiple` of them if possible."""
    count = min(len(items), multiple * math.ceil(len(items) / max(1, max_size) / multiple))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


@contextmanager
def open_thread_pool(function: TaskFunction, workers: int) -> Iterator[tuple[TaskRunner, int]]:
    """Yield a runner of `function` in this process, and the number of threads.

    joblib's threading backend polls every 10 ms, which each round of a sequential test would pay.
    """
    n_threads = workers if workers > 0 else max(1, cpu_count() + 1 + workers)
    if n_threads == 1:
        yield (lambda tasks: (_run_unless_canceled(function, task) for task in tasks)), 1
        return
    cancel_event = threading.Event()
    initial_state = _thread_state, "cancel_event", cancel_event
    pool = ThreadPoolExecutor(n_threads, "kmerf", setattr, initial_state)
    try:
        yield partial(_run_on_pool, pool, function), n_threads
        # No thread may outlive a call: R's mclapply forks, and would copy a held lock.
        pool.shutdown()
    finally:
        # After Ctrl-C, do not wait for the running tasks.
        cancel_event.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _run_on_pool(pool: Executor, function: TaskFunction, tasks: TaskArguments) -> Iterator[Any]:
    """Poll with a timeout: on Windows, or with polars loaded, Ctrl-C cannot interrupt a wait."""
    futures = deque(pool.submit(function, *task) for task in tasks)
    while futures:
        if wait([futures[0]], SECONDS_PER_TASK).done:
            yield futures.popleft().result()


def _run_unless_canceled(function: TaskFunction, task: tuple[Any, ...]) -> Any:
    """Propagate Ctrl-C to a whole test that runs on a pool thread, as in `screen`."""
    if hasattr(_thread_state, "cancel_event") and _thread_state.cancel_event.is_set():
        raise CancelledError
    return function(*task)


@contextmanager
def open_backend_pool(function: TaskFunction, workers: int) -> Iterator[tuple[TaskRunner, int]]:
    """Yield a runner on the backend of ``joblib.parallel_config``, and its worker count."""
    backend, _ = get_active_backend(prefer="threads")
    with ExitStack() as stack:
        if workers == 1 or isinstance(backend, ThreadingBackend):
            yield stack.enter_context(open_thread_pool(function, workers))
            return
        if type(backend).__name__ == "DaskDistributedBackend":
            function = stack.enter_context(_register_on_dask_workers(function, backend.client))
        # Copy-on-write maps count as writable: numba would compile again for read-only arrays.
        parallel = Parallel(workers, batch_size=1, mmap_mode="c")
        n_workers = backend.effective_n_jobs(workers)
        yield lambda tasks: iter(parallel(delayed(function)(*task) for task in tasks)), n_workers


class _DaskTaskFunction:
    """A task function that is pickled as a reference to its copy in a dask worker plugin.

    It can also be called directly, as joblib does whenever the cluster has a single thread.
    """

    def __init__(self, function: TaskFunction, plugin_name: str) -> None:
        self.function, self.plugin_name = function, plugin_name

    def __call__(self, *task: Any) -> Any:
        return self.function(*task)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (_call_worker_plugin, self.plugin_name)


def _call_worker_plugin(plugin_name: str, *task: Any) -> Any:
    from distributed import get_worker

    return get_worker().plugins[plugin_name].function(*task)


@contextmanager
def _register_on_dask_workers(function: TaskFunction, client: Any) -> Iterator[TaskFunction]:
    """Send `function` and its data to each dask worker once, replacement workers included."""
    from distributed import WorkerPlugin

    name = f"kmerf-{uuid.uuid4().hex}"
    plugin = WorkerPlugin()
    plugin.function = function
    client.register_plugin(plugin, name=name)
    try:
        yield _DaskTaskFunction(function, name)
    finally:
        client.unregister_worker_plugin(name)


@contextmanager
def open_progress_bar(
    progress: bool | str, total: int, unit: str
) -> Iterator[Callable[[int], object]]:
    """Yield a progress callback. "auto" shows a bar after 2 s in an interactive session."""
    is_terminal = sys.stderr and sys.stderr.isatty()
    is_interactive = is_terminal or is_r_syntax() or "ipykernel" in sys.modules
    if not (is_interactive if progress == "auto" else progress):
        yield lambda increment: None
        return
    from tqdm import tqdm

    class ProgressBar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # No background thread.

    # tqdm's own lock is a multiprocessing one, and making it would fix the start method.
    ProgressBar.set_lock(threading.RLock())
    delay = 2 if progress == "auto" else 0
    style = {"desc": "kmerf", "unit": unit, "unit_scale": total > 9999, "miniters": 1}
    with ProgressBar(total=total, delay=delay, leave=False, **style) as bar:
        yield bar.update
