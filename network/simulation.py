"""How a problem is simulated, and the back end, precision and parallelism that follow."""

import logging
import math
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch

from network.models.initialisation import DTYPES, weights_shape
from network.steps import dense, devices, fused
from network.steps.devices import Advance, UnusableGpuError
from spectral import InputError, Problem, limits
from spectral.errors import require_choice, require_type
from spectral.kernels.activations import LeakyRelu

_USABLE_SHARE = 0.8
"""Runs in flight take at most this share of the free memory."""
_LARGEST_GROUP = 256
"""The most runs that a GPU advances together."""
_SAMPLE_BLOCK_BYTES = 2**22
"""Samples are drawn a megabyte at a time, and are copied a few times on their way to a GPU."""


@dataclass(frozen=True)
class Simulation:
    """Finite networks to train. The result does not depend on `threads` or `checkpoints`.

    `checkpoints` is a count or a list of steps. `dtype="auto"` is float32, unless updates would
    be too small for it. `device` is "cpu", "cuda", a card such as "cuda:1", or "auto": the
    current CUDA GPU if a trial step there matches the CPU's, and otherwise the CPU.
    """

    width: int = 1000
    runs: int = 20
    seed: int = 0
    test_points: int = 200
    checkpoints: Any = None
    dtype: str = "auto"
    device: str = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        ranges = {
            "width": (1, limits.WIDTH),
            "runs": (1, limits.RUNS),
            "seed": (0, limits.SEED),
            "test_points": (16, limits.POINTS),
        }
        for name, (low, high) in ranges.items():
            object.__setattr__(
                self, name, limits.require_integer(name, getattr(self, name), low, high)
            )
        if self.threads is not None:
            limits.require_integer("threads", self.threads, 1, 4096)
        require_choice("dtype", self.dtype, ("auto", *DTYPES))
        devices.require_device(self.device)


@dataclass(frozen=True)
class Plan:
    """`workers` threads each advance `group` runs at a time, on "cpu" or a numbered card."""

    advance: Advance
    dtype: str
    device: str
    group: int
    workers: int


def batch_size(problem: Problem) -> int:
    """Give the samples in one step."""
    return problem.batch_size or len(problem.domain.everything()[0])


def make_plan(problem: Problem, simulation: Simulation, *, extra_bytes: float = 0) -> Plan:
    """Choose how to run, with as many runs in flight as fit. Refuse a job where none does."""
    require_type("problem", problem, Problem)
    require_type("simulation", simulation, Simulation)
    if problem.kernel is not None:
        raise InputError("A network can be trained only on its own kernel. Leave kernel out.")
    needs = _needs(problem, simulation, extra_bytes)
    if simulation.device != "cpu":
        try:
            return _gpu_plan(problem, simulation, needs)
        except UnusableGpuError as error:
            if simulation.device != "auto":
                raise InputError(
                    f"Cannot train on {simulation.device}. {error} Use the device cpu instead."
                ) from None
            if torch.cuda.is_available():
                _say_once(f"Training on the CPU. {error}")
    fitting = _runs_that_fit(simulation, needs.network + needs.host, limits.available_memory())
    suited = fused.suits(problem.architecture, batch_size(problem))
    workers = min(fitting, simulation.threads or limits.usable_cores())
    return Plan(fused.advance if suited else dense.advance, needs.dtype, "cpu", 1, workers)


class _Needs(NamedTuple):
    """One run's precision, its bytes on the device that trains, and its bytes on the host."""

    dtype: str
    network: float
    host: float


def _needs(problem: Problem, simulation: Simulation, extra_bytes: float) -> _Needs:
    architecture, batch = problem.architecture, batch_size(problem)
    shape = weights_shape(architecture, problem.dim, simulation.width, problem.init, batch > 1)
    dtype = (
        simulation.dtype if simulation.dtype != "auto" else _safe_dtype(problem, math.prod(shape))
    )
    activations = shape[0] * shape[2] * (batch * (2 * architecture.depth + 6) + 1024)
    samples = 24 * problem.dim * (batch + simulation.test_points)
    network = np.dtype(dtype).itemsize * (math.prod(shape) + activations)
    return _Needs(dtype, network, samples + extra_bytes)


def _runs_that_fit(simulation: Simulation, needed: float, available: int) -> int:
    limits.require_memory(f"One run at width {simulation.width:,}", needed, available)
    return min(simulation.runs, max(1, int(_USABLE_SHARE * available / needed)))


def _gpu_plan(problem: Problem, simulation: Simulation, needs: _Needs) -> Plan:
    try:
        card = devices.chosen_card(simulation.device)
        advance = _gpu_step(problem)
        failure = devices.trial_failure(card, advance, needs.dtype)
        free = devices.free_memory(card)
    except (RuntimeError, ImportError) as error:
        raise UnusableGpuError(f"Starting the GPU failed with {devices.summary(error)}") from None
    if failure:
        raise UnusableGpuError(failure)
    # Samples and the probes' arrays pass through both memories.
    passing = needs.host + _SAMPLE_BLOCK_BYTES
    if needs.network + passing > free:
        raise UnusableGpuError(f"One run at width {simulation.width:,} does not fit on {card}.")
    group = min(
        _runs_that_fit(simulation, needs.network + passing, free),
        _runs_that_fit(simulation, passing, limits.available_memory()),
        _LARGEST_GROUP,
    )
    return Plan(advance, needs.dtype, card, group, 1)


def _gpu_step(problem: Problem) -> Advance:
    kinked = isinstance(problem.architecture.nonlinearity, LeakyRelu)
    if batch_size(problem) == 1 and kinked and find_spec("triton"):
        from network.steps import gpu

        return gpu.advance
    return dense.advance


@cache
def _say_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _safe_dtype(problem: Problem, parameters: int) -> str:
    """Use float64 where a typical update would vanish when added to a weight near 1."""
    last_rate = problem.step_sizes.rates(problem.steps - 1, problem.steps)[0]
    trace = problem.whole_kernel.trace
    update = last_rate * math.sqrt(problem.target.energy * trace / parameters)
    return "float32" if update > 1e-6 and 1e-20 < trace < 1e20 else "float64"
