"""The largest inputs that are accepted, and the checks that enforce them."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real

lazy import psutil

from spectral.errors import InputError, unknown
from spectral.runtime import quotas

DIM = 100_000
DEGREE = 20_000
LISTED_EIGENVALUES = 10**6
DEPTH = 1_000
DIGITS = 1_000
RELU_POWER = 50
MATERN_SMOOTHNESS = 50
FORMULA_LENGTH = 100_000
FORMULA_NESTING = 100
EXPONENT = 10_000
NUMBER_BITS = 10_000
POLYNOMIAL_DEGREE = 100
POLYNOMIAL_TERMS = 500_000
SIGN_DEGREE = 20_000
STEPS = 10**8
WIDTH = 10**7
BATCH_SIZE = 10**6
RUNS = 100_000
POINTS = 10**6
OUTPUTS = 1_000
RIDGE_SIZES = 1_000
SAMPLES = 10**15
WHOLE_SPECTRUM_POINTS = 12_000
GRAM_TILE_BYTES = 10**10
CHECKPOINTS = 10_000
SWEEP_CELLS = 100_000
MODEL_DEGREE = 64
CIRCLES = 10**6
OPTIMISERS = 24
FIGURE_INCHES = 30
SEED = 2**63

_ceiling: ContextVar[float] = ContextVar("ceiling", default=math.inf)


def require_integer(name: str, value: object, low: int, high: int) -> int:
    """Return a whole number that lies in [low, high], or refuse it."""
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    if not low <= int(value) <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {int(value):,}.")
    return int(value)


def require_positive(name: str, value: object, *, or_zero: bool = False) -> float:
    """Return a positive number of ordinary size, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    number = float(value)
    if number == 0 and or_zero:
        return 0.0
    if number <= 0:
        raise InputError(f"{name} must be {'0 or more' if or_zero else 'above 0'}, not {number:g}.")
    if not 1e-100 <= number <= 1e100:
        raise InputError(f"{name} must be from 1e-100 to 1e100, not {number:g}.")
    return number


def require_dim(dim: object) -> int:
    """Return a valid ambient dimension."""
    return require_integer("dim", dim, 2, DIM)


def require_seed(seed: object) -> int:
    """Return a valid seed."""
    return require_integer("seed", seed, 0, SEED)


def require_device(device: object) -> None:
    """Refuse anything but "auto", "cpu", "cuda", or a numbered card such as "cuda:1"."""
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", device):
        raise unknown("device", device, ("auto", "cpu", "cuda", "cuda:0", "cuda:1"))


@contextmanager
def memory_ceiling(size: float) -> Iterator[None]:
    """Refuse, within this block, the jobs that would take the process past `size` bytes."""
    token = _ceiling.set(size)
    try:
        yield
    finally:
        _ceiling.reset(token)


def available_memory() -> int:
    """Count the bytes that this process can still take, under every limit that is set on it."""
    process = psutil.Process()
    held = process.memory_info()
    available = min(
        psutil.virtual_memory().available, _ceiling.get() - held.rss, *quotas.memory_left(held.rss)
    )
    if psutil.LINUX:
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            available = min(available, cap - held.vms)
    return max(0, int(available))


def require_memory(job: str, needed: float, available: int | None = None) -> None:
    """Refuse a job that needs more bytes than are free."""
    available = available_memory() if available is None else available
    if needed > available:
        raise InputError(
            f"{job} needs {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free."
        )


def usable_cores() -> int:
    """Count the cores that this process may keep busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *quotas.cores_allowed()])
