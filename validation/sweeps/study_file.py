"""A sweep's settings: read from TOML, checked, and spread into cells."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from network import Simulation
from spectral import Dataset, InputError, Problem, limits
from spectral.data.text_files import read_text
from spectral.errors import require_choice
from spectral.settings import ARCHITECTURE_KEYS, DATA_KEYS, PROBLEM_KEYS, pick, problem_from

_SIMULATION = [field.name for field in fields(Simulation) if field.name != "threads"]
# A network trains on its own kernel, so a study cannot set another.
_KEYS = [
    key for key in (*PROBLEM_KEYS, *ARCHITECTURE_KEYS, *_SIMULATION, *DATA_KEYS) if key != "kernel"
]


def read_study(source: str | Path | Mapping[str, Any]) -> dict[str, list[Any]]:
    """Give each setting's list of values. Paths in a file are relative to that file."""
    settings = dict(source) if isinstance(source, Mapping) else _read_toml(Path(source))
    study = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            raise InputError(f"A study is one flat list of settings. Remove the heading [{key}].")
        require_choice("setting", key, _KEYS)
        listed = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
        values = [
            v.item() if isinstance(v, np.generic) else str(v) if isinstance(v, Path) else v
            for v in listed
        ]
        if not values or not all(isinstance(v, str | int | float) for v in values):
            raise InputError(f"{key} must be a number, text, true or false, or a list of those.")
        study[key] = list(dict.fromkeys(values))
    if ("target" in study) == ("data" in study):
        raise InputError("A study needs either target or data.")
    if "data" not in study and study.keys() & DATA_KEYS:
        raise InputError("labels, classes, drop, keep and array go with data.")
    if any(not isinstance(classes, str) for classes in study.get("classes", [])):
        raise InputError('A list is an axis of the grid, so write classes as text: "0,1".')
    for key in ("drop", "keep"):
        if len(study.get(key, [])) > 1:
            raise InputError(f'A list is an axis of the grid, so write {key} as text: "id,name".')
    if len(study.get("checkpoints", [])) > 1:
        raise InputError("In a study, checkpoints is one count, since a list would be an axis.")
    if math.prod(map(len, study.values())) > limits.SWEEP_CELLS:
        raise InputError(f"The grid has more than {limits.SWEEP_CELLS:,} cells.")
    if not isinstance(source, Mapping):
        for key in study.keys() & {"data", "labels"}:
            beside = [Path(source).parent / str(value) for value in study[key]]
            study[key] = [
                str(path) if path.is_file() else v
                for path, v in zip(beside, study[key], strict=True)
            ]
    return study


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Text needs quotes.") from None


def cells_of(study: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """List every combination of the values."""
    return [dict(zip(study, values, strict=True)) for values in product(*study.values())]


def build(cell: Mapping[str, Any], dataset: Dataset | None = None) -> tuple[Problem, Simulation]:
    """Turn one cell's flat settings into a problem and its simulation."""
    return problem_from(cell, dataset), Simulation(**pick(cell, _SIMULATION))
