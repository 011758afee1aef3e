"""Raise before starting a computation that cannot fit in memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

_MIN_CHECKED_BYTES = 1e8
_CGROUP_MEMBERSHIP_FILE, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller ("" is cgroup v2): the limit file, the usage file, the key prefix in memory.stat.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def require_memory(n_bytes: float, purpose: str, hint: str) -> None:
    """Raise a MemoryError that states the requirement, unless `n_bytes` can be allocated."""
    if n_bytes < _MIN_CHECKED_BYTES:
        return
    if n_bytes <= min([psutil.virtual_memory().available, *_read_cgroup_available_bytes()]):
        with suppress(MemoryError):
            # Untouched pages cost nothing, but count against an address space limit.
            np.empty(int(n_bytes), np.uint8)
            return
    raise MemoryError(
        f"{purpose} needs {n_bytes / 1e9:,.1f} GB of memory, more than is available. {hint}"
    )


def _read_cgroup_available_bytes() -> Iterator[int]:
    """Yield the bytes left under the limit of this process's cgroup and of each ancestor."""
    with suppress(OSError):  # Only Linux has cgroups.
        for line in _CGROUP_MEMBERSHIP_FILE.read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller not in _CGROUP_FILES:
                continue
            limit_file, usage_file, prefix = _CGROUP_FILES[controller]
            # A container may mount its own cgroup as the root, while `group` is the host's path.
            for path in (Path(group), *Path(group).parents):
                directory = _CGROUP_ROOT / controller / path.relative_to("/")
                with suppress(OSError, ValueError):  # No such cgroup, or the limit is "max".
                    limit = int((directory / limit_file).read_text())
                    usage = int((directory / usage_file).read_text())
                    yield limit - usage + _read_page_cache_bytes(directory, prefix)


def _read_page_cache_bytes(directory: Path, prefix: str) -> int:
    """Return the part of a cgroup's usage that the kernel can reclaim."""
    keys = f"{prefix}active_file", f"{prefix}inactive_file"
    entries = map(str.split, (directory / "memory.stat").read_text().splitlines())
    return sum(int(value) for key, value in entries if key in keys)
