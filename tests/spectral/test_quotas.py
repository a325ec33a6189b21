"""Limits of containers and batch jobs, from files laid out as the Linux kernel lays them out."""

import os

import pytest

from spectral import InputError, limits
from spectral.runtime import quotas

MB = 10**6
UNLIMITED = 9223372036854771712  # What version 1 shows where no limit is set.
LAYOUTS = {
    "container, version 2": (
        "0::/",
        {
            "memory.max": 300 * MB,
            "memory.current": 250 * MB,
            "memory.stat": f"anon {200 * MB}\nactive_file {20 * MB}\ninactive_file {30 * MB}",
            "cpu.max": "250000 100000",
        },
    ),
    "job above its step, version 2": (
        "0::/slurm/job_7/step_0",
        {
            "slurm/job_7/step_0/memory.max": "max",
            "slurm/job_7/step_0/memory.current": MB,
            "slurm/job_7/step_0/cpu.max": "max 100000",
            "slurm/job_7/memory.max": 300 * MB,
            "slurm/job_7/memory.current": 200 * MB,
            "slurm/job_7/cpu.max": "300000 100000",
        },
    ),
    "container that sees only its own group, version 1": (
        "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/",
        {
            "memory/memory.limit_in_bytes": 300 * MB,
            "memory/memory.usage_in_bytes": 250 * MB,
            "memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {50 * MB}",
            "cpu,cpuacct/cpu.cfs_quota_us": 150000,
            "cpu,cpuacct/cpu.cfs_period_us": 50000,
        },
    ),
    "job, version 1": (
        "4:memory:/slurm/job_7\n2:cpu:/slurm",
        {
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/memory.usage_in_bytes": 900 * MB,
            "memory/slurm/job_7/memory.limit_in_bytes": 300 * MB,
            "memory/slurm/job_7/memory.usage_in_bytes": 200 * MB,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
            "cpu/slurm/cpu.cfs_quota_us": 300000,
            "cpu/slurm/cpu.cfs_period_us": 100000,
        },
    ),
}


@pytest.fixture(autouse=True)
def large_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(quotas, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(quotas, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_control_groups(layout, tmp_path):
    membership, files = LAYOUTS[layout]
    for name, content in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    # Each layout leaves 100 MB, with its cached files, and allows at most three cores.
    assert (limits.available_memory(), limits.usable_cores()) == (100 * MB, 3)
    with pytest.raises(InputError, match="0.1 GB is free"):
        limits.require_memory("This", 200 * MB)


@pytest.mark.parametrize("granted", [{"MEM_PER_NODE": "400"}, {"MEM_PER_CPU": "100"}])
def test_slurm_without_control_groups(granted, monkeypatch):
    assert (list(quotas.memory_left(0)), limits.usable_cores()) == ([], 64)
    for name, value in (granted | {"CPUS_ON_NODE": "4"}).items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert (list(quotas.memory_left(MB)), limits.usable_cores()) == ([400 * 2**20 - MB], 4)
