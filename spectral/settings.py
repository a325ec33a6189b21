"""Build a problem from flat settings, as the command line and a sweep's cells give them."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from spectral.data.dataset import Dataset
from spectral.data.files import Source, held_out_source, read_dataset
from spectral.domains.listed.files import load_spectrum
from spectral.kernels.architecture import Architecture
from spectral.problem import DEFAULT_DIM, Problem
from spectral.targets.named import as_target

ARCHITECTURE_KEYS = [field.name for field in fields(Architecture)]
PROBLEM_KEYS = [field.name for field in fields(Problem) if field.name != "architecture"]
_TEST_KEYS = ["test_data", "test_labels", "test_array"]
DATA_KEYS = ["data", "labels", "classes", "drop", "keep", "array", *_TEST_KEYS, "split"]
SPECTRUM_KEYS = ["trace", "trace_error", "complete", "energy"]


def pick(settings: Mapping[str, Any], keys: list[str]) -> dict[str, Any]:
    """Keep those of the keys that are set."""
    return {key: settings[key] for key in keys if key in settings}


def dataset_from(settings: Mapping[str, Any]) -> Dataset:
    """Load `data`, with lists such as `classes` written as "0,1". The caller shows the remarks."""
    path, labels = Path(str(settings["data"])), settings.get("labels")
    dataset = read_dataset(
        Source(path, labels, settings.get("array")),
        held_out_source(path, labels, *map(settings.get, _TEST_KEYS)),
        settings["classes"].split(",") if "classes" in settings else None,
        drop=_columns(settings.get("drop", "")),
        keep=_columns(settings.get("keep", "")),
    )
    if "split" in settings:
        return dataset.split(settings["split"], seed=settings.get("seed", 0))
    return dataset


def _columns(listing: str | int) -> list[str]:
    return [name for name in str(listing).split(",") if name.strip()]


def problem_from(settings: Mapping[str, Any], dataset: Dataset | None = None) -> Problem:
    """Build the problem. `seed` draws a random target, and `batch_size` may be "full".

    A caller that has already read the settings' data passes it as `dataset`.
    """
    own = pick(settings, PROBLEM_KEYS)
    if "spectrum" in settings:
        dim = settings.get("dim", DEFAULT_DIM if "target" in settings else None)
        own["kernel"] = load_spectrum(
            settings["spectrum"], dim=dim, **pick(settings, SPECTRUM_KEYS)
        )
    if "spectrum" in settings and "target" not in settings:
        own["target"] = own.pop("kernel")
    elif "data" in settings:
        own["target"] = dataset_from(settings) if dataset is None else dataset
    else:
        dim, seed = settings.get("dim", DEFAULT_DIM), settings.get("seed", 0)
        domain = settings.get("domain", "sphere")
        own["target"] = as_target(settings["target"], dim=dim, seed=seed, domain=domain)
    if own.get("batch_size") == "full":
        own["batch_size"] = None
    return Problem(architecture=Architecture(**pick(settings, ARCHITECTURE_KEYS)), **own)
