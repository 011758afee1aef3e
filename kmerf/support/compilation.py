"""The numba settings that all compiled code shares.

Compiled code uses only arrays that Python allocated, so it runs without numba's reference counting
(``_nrt=False``), whose atomic updates cause contention between threads.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
from numba import njit

from kmerf.support.inlining import register_helper

# numba's int() keeps an unsigned type, which is promoted to float when mixed with a signed one.
to_signed = cast(Callable[[Any], int], np.int64)

_SETTINGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

# The subpackages that define compiled functions, or constants that those functions read.
COMPILED_SUBPACKAGES = ("forest", "kernel", "resampling", "support")

# numba checks only an entry point's own file, and would run the old helpers after an upgrade.
_SOURCE_PATHS = [
    path
    for subpackage in COMPILED_SUBPACKAGES
    for path in sorted((Path(__file__).parents[1] / subpackage).rglob("*.py"))
]
_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCE_PATHS))).hexdigest()[:16]


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that is inlined into its compiled callers, which pass it no keywords."""
    register_helper(function)
    return function


def compile_cached[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache the machine code on disk."""
    function.__qualname__ += f"_{_DIGEST}"  # numba names the cache's files after this.
    try:
        return cast(Function, njit(cache=True, **_SETTINGS)(function))
    except RuntimeError:  # A read-only install with no writable cache directory.
        return cast(Function, njit(**_SETTINGS)(function))
