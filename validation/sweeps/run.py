"""Run `validate` over a grid, saving each cell as it finishes."""

import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from network.execution import Execution, choose_execution, settled_device
from network.training import single_threaded_workers
from spectral import InputError, limits
from spectral.runtime.progress import obeys_progress, progress_bar
from validation.reporting.results import Result, load_result, reserve, result_paths
from validation.reporting.storage import set_aside, write_files
from validation.sweeps.cells import (
    Cell,
    Record,
    Status,
    build_cells,
    failure,
    load_record,
    run_cell,
    save_record,
)
from validation.sweeps.cluster import connect, on_cluster
from validation.sweeps.report import sweep_result
from validation.sweeps.study_file import Values, cells_of, read_study

_TICK_SECONDS = 0.5


@obeys_progress
def sweep(
    study: str | Path | Mapping[str, Values],
    out: str | Path,
    *,
    scheduler: str | None = None,
    progress: bool = True,
) -> Result:
    """Run every combination of the study's lists, and save one table and one figure.

    Args:
        study: A TOML file or a mapping of settings, in which each list is an axis.
        out: The folder to save in. Finished cells are kept in `out`/cells, and are not
            computed again.
        scheduler: The address of a Dask scheduler, whose workers then run the cells.
        progress: Whether to show progress.

    Returns:
        The table and figure. `findings["cells"]` has a row for each cell: its swept settings,
        `status`, `verdict`, `final_observed` and `final_predicted`. The status is "finished",
        "diverged", or "failed" if the cell could not be computed. A cell with a forecast has
        `final_forecast`, `forecast_verdict` and `cause` too.
    """
    grid, out = read_study(study), Path(out)
    _require_own_folder(out)
    cells = build_cells(cells_of(grid))
    folder = out / "cells"
    saved = {cell.key: record for cell in cells if (record := load_record(folder, cell))}
    # Settings that are spelt differently can mean the same cell, which is computed only once.
    distinct = {cell.key: cell for cell in cells}
    waiting = [cell for key, cell in distinct.items() if key not in saved]
    computed = _compute(waiting, folder, scheduler, progress) if waiting else {}
    records = [saved.get(cell.key) or computed[cell.key] for cell in cells]
    if all(record.status is Status.FAILED for record in records):
        raise InputError(f"No cell could be computed. {records[0].reason}")
    result = sweep_result(grid, list(zip(cells, records, strict=True)))
    reused = sum(cell.key in saved for cell in cells)
    notes = [*result.notes, f"{reused} of {len(cells)} cells were already finished."]
    if shelf := _save_and_keep(result, out):
        notes.append(f"The previous table and figure are kept in {shelf}.")
    return replace(result, notes=notes)


def _require_own_folder(out: Path) -> None:
    """Refuse a folder whose table, figure or report is not an earlier sweep's."""
    present = [path for path in result_paths("sweep", out) if path.exists()]
    if present and not ((out / "report.json").exists() and load_result(out).kind == "sweep"):
        raise InputError(
            f"{present[0]} already exists, and is not from a sweep that can be resumed. Move it, "
            "or choose another folder."
        )
    reserve("sweep", out, overwrite=True)


def _save_and_keep(result: Result, out: Path) -> Path | None:
    """Save the result. If that would change any file, first copy them all to a new folder."""
    contents = result.files(out)
    present = [path for path in contents if path.exists()]
    changing = any(path.read_bytes() != contents[path] for path in present)
    shelf = set_aside(present, out) if changing else None
    write_files(contents, overwrite=True)
    return shelf


def _compute(
    cells: list[Cell], folder: Path, scheduler: str | None, progress: bool
) -> dict[str, Record]:
    """Compute and save the cells, and give each one's record under its key."""
    records: dict[str, Record] = {}
    with ExitStack() as stack:
        if scheduler:
            run = partial(on_cluster, stack.enter_context(connect(scheduler)), scheduler)
        else:
            run = partial(_on_this_machine, _executions(cells), progress)
        bar = stack.enter_context(
            progress_bar(total=len(cells), desc="Cells", unit="cell", miniters=0, shown=progress)
        )

        def collect(batch: list[Cell]) -> None:
            with closing(run(batch, partial(bar.update, 0))) as outcomes:
                for cell, record in outcomes:
                    records[cell.key] = record
                    if record.status is not Status.FAILED:
                        save_record(folder, cell, record)
                        bar.update()

        collect(cells)
        # A cell may have failed only because its neighbours took the memory or killed the worker.
        for cell in cells:
            if records[cell.key].status is Status.FAILED:
                collect([cell])
    return records


def _executions(cells: Sequence[Cell]) -> dict[str, Execution]:
    """Give each cell as many runs as fit, which also refuses any that is too large."""
    executions = {}
    for cell in cells:
        device = settled_device(cell.problem, cell.simulation)
        crowd = replace(cell.simulation, runs=limits.RUNS, device=device)
        executions[cell.key] = choose_execution(cell.problem, crowd)
    return executions


def _on_this_machine(
    executions: Mapping[str, Execution],
    progress: bool,
    cells: Sequence[Cell],
    tick: Callable[[], object],
) -> Generator[tuple[Cell, Record]]:
    """Spread runs over the cores, and cells too where cores and memory have room for several."""
    together = max(1, min(executions[cell.key].workers // cell.simulation.runs for cell in cells))
    screen = threading.Lock()
    ended: SimpleQueue[Future[Record]] = SimpleQueue()

    def work(cell: Cell) -> Record:
        # Only one cell at a time shows its steps, or the bars would fill the screen.
        shown = progress and screen.acquire(blocking=False)
        try:
            return run_cell(cell, executions[cell.key].device, None, shown)
        except (InputError, MemoryError) as error:
            return failure(str(error) or "Out of memory.")
        finally:
            if shown:
                screen.release()

    with single_threaded_workers(together) as pool:
        futures = {pool.submit(work, cell): cell for cell in cells}
        for future in futures:
            future.add_done_callback(ended.put)
        while futures:
            try:
                future = ended.get(timeout=_TICK_SECONDS)
            except Empty:
                tick()
            else:
                yield futures.pop(future), future.result()
