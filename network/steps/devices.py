"""Find the GPU to train on, and try it before trusting it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch

from network.models.fully_connected import Network
from network.models.initialisation import initialise
from network.steps import dense
from spectral import Architecture, InputError, sample_sphere
from spectral.arrays import Array
from spectral.errors import unknown

Advance = Callable[[Network, Array, Array, Array], None]

_TRIAL = Architecture(2, "relu", weight_std=1.3, bias_std=0.4, train_readout=True)
_TRIAL_WIDTH = 270
"""Wider than every tile of the Triton kernels, and a multiple of none."""
_TOLERANCES = {"float32": 1e-3, "float64": 1e-9}
"""How far the card's update may lie from the CPU's, as a share of the largest update."""


class UnusableGpuError(InputError):
    """The GPU is missing, fails, or has no room for one run."""


def require_device(device: object) -> None:
    """Refuse anything but "auto", "cpu", "cuda", or a numbered card such as "cuda:1"."""
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", device):
        raise unknown("device", device, ("auto", "cpu", "cuda", "cuda:0", "cuda:1"))


def chosen_card(device: str) -> str:
    """Name the card by its number, because each new thread would start on card 0."""
    if not torch.cuda.is_available():
        raise UnusableGpuError("PyTorch finds no GPU.")
    number = int(device.partition(":")[2] or torch.cuda.current_device())
    if number >= (count := torch.cuda.device_count()):
        raise UnusableGpuError(f"PyTorch finds {count} GPUs, numbered from 0.")
    return f"cuda:{number}"


def free_memory(card: str) -> int:
    """Count the card's free bytes, with those that torch keeps from earlier jobs for reuse."""
    cached = torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
    return torch.cuda.mem_get_info(card)[0] + cached


@contextmanager
def working_on(device: str) -> Iterator[None]:
    """Make a card this thread's own, since Triton launches its kernels on the current one."""
    if device == "cpu":
        yield
        return
    with torch.cuda.device(device):
        yield


@cache
def trial_failure(card: str, advance: Advance, dtype: str) -> str | None:
    """Take two tiny steps on the card and on the CPU, and say what went wrong, if anything."""
    expected = _trial_update("cpu", dense.advance, dtype)
    try:
        with working_on(card):
            found = _trial_update(card, advance, dtype)
    except torch.OutOfMemoryError:
        raise  # This may pass, so it must not be remembered.
    except Exception as error:  # Drivers, compilers and Triton raise errors of every class.
        return f"A trial step on {card} failed with {summary(error)}"
    if not np.abs(found - expected).max() <= _TOLERANCES[dtype] * np.abs(expected).max():
        return f"A trial step on {card} gave other numbers than the CPU."
    return None


def summary(error: BaseException) -> str:
    """Give an error's class and first line, as the end of a sentence."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line.rstrip('.')}."


def _trial_update(device: str, advance: Advance, dtype: str) -> Array:
    rng, runs, steps, dim = np.random.default_rng(0), 2, 2, 3
    network = initialise(
        _TRIAL,
        dim=dim,
        width=_TRIAL_WIDTH,
        init="mirrored",
        seed=rng.spawn(runs),
        dtype=dtype,
        device=device,
    )

    points = sample_sphere(runs * steps, dim=dim, rng=rng).reshape(runs, steps, 1, dim)

    def state() -> Array:
        # Outputs come from other kernels than the step's, and checkpoints depend on them.
        parts = network.weights, network.readout, network(points.reshape(-1, dim))
        return torch.cat([part.ravel() for part in parts]).cpu().numpy()

    before = state()
    advance(network, points, rng.standard_normal((runs, steps, 1)), np.full(steps, 0.2))
    return state() - before
