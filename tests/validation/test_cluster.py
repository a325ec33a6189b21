"""What goes wrong on a cluster, with a scheduler and workers inside this process."""

import logging
import threading
from concurrent.futures import CancelledError
from contextlib import ExitStack

import dask
import psutil
import pytest
import torch
from distributed import LocalCluster

from spectral import InputError
from spectral.runtime.cancellation import stop_if_cancelled
from validation import sweep
from validation.sweeps import cells, cluster

STUDY = {"target": "x1", "steps": 5, "runs": 2, "width": [8, 10], "device": "cpu"}

pytestmark = pytest.mark.usefixtures("undrawn")


def start(workers=1, **options):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        processes=False,
        silence_logs=logging.CRITICAL,
        **options,
    )


def test_a_cell_too_large_for_its_worker_is_named_and_the_rest_finish(tmp_path):
    # The width 12,000 needs 1.7 GB, which the machine has but the worker may not take.
    limit = int(1.3 * psutil.Process().memory_info().rss) + 2 * 10**8
    with start(memory_limit=limit) as local:
        result = sweep(STUDY | {"width": [12_000, 8]}, tmp_path, scheduler=local.scheduler_address)
    assert [row["status"] for row in result.findings["cells"]] == ["failed", "finished"]
    assert "width = 12000 failed" in result.notes[0] and "GB of memory" in result.notes[0]
    assert len(list(tmp_path.glob("cells/*.json"))) == 1


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("RELEASE", "0.0.1", "a Dask worker has ntk-spectra"),
        ("fingerprint", lambda dataset: "damaged", "data differ"),
    ],
)
def test_a_worker_checks_the_code_and_the_data(tmp_path, monkeypatch, name, value, cause):
    monkeypatch.setattr(cluster, name, value)
    (tmp_path / "p.csv").write_text("1,2,1\n3,1,-1\n")
    study = {"data": tmp_path / "p.csv", "labels": -1, "steps": 5, "width": 8}
    with start() as local, pytest.raises(InputError, match=cause):
        sweep(study, tmp_path, scheduler=local.scheduler_address)
    assert not list(tmp_path.glob("cells/*"))


def test_no_workers_and_then_no_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_ROLL_CALL_SECONDS", 0)
    said = []
    with ExitStack() as settings, start(workers=0) as local:

        def warning(message, *_):
            said.append(message)
            # Otherwise the cluster's own shutdown calls the closed scheduler for half a minute.
            settings.enter_context(dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}))
            local.sync(local.scheduler.close)

        monkeypatch.setattr(cluster._log, "warning", warning)
        with pytest.raises(ConnectionError, match="Lost the Dask scheduler"):
            sweep(STUDY, tmp_path, scheduler=local.scheduler_address)
    assert len(said) == 1 and "no workers" in said[0]


def test_a_worker_drops_a_cell_that_nobody_waits_for():
    started, stopped = threading.Event(), threading.Event()

    def endless(*_):
        started.set()
        try:
            for _ in range(3000):
                stop_if_cancelled()
                stopped.wait(0.01)
        except CancelledError:
            stopped.set()

    def interrupt():
        if started.is_set():
            raise KeyboardInterrupt

    grid = cells.build_cells([STUDY | {"width": 8}])
    with start() as local, pytest.MonkeyPatch.context() as patch:
        patch.setattr(cluster, "run_cell", endless)
        address = local.scheduler_address
        with pytest.raises(KeyboardInterrupt), cluster.connect(address) as client:
            list(cluster.on_cluster(client, address, grid, interrupt))
        assert stopped.wait(30)


def test_workers_on_one_host_take_different_cards(tmp_path, monkeypatch):
    chosen, both = [], threading.Barrier(2, timeout=30)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda card: (chosen.append(card), both.wait()))
    with start(workers=2) as local:
        sweep(STUDY | {"device": "auto"}, tmp_path, scheduler=local.scheduler_address)
    assert sorted(chosen) == [0, 1]
