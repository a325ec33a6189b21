"""How a problem is simulated, and the back end, precision and parallelism that follow."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

from network import dense, fused
from network.initialisation import DTYPES, weights_shape
from network.model import Network
from spectral import InputError, Problem, limits
from spectral.activations import LeakyRelu
from spectral.errors import require_choice, require_type
from spectral.sphere import Array

Advance = Callable[[Network, Array, Array, Array], None]


@dataclass(frozen=True)
class Simulation:
    """Finite networks to train. The result does not depend on `threads` or `checkpoints`.

    `checkpoints` is a count or a list of steps. `dtype="auto"` is float32, unless updates would
    be too small for it. `device="auto"` is a CUDA GPU where there is one.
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
        require_choice("device", self.device, ("auto", "cpu", "cuda"))


@dataclass(frozen=True)
class Plan:
    """`workers` threads each advance `group` runs at a time."""

    advance: Advance
    dtype: str
    device: str
    group: int
    workers: int


def batch_size(problem: Problem) -> int:
    """Give the samples in one step."""
    if problem.batch_size is None and not problem.on_data:
        raise InputError("Full-batch training needs a finite data set.")
    return problem.batch_size or len(problem.target.points)


def make_plan(problem: Problem, simulation: Simulation, *, extra_bytes: float = 0) -> Plan:
    """Choose how to run, with as many runs in flight as fit. Refuse a job where none does."""
    require_type("problem", problem, Problem)
    require_type("simulation", simulation, Simulation)
    if problem.kernel is not None:
        raise InputError("A network can be trained only on its own kernel. Leave kernel out.")
    architecture, batch = problem.architecture, batch_size(problem)
    shape = weights_shape(architecture, problem.dim, simulation.width, problem.init, batch > 1)
    dtype = (
        simulation.dtype if simulation.dtype != "auto" else _safe_dtype(problem, math.prod(shape))
    )
    activations = shape[0] * shape[2] * (batch * (2 * architecture.depth + 6) + 1024)
    needed = np.dtype(dtype).itemsize * (math.prod(shape) + activations) + extra_bytes
    needed += 24 * problem.dim * (batch + simulation.test_points)
    on_gpu = simulation.device != "cpu" and torch.cuda.is_available()
    if simulation.device == "cuda" and not on_gpu:
        raise InputError("The device cuda was asked for, but PyTorch finds no GPU.")
    available = torch.cuda.mem_get_info()[0] if on_gpu else limits.available_memory()
    limits.require_memory(f"One run at width {simulation.width:,}", needed, available)
    fitting = min(simulation.runs, max(1, int(0.8 * available / needed)))
    kinked = isinstance(architecture.nonlinearity, LeakyRelu)
    if on_gpu and batch == 1 and kinked and find_spec("triton"):
        from network import gpu

        return Plan(gpu.advance, dtype, "cuda", min(fitting, 256), 1)
    if on_gpu:
        return Plan(dense.advance, dtype, "cuda", min(fitting, 256), 1)
    advance = fused.advance if fused.suits(architecture, batch) else dense.advance
    return Plan(advance, dtype, "cpu", 1, min(fitting, simulation.threads or limits.usable_cores()))


def _safe_dtype(problem: Problem, parameters: int) -> str:
    """Use float64 where a typical update would vanish when added to a weight near 1."""
    last_rate = problem.step_sizes.rates(problem.steps - 1, problem.steps)[0]
    trace = problem.whole_kernel.trace
    update = last_rate * math.sqrt(problem.target.energy * trace / parameters)
    return "float32" if update > 1e-6 and 1e-20 < trace < 1e20 else "float64"
