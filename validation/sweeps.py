"""Run `validate` over a grid, saving each cell as it finishes."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from concurrent.futures import as_completed
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from network.initialisation import weights_shape
from network.simulation import make_plan
from network.training import single_threaded_workers
from spectral import DivergenceError, InputError, limits
from spectral.progress import progress_bar
from spectral.schedule import checkpoint_steps
from spectral.tables import FORMAT_VERSION
from validation.comparison import validate
from validation.results import Result, load_result, reserve, result_paths
from validation.storage import to_json, write_files
from validation.study_file import build, cells_of, read_study
from validation.sweep_report import sweep_result

Cells = dict[Path, dict[str, Any]]


def sweep(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    scheduler: str | None = None,
    progress: bool = True,
) -> Result:
    """Run every combination of the study's lists, and save one table and one figure in `out`.

    Finished cells are kept in `out`/cells and are never computed again. With `scheduler`, the
    address of a Dask scheduler, the cells run on its workers.
    """
    grid, out = read_study(study), Path(out)
    earlier = load_result(out) if (out / "report.json").exists() else None
    resuming = earlier.kind == "sweep" if earlier else (out / "cells").is_dir()
    reserve("sweep", out, overwrite=resuming)
    cells = cells_of(grid)
    paths = [out / "cells" / f"{_fingerprint(cell)}.json" for cell in cells]
    waiting = {path: cell for path, cell in zip(paths, cells, strict=True) if _read(path) is None}
    finished = (
        _on_cluster(waiting, scheduler)
        if scheduler and waiting
        else _on_this_machine(waiting, progress)
    )
    with progress_bar(
        total=len(cells),
        initial=len(cells) - len(waiting),
        desc="Cells",
        shown=progress,
    ) as bar:
        for path, record in finished:
            write_files({path: record}, overwrite=True)
            bar.update()
    result = sweep_result(grid, cells, [json.loads(path.read_bytes()) for path in paths])
    notes = [
        *result.notes,
        f"{len(cells) - len(waiting)} of {len(cells)} cells were already finished.",
    ]
    if earlier and earlier.rows != result.rows:
        shelf = next(out / f"earlier-{n}" for n in count(1) if not (out / f"earlier-{n}").exists())
        kept = {
            shelf / path.name: path.read_bytes()
            for path in result_paths("sweep", out)
            if path.exists()
        }
        write_files(kept, overwrite=False)
        notes.append(f"The previous table and figure are kept in {shelf}.")
    result.save(out, overwrite=True)
    return replace(result, notes=notes)


def _fingerprint(cell: dict[str, Any]) -> str:
    """Check a cell, and hash all that its numbers depend on: defaults, data and version too."""
    problem, simulation = build(cell)
    weights_shape(problem.architecture, problem.dim, simulation.width, problem.init, False)
    checkpoint_steps(problem.steps, simulation.checkpoints)
    digest = hashlib.sha256(
        to_json([problem.settings(), asdict(simulation), version("ntk-spectra")])
    )
    for array in problem.target.labelled() if problem.on_data else ():
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def run_cell(cell: dict[str, Any], threads: int | None = 1, progress: bool = False) -> bytes:
    """Compute one cell's record."""
    problem, simulation = build(cell)
    try:
        with threadpool_limits(1):
            result = validate(problem, replace(simulation, threads=threads), progress=progress)
        outcome = {"status": "finished", "findings": result.findings, "rows": result.rows}
    except DivergenceError as error:
        outcome = {"status": "diverged", "reason": str(error)}
    return to_json({"format_version": FORMAT_VERSION, "settings": cell} | outcome)


def _cells_that_fit(cell: dict[str, Any]) -> int:
    problem, simulation = build(cell)
    return make_plan(problem, replace(simulation, runs=limits.RUNS)).workers // simulation.runs


def _on_this_machine(cells: Cells, progress: bool) -> Iterator[tuple[Path, bytes]]:
    """Spread runs over the cores, and cells too where cores and memory have room for several."""
    together = min(map(_cells_that_fit, cells.values()), default=1)
    if together <= 1:
        yield from ((path, run_cell(cell, None, progress)) for path, cell in cells.items())
        return
    with single_threaded_workers(together) as pool:
        futures = {pool.submit(run_cell, cell, None): path for path, cell in cells.items()}
        try:
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        finally:
            pool.shutdown(cancel_futures=True)


def _on_cluster(cells: Cells, address: str) -> Iterator[tuple[Path, bytes]]:
    try:
        import distributed
    except ImportError:
        raise InputError("A scheduler needs Dask. Install ntk-spectra's extra 'cluster'.") from None
    try:
        client = distributed.Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        futures = {client.submit(run_cell, cell, pure=False): path for path, cell in cells.items()}
        for future in distributed.as_completed(futures, loop=client.loop):
            yield futures[future], future.result()
