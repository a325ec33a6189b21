"""One cell of a sweep: its key, its work, and the record that is kept of it."""

import hashlib
import json
from collections.abc import Iterable
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from network import Simulation
from network.models.initialisation import require_pairable
from spectral import Dataset, DivergenceError, Problem
from spectral.data.files import log_remarks
from spectral.dynamics.schedule import checkpoint_steps
from spectral.runtime.sources import source_digest
from spectral.settings import DATA_KEYS, dataset_from, pick
from spectral.tables import FORMAT_VERSION
from validation.comparison.validate import validate
from validation.reporting.results import Findings, Row
from validation.reporting.storage import to_json, write_files
from validation.sweeps.study_file import CellSettings, build

RELEASE = f"{version('ntk-spectra')} (code {source_digest('spectral', 'network', 'validation')})"
"""Taken on import, so that it describes the running code even after a `git pull`."""


@dataclass(frozen=True)
class Cell:
    """Checked settings. `key` hashes all that the numbers depend on: defaults, data and code."""

    settings: CellSettings
    problem: Problem
    simulation: Simulation
    forecast: bool | None
    key: str


class Status(StrEnum):
    """How a cell ended."""

    FINISHED = "finished"
    DIVERGED = "diverged"
    FAILED = "failed"
    """It could not be computed. That is reported and never saved, so it is tried again."""


@dataclass(frozen=True)
class Record:
    """A finished cell has the findings and rows of `validate`, and any other has a reason."""

    status: Status
    findings: Findings = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    reason: str = ""


def build_cells(grid: Iterable[CellSettings]) -> list[Cell]:
    """Check and build every cell. Cells that name the same data share one reading of it."""
    loaded: dict[bytes, tuple[Dataset, str]] = {}
    cells = []
    for settings in grid:
        if "data" not in settings:
            cells.append(build_cell(settings, None, None))
            continue
        # The seed decides which rows a split holds out.
        source = to_json(pick(settings, [*DATA_KEYS, "seed"] if "split" in settings else DATA_KEYS))
        if source not in loaded:
            dataset = dataset_from(settings)
            loaded[source] = dataset, fingerprint(dataset)
        cells.append(build_cell(settings, *loaded[source]))
    log_remarks(remark for dataset, _ in loaded.values() for remark in dataset.remarks)
    return cells


def fingerprint(dataset: Dataset) -> str:
    """Hash the points and labels, those of any test set too."""
    points, labels = dataset.labelled()
    digest = hashlib.sha256(points.tobytes())
    digest.update(labels.tobytes())
    if dataset.test is not None:
        digest.update(fingerprint(dataset.test).encode())
    return digest.hexdigest()


def build_cell(
    settings: CellSettings, dataset: Dataset | None, data_fingerprint: str | None
) -> Cell:
    """Check and build one cell, on data that is already loaded if it has any."""
    problem, simulation = build(settings, dataset)
    # These two are called for their checks alone, so that a mistake shows before any cell runs.
    require_pairable(simulation.width, problem.initialisation)
    checkpoint_steps(problem.steps, simulation.checkpoints)
    forecast = bool(settings["forecast"]) if "forecast" in settings else None
    key = _hash([problem.settings(), asdict(simulation), forecast, data_fingerprint, RELEASE])
    return Cell(settings, problem, simulation, forecast, key)


def run_cell(cell: Cell, device: str, threads: int | None, progress: bool) -> Record:
    """Train and compare. Divergence is an outcome like any other."""
    simulation = replace(cell.simulation, device=device, threads=threads)
    problem = copy(cell.problem)  # What the work caches on it must not outlive the cell.
    try:
        with threadpool_limits(1):
            result = validate(problem, simulation, forecast=cell.forecast, progress=progress)
    except DivergenceError as error:
        return Record(Status.DIVERGED, reason=str(error))
    # A new record must be the same plain data as one that is read from its file.
    findings, rows = json.loads(to_json([result.findings, result.rows]))
    return Record(Status.FINISHED, findings, rows)


def failure(reason: str) -> Record:
    """Give the record of a cell that could not be computed."""
    return Record(Status.FAILED, reason=reason)


def save_record(folder: Path, cell: Cell, record: Record) -> None:
    """Keep a record, with a checksum that ties it to its cell."""
    stored = {"format_version": FORMAT_VERSION, "settings": cell.settings, "status": record.status}
    if record.status is Status.FINISHED:
        stored |= {"findings": record.findings, "rows": record.rows}
    else:
        stored["reason"] = record.reason
    stored["checksum"] = _hash([cell.key, stored])
    write_files({folder / f"{cell.key}.json": to_json(stored)}, overwrite=True)


def load_record(folder: Path, cell: Cell) -> Record | None:
    """Give a cell's saved record, unless it is missing, damaged, edited or another cell's."""
    try:
        stored = json.loads((folder / f"{cell.key}.json").read_bytes())
    except FileNotFoundError, ValueError:
        return None
    if not isinstance(stored, dict):
        return None
    checksum = stored.pop("checksum", None)
    if checksum != _hash([cell.key, stored]):
        return None
    if stored["status"] == Status.FINISHED:
        return Record(Status.FINISHED, stored["findings"], stored["rows"])
    return Record(Status(stored["status"]), reason=stored["reason"])


def _hash(value: object) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()[:32]
