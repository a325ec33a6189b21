"""Choose the step, precision, device and parallelism with which a simulation runs."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from network.problem_model import Outline, outline
from network.sampling import batch_size
from network.simulation import Simulation
from network.steps import devices
from network.steps.autograd import AutogradStep
from network.steps.base import Job, Step
from network.steps.choice import choose_step
from network.steps.devices import UnusableGpuError
from network.steps.trial import trial_failure
from network.work import card_is_faster
from spectral import InputError, Problem, limits
from spectral.errors import require_type

_USABLE_SHARE = 0.8
"""Runs in flight take at most this share of the free memory."""
_LARGEST_GROUP = 256
"""The most runs that a GPU advances together."""
_SAMPLE_BLOCK_BYTES = 2**22
"""Samples are drawn a megabyte at a time, and are copied a few times on their way to a GPU."""
_BYTES_PER_COORDINATE = 24
"""A batch and the test points are held about three times, in float64."""
_SMALLEST_FLOAT32_UPDATE = 1e-6
_LARGEST_FLOAT32_TRACE = 1e20


@dataclass(frozen=True)
class Execution:
    """`workers` threads each advance `group` runs at a time, on "cpu" or a numbered card."""

    step: type[Step]
    dtype: str
    device: str
    group: int
    workers: int
    team: int = 1
    """The threads that each group may use, where groups are fewer than cores."""

    @property
    def runs_on_cores(self) -> int:
        """How many runs the CPU may work on at once, wherever they train."""
        return self.workers * min(self.group, self.team)


def choose_execution(
    problem: Problem, simulation: Simulation, *, extra_bytes: float = 0
) -> Execution:
    """Choose how to run, with as many runs in flight as fit. Refuse a job where none does.

    Args:
        problem: What is learned.
        simulation: The networks to train.
        extra_bytes: The memory that one run's probes need.

    Returns:
        The choice, which is for a GPU only if one has passed its trial.
    """
    require_type("problem", problem, Problem)
    require_type("simulation", simulation, Simulation)
    if problem.kernel is not None:
        raise InputError("A network can be trained only on its own kernel. Leave kernel out.")
    model = outline(problem, simulation)
    dtype = _safe_dtype(problem, model.weights) if simulation.dtype == "auto" else simulation.dtype
    host_bytes = _sample_bytes(problem, simulation) + extra_bytes
    run = _Run(problem, model, dtype, host_bytes)
    if simulation.device == "auto" and not card_is_faster(problem, simulation):
        return _on_cpu(run, simulation)
    on_gpu = devices.on_gpu_if_usable(simulation.device, lambda: _on_gpu(run, simulation), "train")
    return on_gpu or _on_cpu(run, simulation)


def settled_device(problem: Problem, simulation: Simulation) -> str:
    """Decide "auto" by this simulation, so that a caller can use one device for others too."""
    if simulation.device == "auto" and torch.cuda.is_available():
        return choose_execution(problem, simulation).device
    return simulation.device


def module_execution(
    problem: Problem, simulation: Simulation, dtype: str, device: str, run_bytes: float
) -> Execution:
    """Choose how many runs of a user's module are in flight, or refuse a job where none fits."""
    needed, available = run_bytes + _sample_bytes(problem, simulation), limits.available_memory()
    if device != "cpu":
        return Execution(AutogradStep, dtype, device, group=1, workers=1)
    fitting = _runs_that_fit(simulation, needed, available, "One run of this module")
    workers = min(fitting, simulation.threads or limits.usable_cores())
    return Execution(AutogradStep, dtype, device, group=1, workers=workers)


def _sample_bytes(problem: Problem, simulation: Simulation) -> int:
    return _BYTES_PER_COORDINATE * problem.dim * (batch_size(problem) + simulation.test_points)


@dataclass(frozen=True)
class _Run:
    """What one run needs, whichever device trains it."""

    problem: Problem
    model: Outline
    dtype: str
    host_bytes: float

    def step_on(self, device: str) -> type[Step]:
        problem = self.problem
        job = Job(
            model=self.model.kind,
            optimiser=type(problem.optimiser),
            device=device,
            architecture=problem.architecture,
            batch=batch_size(problem),
        )
        return choose_step(job)

    def model_bytes(self, step: type[Step]) -> int:
        arrays = step.weight_arrays + (1 if self.problem.optimiser.momentum else 0)
        floats = arrays * self.model.weights + self.model.activations
        return np.dtype(self.dtype).itemsize * floats


def _on_cpu(run: _Run, simulation: Simulation) -> Execution:
    step = run.step_on("cpu")
    needed = run.model_bytes(step) + run.host_bytes
    fitting = _runs_that_fit(simulation, needed, limits.available_memory())
    threads = simulation.threads or limits.usable_cores()
    workers = min(fitting, threads)
    return Execution(step, run.dtype, "cpu", group=1, workers=workers, team=threads // workers)


def _on_gpu(run: _Run, simulation: Simulation) -> Execution:
    step = run.step_on("cuda")
    card = devices.chosen_card(simulation.device)
    if failure := trial_failure(card, step, run.dtype):
        raise UnusableGpuError(failure)
    free = devices.free_memory(card)
    # Samples and the probes' arrays pass through both memories.
    on_host = run.host_bytes + _SAMPLE_BLOCK_BYTES
    on_card = run.model_bytes(step) + on_host
    if on_card > free:
        raise UnusableGpuError(f"One run at width {simulation.width:,} does not fit on {card}.")
    group = min(
        _runs_that_fit(simulation, on_card, free),
        _runs_that_fit(simulation, on_host, limits.available_memory()),
        _LARGEST_GROUP,
    )
    threads = simulation.threads or limits.usable_cores()
    return Execution(step, run.dtype, card, group=group, workers=1, team=threads)


def _runs_that_fit(simulation: Simulation, needed: float, available: int, job: str = "") -> int:
    limits.require_memory(job or f"One run at width {simulation.width:,}", needed, available)
    return min(simulation.runs, max(1, int(_USABLE_SHARE * available / needed)))


def _safe_dtype(problem: Problem, weights: int) -> str:
    """Use float64 where a typical update would vanish when added to a weight near 1."""
    [last_rate] = problem.step_sizes.rates(problem.steps - 1, problem.steps)
    trace = problem.whole_kernel.trace
    # The gradient's squared length is about the error's times the trace, spread over all weights.
    update = last_rate * math.sqrt(problem.target.energy * trace / weights)
    in_range = 1 / _LARGEST_FLOAT32_TRACE < trace < _LARGEST_FLOAT32_TRACE
    return "float32" if update > _SMALLEST_FLOAT32_UPDATE and in_range else "float64"
