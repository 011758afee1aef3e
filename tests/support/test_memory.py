"""The memory check under a container's limit, on a mock cgroup file system."""

import pytest

from kmerf.support import memory

MB = 10**6
FILE_NAMES = {
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes"),
    2: ("memory.max", "memory.current"),
}


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def write_cgroup(request, tmp_path, monkeypatch):
    version = request.param
    membership = "5:cpu,cpuacct:/\n4:memory:/pod/job\n0::/\n" if version == 1 else "0::/pod/job\n"
    (tmp_path / "membership").write_text(membership)
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP_FILE", tmp_path / "membership")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)

    def write_files(path, limit, usage, page_cache=0):
        directory = tmp_path / ("memory" if version == 1 else "") / path
        directory.mkdir(parents=True, exist_ok=True)
        unlimited, prefix = (2**63 - 4096, "total_") if version == 1 else ("max", "")
        for name, value in zip(FILE_NAMES[version], [limit or unlimited, usage], strict=True):
            (directory / name).write_text(f"{value}\n")
        entries = [f"{prefix}{state}_file {page_cache // 2}\n" for state in ("active", "inactive")]
        (directory / "memory.stat").write_text(f"anon {usage - page_cache}\n" + "".join(entries))

    return write_files


@pytest.mark.parametrize("path", ["pod/job", "pod", ""])
def test_the_limit_of_the_cgroup_or_an_ancestor_applies(write_cgroup, path):
    write_cgroup(path, limit=500 * MB, usage=450 * MB, page_cache=150 * MB)
    memory.require_memory(199 * MB, "A kernel", "Use fewer rows.")
    with pytest.raises(MemoryError, match=r"A kernel needs 0\.2 GB.*Use fewer rows"):
        memory.require_memory(201 * MB, "A kernel", "Use fewer rows.")


def test_an_unlimited_cgroup_defers_to_its_parent(write_cgroup):
    write_cgroup("pod/job", limit=None, usage=450 * MB)
    memory.require_memory(201 * MB, "A kernel", "")
    write_cgroup("pod", limit=500 * MB, usage=450 * MB)
    with pytest.raises(MemoryError):
        memory.require_memory(201 * MB, "A kernel", "")


def test_a_system_without_cgroups_has_no_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP_FILE", tmp_path / "missing")
    memory.require_memory(201 * MB, "A kernel", "")
