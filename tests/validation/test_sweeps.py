import errno
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster

from spectral import InputError
from validation import load_result, sweep
from validation.sweeps import run as sweeps

STUDY = {"target": "x1", "steps": 50, "runs": 2, "lr": [0.3, 9], "width": [16, 32]}
LONG = f"""
data = "p.npy"
labels = -1
steps = 3000
runs = 2
width = 300
seed = {list(range(12))}
"""

pytestmark = pytest.mark.usefixtures("undrawn")


def saved(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("cells/*.json")}


def start(tmp_path, out, *options):
    command = [
        sys.executable,
        "-m",
        "ntk_spectra",
        "sweep",
        "study.toml",
        "--out",
        out,
        *options,
    ]
    process = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL)
    deadline = time.monotonic() + 180
    while len(saved(out)) < 2:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    return process


@pytest.fixture
def expected(tmp_path, rng):
    np.save(tmp_path / "p.npy", rng.standard_normal((9, 4)))
    (tmp_path / "study.toml").write_text(LONG)
    sweep(tmp_path / "study.toml", tmp_path / "local")
    return (tmp_path / "local" / "results.csv").read_text()


def test_a_diverging_cell_is_recorded_and_the_rest_go_on(tmp_path):
    frame = sweep(STUDY, tmp_path).table.to_pandas()
    assert frame[frame.lr == 9].status.tolist() == ["diverged"] * 2
    assert frame[frame.step == 50].width.tolist() == [16, 32]
    assert load_result(tmp_path).figure().axes[0].get_title() == "lr = 0.3"


def test_only_changed_cells_are_computed_and_old_tables_are_kept(tmp_path):
    sweep(STUDY, tmp_path)
    before, table = saved(tmp_path), (tmp_path / "results.csv").read_text()
    sweep(STUDY, tmp_path)
    assert saved(tmp_path) == before
    assert not (tmp_path / "earlier-1").exists()
    sweep(STUDY | {"width": [16, 32, 48]}, tmp_path)
    assert before.items() < saved(tmp_path).items() and len(saved(tmp_path)) == 6
    assert (tmp_path / "earlier-1" / "results.csv").read_text() == table
    sweep(STUDY | {"noise": 0.2}, tmp_path)
    assert len(saved(tmp_path)) == 10


def test_changed_data_is_not_stale(tmp_path, rng):
    study = {"data": tmp_path / "a.npy", "labels": -1, "steps": 5, "runs": 1, "width": [8, 10]}
    for cells in (2, 4):
        np.save(tmp_path / "a.npy", rng.standard_normal((9, 4)))
        sweep(study, tmp_path / "out")
        assert len(saved(tmp_path / "out")) == cells


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"widht": 3}, "Did you mean 'width'"),
        ({"width": [16, 33]}, "even"),
        ({"width": [16, 10**6]}, "GB of memory"),
        ({"lr": []}, "lr must be"),
        ({"steps": "many"}, "whole number"),
    ],
)
def test_mistakes_are_found_before_any_work(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        sweep(STUDY | change, tmp_path)
    assert not saved(tmp_path)


def test_resuming_after_a_full_disk(tmp_path, monkeypatch):
    def sync(_):
        if saved(tmp_path):
            raise OSError(errno.ENOSPC, "No space left")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", sync)
        sweep(STUDY, tmp_path)
    [survivor] = (tmp_path / "cells").iterdir()
    computed, run_cell = [], sweeps.run_cell
    monkeypatch.setattr(
        sweeps,
        "run_cell",
        lambda cell, *rest: computed.append(cell.settings) or run_cell(cell, *rest),
    )
    sweep(STUDY, tmp_path)
    assert len(computed) == 3
    assert json.loads(survivor.read_text())["settings"] not in computed


@pytest.mark.slow
@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_resuming_after_a_signal(tmp_path, expected, interruption, ctrl_c):
    process = start(tmp_path, out := tmp_path / "out")
    process.send_signal(interruption)
    assert process.wait(60) != 0
    finished = saved(out)
    sweep(tmp_path / "study.toml", out)
    assert finished.items() < saved(out).items()
    assert (out / "results.csv").read_text() == expected


@pytest.mark.slow
def test_a_cluster_elsewhere_that_loses_a_worker_gives_the_same_table(tmp_path, expected, rng):
    # The workers' own file of that name holds other data, which they must not train on.
    (elsewhere := tmp_path / "elsewhere").mkdir()
    np.save(elsewhere / "p.npy", rng.standard_normal((9, 4)))
    with (
        LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            processes=False,
            protocol="tcp",
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        options = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            *options,
        ]
        workers = [
            subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL) for _ in range(2)
        ]
        try:
            client.wait_for_workers(2, timeout=120)
            process = start(
                tmp_path, out := tmp_path / "out", "--scheduler", cluster.scheduler_address
            )
            workers[0].kill()
            assert len(saved(out)) < 12
            assert process.wait(180) == 0
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert (out / "results.csv").read_text() == expected
