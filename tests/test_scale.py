"""Large data, limits, and running in other processes."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import assert_identical, run_small_test
from scipy import sparse

import kmerf
from kmerf.procedure.scoring import ScoringTask
from kmerf.support.compilation import COMPILED_SUBPACKAGES


def run_python(code, **options):
    command = [sys.executable, "-c", f"import kmerf, numpy as np, sys\n{code}"]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)


@pytest.mark.parametrize(
    ("n", "p", "method"),
    [(1000, 300, "race"), (2500, 10, "race"), (2000, 200, "holdout"), (6000, 1, "holdout")],
)
def test_auto_method_depends_on_shape(rng, n, p, method):
    assert (
        run_small_test(rng.normal(size=(n, p)), rng.normal(size=n), reps=1, ntrees=1).method
        == method
    )


@pytest.mark.parametrize(
    "kind", ["numbers", "classes", "columns", "binary", "sparse", "category", "adaptive"]
)
def test_large_data_needs_no_square_matrix(rng, kind):
    x = rng.normal(size=(30_000, 3))
    y = {
        "classes": np.digitize(x[:, 0], [-1, 1]).astype(str),
        "columns": x[:, :1] ** [1, 2, 3] * 2,
    }.get(kind, 2 * x[:, 0])
    if kind == "binary":
        x = x > 0
    if kind == "sparse":
        coordinates = rng.integers(30_000, size=20_000), rng.integers(20_000, size=20_000)
        x = sparse.hstack([x, sparse.coo_array((np.ones(20_000), coordinates), (30_000, 20_000))])
    if kind == "category":
        x = pd.DataFrame({"x0": x[:, 0], "place": pd.Categorical(rng.integers(3000, size=30_000))})
    tracemalloc.start()
    result = run_small_test(x, y, reps=19, ntrees=4, adaptive=kind == "adaptive")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.method, result.pvalue, result.feature_importances.idxmax()) == (
        "holdout",
        0.05,
        "x0",
    )
    assert peak < 200e6


def test_a_kernel_that_cannot_fit_raises_memory_error():
    with pytest.raises(MemoryError, match=r"needs 8,004\.0 GB"):
        kmerf.proximity_kernel(np.arange(10**6), np.arange(10**6))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on address space")
def test_memory_check_respects_an_address_space_limit():
    process = run_python(
        "import psutil, resource\n"
        "cap = psutil.Process().memory_info().vms + 10**9\n"
        "resource.setrlimit(resource.RLIMIT_AS, (cap, cap))\n"
        "kmerf.proximity_kernel(np.arange(20_000), np.arange(20_000))"
    )
    assert "A dense kernel of 20,000 rows needs 3.3 GB" in process.stderr


def test_a_test_imports_nothing_slow_or_optional():
    process = run_python(
        "kmerf.independence_test(np.arange(20), np.arange(20) % 7)\n"
        "print({'sklearn', 'statsmodels', 'formulaic', 'matplotlib', 'rpy2'} & set(sys.modules))"
    )
    assert process.stdout == "set()\n"


def test_runs_with_no_writable_cache(tmp_path, x, y):
    # A file in place of the directory prevents even root from writing there.
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(kmerf.__file__).parent, tmp_path / "kmerf", ignore=ignore)
    for init in tmp_path.rglob("__init__.py"):
        (init.parent / "__pycache__").touch()
    blocked = str(tmp_path / "kmerf" / "__pycache__")
    cache_variables = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    code = "print(kmerf.__file__, kmerf.independence_test(np.arange(30), np.arange(30)).pvalue)"
    process = run_python(code, cwd=tmp_path, env=os.environ | cache_variables)
    assert process.stdout.split() == [str(tmp_path / "kmerf" / "__init__.py"), str(1 / 1001)]


def test_cache_key_covers_every_subpackage_with_compiled_code():
    root = Path(kmerf.__file__).parent
    actual = {
        path.relative_to(root).parts[0]
        for path in root.rglob("*.py")
        if re.search(r"@compile_|(from|import) numba", path.read_text("utf-8"))
    }
    assert actual == set(COMPILED_SUBPACKAGES)


def test_cache_is_invalidated_only_by_edits_to_compiled_subpackages(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(kmerf.__file__).parent, tmp_path / "kmerf", ignore=ignore)
    code = (
        "from kmerf.resampling.design import build_validated_design\n"
        "rows = np.arange(20)\n"
        "print(build_validated_design(rows, 0 * rows, rows).draw_permutations(rows[1:2], 0))"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    before = run_python(code, cwd=tmp_path, env=env, check=True).stdout
    cache_files = set(tmp_path.rglob("*.nbi"))
    assert cache_files

    with (tmp_path / "kmerf" / "results.py").open("a") as file:
        file.write("# An edit outside COMPILED_SUBPACKAGES.\n")
    run_python(code, cwd=tmp_path, env=env, check=True)
    assert set(tmp_path.rglob("*.nbi")) == cache_files

    (helper,) = tmp_path.rglob("random_streams.py")
    helper.write_text(helper.read_text().replace("0x9E3779B97F4A7C15", "0x9E3779B97F4A7C17"))
    assert run_python(code, cwd=tmp_path, env=env, check=True).stdout != before


@pytest.mark.parametrize(
    ("function", "workers"), [("independence_test", 1), ("independence_test", 2), ("screen", 2)]
)
def test_ctrl_c_stops_a_long_run(function, workers):
    # The run would take hours, and a process ends only once its threads have.
    process = run_python(
        "import os, signal, threading\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "import polars  # Its signal handler makes a wait on a lock uninterruptible.\n"
        "x, y = np.random.rand(1000, 50), np.random.rand(1000, 2)\n"
        f"kmerf.{function}(x, y, reps=1, ntrees=1)\n"
        "threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()\n"
        f"kmerf.{function}(x, y, method='permutation', reps=10_000, workers={workers})"
    )
    assert process.stderr.endswith("KeyboardInterrupt\n")


def test_other_joblib_backends_give_identical_results(x, y):
    with joblib.parallel_config(backend="loky"):
        distributed_result = run_small_test(x, y, workers=2)
    assert_identical(distributed_result, run_small_test(x, y))


@pytest.mark.parametrize("workers", [-1, 2])
def test_dask_with_a_single_thread_gives_identical_results(x, y, workers):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=1, **options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        actual = run_small_test(x, y, workers=workers)
    assert_identical(actual, run_small_test(x, y))


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def test_dask_gets_the_data_once_and_gives_identical_results(client, monkeypatch, x, rng):
    y, serializations = 0.5 * x[:, 0] + rng.normal(size=60), []
    monkeypatch.setattr(
        ScoringTask,
        "__getstate__",
        lambda self: serializations.append(1) or vars(self),
        raising=False,
    )
    with joblib.parallel_config(backend="dask"):
        distributed_result = run_small_test(x, y, workers=-1)
        screened = kmerf.screen(x, np.c_[y, y[::-1]], reps=99, ntrees=16, random_state=0)
    assert len(serializations) == 1
    assert_identical(distributed_result, run_small_test(x, y))
    local = kmerf.screen(x, np.c_[y, y[::-1]], reps=99, ntrees=16, random_state=0)
    pd.testing.assert_frame_equal(screened, local)


def test_dask_survives_a_lost_worker(client, rng):
    x, y = rng.normal(size=(300, 20)), rng.normal(size=300)
    options = {"method": "permutation", "reps": 300, "ntrees": 200}
    worker_address, pid = next(iter(client.run(os.getpid).items()))

    def count_tasks():
        return client.run(
            lambda dask_worker: dask_worker.state.executed_count, workers=[worker_address]
        )

    def kill_once_busy(before):
        for _ in range(600):
            if count_tasks() != before:
                return os.kill(pid, signal.SIGKILL)
            time.sleep(0.05)

    thread = threading.Thread(target=kill_once_busy, args=[count_tasks()])
    thread.start()
    with joblib.parallel_config(backend="dask"):
        distributed_result = run_small_test(x, y, workers=-1, **options)
    assert not thread.is_alive()
    assert pid not in client.run(os.getpid).values()
    assert_identical(distributed_result, run_small_test(x, y, workers=2, **options))


def test_a_moderately_dense_sparse_x_is_not_densified(rng):
    x = sparse.random(8000, 2000, 0.06, random_state=rng)
    tracemalloc.start()
    run_small_test(x, rng.random(8000) < 0.5, reps=1, ntrees=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 8000 * 2000 + 120 * x.nnz
