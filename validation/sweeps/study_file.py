"""A sweep's settings: read from TOML, checked, and spread into cells."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import product
from pathlib import Path

import numpy as np

from network import Simulation
from spectral import Architecture, Dataset, InputError, Problem, limits
from spectral.data.text_files import read_text
from spectral.errors import require_choice
from spectral.formulas.constants import read_number
from spectral.settings import ARCHITECTURE_KEYS, DATA_KEYS, PROBLEM_KEYS, pick, problem_from

Value = str | int | float
Values = Value | Path | Sequence[Value | Path] | np.ndarray
"""One value of a setting, or a list of them, which is an axis of the grid."""
Grid = dict[str, list[Value]]
CellSettings = dict[str, Value]

_SIMULATION = [field.name for field in fields(Simulation) if field.name != "threads"]
# A network trains on its own kernel, so a study cannot set another.
_PROBLEM = [key for key in PROBLEM_KEYS if key != "kernel"]
_KEYS = [*_PROBLEM, *ARCHITECTURE_KEYS, *_SIMULATION, *DATA_KEYS, "forecast"]
_FIELDS = (*fields(Problem), *fields(Architecture), *fields(Simulation))
_REAL = ["steps", "split", *(field.name for field in _FIELDS if "float" in str(field.type))]
"""These settings may be written as formulas, such as "sqrt(2)"."""


def read_study(source: str | Path | Mapping[str, Values]) -> Grid:
    """Give each setting's list of values. Paths in a file are relative to that file."""
    settings = source if isinstance(source, Mapping) else _read_toml(Path(source))
    grid = {key: _axis(key, values) for key, values in settings.items()}
    _require_consistent(grid)
    if any(grid.get("residual", [])):
        # Cells with and without a skip path must start alike, or they could not be compared.
        grid.setdefault("init", ["mirrored"])
    if not isinstance(source, Mapping):
        for key in grid.keys() & {"data", "labels", "test_data", "test_labels"}:
            grid[key] = [_file_in(Path(source).parent, value) for value in grid[key]]
    return grid


def _axis(key: str, values: object) -> list[Value]:
    """Check one setting, and list its distinct values."""
    if isinstance(values, Mapping):
        raise InputError(f"A study is one flat list of settings. Remove the heading [{key}].")
    require_choice("setting", key, _KEYS)
    listed = list(values) if isinstance(values, list | tuple | range | np.ndarray) else [values]
    plain = [_plain(read_number(key, value) if key in _REAL else value) for value in listed]
    usable = [value for value in plain if isinstance(value, Value)]
    if not usable or len(usable) < len(plain):
        raise InputError(f"{key} must be a number, text, true or false, or a list of those.")
    return list(dict.fromkeys(usable))


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Path):
        return str(value)
    return value


def _require_consistent(grid: Grid) -> None:
    if ("target" in grid) == ("data" in grid):
        raise InputError("A study needs either target or data.")
    if "data" not in grid and (strays := sorted(grid.keys() & DATA_KEYS)):
        raise InputError(f"Settings such as {strays[0]} go with data.")
    if any(not isinstance(classes, str) for classes in grid.get("classes", [])):
        raise InputError('A list is an axis of the grid, so write classes as text: "0,1".')
    for key in ("drop", "keep"):
        if len(grid.get(key, [])) > 1:
            raise InputError(f'A list is an axis of the grid, so write {key} as text: "id,name".')
    if len(grid.get("checkpoints", [])) > 1:
        raise InputError("In a study, checkpoints is one count, since a list would be an axis.")
    if grid.get("forecast", [True]) not in ([True], [False]):
        raise InputError("forecast is true or false. Left out, cells get one where it is cheap.")
    if math.prod(map(len, grid.values())) > limits.SWEEP_CELLS:
        raise InputError(f"The grid has more than {limits.SWEEP_CELLS:,} cells.")


def _file_in(folder: Path, value: Value) -> Value:
    """Give the path of the file that a value names, if any. Labels may name a column instead."""
    path = folder / str(value)
    return str(path) if path.is_file() else value


def _read_toml(path: Path) -> dict[str, Values]:
    try:
        return tomllib.loads(read_text(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Text needs quotes.") from None


def cells_of(grid: Grid) -> list[CellSettings]:
    """List every combination of the values."""
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def build(cell: CellSettings, dataset: Dataset | None = None) -> tuple[Problem, Simulation]:
    """Turn one cell's flat settings into a problem and its simulation."""
    return problem_from(cell, dataset), Simulation(**pick(cell, _SIMULATION))
