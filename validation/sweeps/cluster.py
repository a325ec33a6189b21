"""Run a sweep's cells on the workers of a Dask scheduler, which need no files of the user's."""

import logging
import math
import pickle
import time
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError

import torch
lazy from distributed import Client, Future, KilledWorker, Worker, as_completed, get_worker
lazy from distributed.comm import get_address_host
lazy from distributed.utils import sync

from network.steps.devices import summary
from spectral import InputError, limits
from spectral.runtime.cancellation import cancelled_when
from validation.sweeps.cells import (
    RELEASE,
    Cell,
    Record,
    build_cell,
    failure,
    fingerprint,
    run_cell,
)
from validation.sweeps.study_file import CellSettings

_POLL_SECONDS = 0.1
_ROLL_CALL_SECONDS = 2
_SILENCE_SECONDS = 120
"""A scheduler that does not answer for this long counts as lost."""
_USABLE_SHARE = 0.9
"""Dask kills a worker at 95% of its memory limit."""

_log = logging.getLogger(__name__)


def connect(address: str) -> Client:
    """Connect to a scheduler, or say why that cannot be done."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            'A scheduler needs Dask. In the clone, run: pip install ".[cluster]"'
        ) from None
    try:
        return distributed.Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def on_cluster(
    client: Client, address: str, cells: Sequence[Cell], tick: Callable[[], object]
) -> Generator[tuple[Cell, Record]]:
    """Yield each cell with its record as it ends, and call `tick` while none does."""
    futures = _submit(client, cells)
    pending = as_completed(futures, loop=client.loop)
    next_roll_call, had_workers = 0.0, True
    while not pending.is_empty():
        if pending.has_ready():
            future = next(pending)
            yield futures[future], _record_of(future, address)
            continue
        if time.monotonic() >= next_roll_call:
            has_workers = _has_workers(client, address)
            if had_workers and not has_workers:
                _log.warning("The scheduler at %s has no workers. Waiting for one.", address)
            next_roll_call, had_workers = time.monotonic() + _ROLL_CALL_SECONDS, has_workers
        tick()
        time.sleep(_POLL_SECONDS)


def _submit(client: Client, cells: Sequence[Cell]) -> dict[Future, Cell]:
    # Dask sends a nested function's code itself, so this runs whatever a worker has installed.
    # Its result is annotated in quotes, or the worker would need that class before the check.
    def task(release: str, settings: CellSettings, key: str, data: bytes | None) -> "Record | str":  # noqa: UP037
        """Give the cell's record, or else the name of the worker's other release."""
        try:
            from validation.sweeps import cells as theirs
        except ImportError as error:
            return f"an older release, or none ({error})"
        if release != theirs.RELEASE:
            return f"ntk-spectra {theirs.RELEASE}"
        from validation.sweeps.cluster import run_on_worker

        return run_on_worker(settings, key, data)

    datasets = {cell.problem.target for cell in cells if "data" in cell.settings}
    with warnings.catch_warnings():
        # Data that is part of a task outlives a lost worker, and scattered data does not.
        warnings.filterwarnings("ignore", "Sending large graph")
        sent = {data: client.submit(bytes, pickle.dumps(data), pure=False) for data in datasets}
    futures = {}
    for cell in cells:
        data = sent.get(cell.problem.target)
        futures[client.submit(task, RELEASE, cell.settings, cell.key, data, pure=False)] = cell
    return futures


def _lost(address: str) -> ConnectionError:
    return ConnectionError(
        f"Lost the Dask scheduler at {address}. The finished cells are saved, and the same "
        "command computes the rest."
    )


def _has_workers(client: Client, address: str) -> bool:
    if client.status != "running":
        raise _lost(address)
    try:
        return bool(client.nthreads(callback_timeout=_SILENCE_SECONDS))
    except OSError, CancelledError:
        raise _lost(address) from None


def _record_of(future: Future, address: str) -> Record:
    try:
        outcome: Record | str = future.result()
    except KilledWorker:
        return failure("Each worker that took it died, most likely for lack of memory.")
    except InputError as error:
        return failure(str(error))
    except Exception as error:  # Whatever one worker raises, the other cells must still finish.
        if future.status == "cancelled" or future.client.status != "running":
            raise _lost(address) from None
        return failure(f"The worker raised {summary(error)}")
    if isinstance(outcome, str):
        raise InputError(
            f"This is ntk-spectra {RELEASE}, but a Dask worker has {outcome}. Install the same "
            "code on every worker, and restart them."
        )
    return outcome


def run_on_worker(settings: CellSettings, key: str, data: bytes | None) -> Record:
    """Compute one cell within the worker's memory limit, for as long as anyone waits for it."""
    worker = get_worker()
    dataset = None if data is None else pickle.loads(data)
    cell = build_cell(settings, dataset, None if dataset is None else fingerprint(dataset))
    if cell.key != key:
        raise InputError("The worker's settings or data differ from those that were sent.")
    task = worker.state.tasks[worker.get_current_task()]
    ceiling = _USABLE_SHARE * (worker.memory_manager.memory_limit or math.inf)
    with cancelled_when(lambda: task.state == "cancelled"), limits.memory_ceiling(ceiling):
        if cell.simulation.device != "cpu" and torch.cuda.device_count() > 1:
            torch.cuda.set_device(_rank_on_host(worker) % torch.cuda.device_count())
        return run_cell(cell, cell.simulation.device, 1, False)


def _rank_on_host(worker: Worker) -> int:
    """Count the workers on this host that come before this one, so that they share the cards."""
    host = get_address_host(worker.address)
    addresses = sync(worker.loop, worker.scheduler.ncores)
    return sum(get_address_host(other) == host and other < worker.address for other in addresses)
