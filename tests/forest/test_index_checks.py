"""Compiled code has no bounds checks, so an invalid index would silently corrupt memory."""

import os
import subprocess
import sys
from pathlib import Path


def test_no_index_is_out_of_bounds(tmp_path):
    # numba's cache ignores NUMBA_BOUNDSCHECK, so compile anew; NUMBA_OPT=0 makes that faster.
    variables = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "0"}
    command = [sys.executable, Path(__file__).with_name("sweep.py")]
    process = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert int(process.stdout) >= 180
