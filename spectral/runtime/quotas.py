"""The memory and processors that a container or a batch system allows this process.

psutil reports the whole machine. Dask and joblib read only the top control group, which is a
container's own but not a Slurm job's, and neither says how much of it is used.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
"""For versions 2 and 1: the limit, the use, and the prefix of the keys in memory.stat."""


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control group and of all above it, since each binds."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        # Version 2 has a single tree, whose line names no controller.
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(name.lstrip("/"))
            yield from (_GROUPS / controllers / level for level in (group, *group.parents))


def memory_left(resident: int) -> Iterator[int]:
    """Yield the bytes that each limit leaves to a process which already holds `resident` bytes."""
    for group in _groups("memory"):
        for limit, use, prefix in _MEMORY_FILES:
            # A group without a limit lacks the file, or has "max" in it.
            with suppress(OSError, ValueError):
                left = int((group / limit).read_text()) - int((group / use).read_text())
                yield left + _file_cache(group, prefix)
    # Slurm may enforce its limit by polling, with no control group. It counts in MiB.
    per_cpu = _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    if granted := _slurm("MEM_PER_NODE") or per_cpu:
        yield granted * 2**20 - resident


def _file_cache(group: Path, prefix: str) -> int:
    """Count the cached files, which count as used but are dropped before anything is killed."""
    statistics = group / "memory.stat"
    lines = statistics.read_text().splitlines() if statistics.exists() else []
    keys = (f"{prefix}active_file", f"{prefix}inactive_file")
    return sum(int(value) for key, value in map(str.split, lines) if key in keys)


def cores_allowed() -> Iterator[int]:
    """Yield the cores' worth of processor time that each limit allows, rounded up."""
    for group in _groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            # A group without a limit lacks the files, or has a quota of "max" or -1.
            with suppress(OSError, ValueError):
                text = " ".join((group / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield math.ceil(quota / period)
    if granted := _slurm("CPUS_ON_NODE"):
        yield granted


def _slurm(name: str) -> int:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0
