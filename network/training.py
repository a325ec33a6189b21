"""The one training loop. It owns sampling, schedule, seeds and recording."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from network.execution import Execution, choose_execution
from network.models.base import Model
from network.models.blocks import shared_blocks
from network.modules.makers import Maker
from network.modules.model import ModuleModel
from network.own.optimisers import OptimiserMaker, OptimiserStep
from network.own.setup import OwnTraining, read_own
from network.probes.base import Probe, Readings
from network.probes.degrees import with_degree_probe
from network.probes.history import History, stack
from network.problem_model import initial_model, outline
from network.sampling import Stream, batch_size, sample_blocks, streams
from network.simulation import Simulation
from network.stand_in import StandIn
from network.steps.base import Step
from network.steps.devices import working_on
from spectral import InputError, Problem, limits
from spectral.arrays import Array
from spectral.dynamics.schedule import checkpoint_steps
from spectral.predictions.stability import require_stable
from spectral.runtime.cancellation import cancellable_pool, stop_if_cancelled
from spectral.runtime.progress import obeys_progress, progress_bar

_SLICE_WORK, _SLICE_WORK_ON_A_CARD = 4e9, 1e11
"""Multiplications between two looks at the progress bar and at Ctrl-C."""


@dataclass(frozen=True)
class Runs:
    """What the probes recorded while the networks trained.

    Args:
        problem: What was learned.
        simulation: The networks that learned it.
        dtype: The precision that was used, "float32" or "float64".
        device: Where they trained, "cpu" or "cuda".
        steps: The checkpoints, from 0 to the last step.
        records: Each measurement by name, with shape (runs, checkpoints, ...). There are always
            `squared_error`, the mean over the test points; `learned`, the share learned of each
            of the target's main degrees; and `outputs`, at up to 256 of the test points. A test
            set adds `held_out_squared_error`, and classes add `accuracy` and `held_out_accuracy`.
        networks: Each run's trained network, if `keep_networks` was set: a torch module where
            the model was one, and otherwise a `Network`.
        own: The user's own module and optimiser, or None if the problem describes both.
    """

    problem: Problem
    simulation: Simulation
    dtype: str
    device: str
    steps: Array
    records: dict[str, Array]
    networks: Sequence[nn.Module | Model] = field(default=(), repr=False)
    own: OwnTraining | None = field(default=None, repr=False)


@obeys_progress
def train(
    problem: Problem,
    simulation: Simulation | None = None,
    *,
    model: Maker | nn.Module | None = None,
    optimiser: OptimiserMaker | None = None,
    probes: Sequence[Probe] = (),
    keep_networks: bool = False,
    progress: bool = True,
    stand_in: StandIn | None = None,
) -> Runs:
    """Train independent networks, and record their error and any further probes.

    Args:
        problem: What to learn, with which network and which steps.
        simulation: The width, the number of runs and so on. The default is 20 runs at width 1000.
        model: A function that makes a fresh torch module, in place of the problem's network.
            Given a module itself, every run trains a copy of it.
        optimiser: A class of `torch.optim`, or a function from the parameters to an optimiser,
            in place of SGD. It gets the problem's `lr` unless it sets its own.
        probes: What to record at each checkpoint beside the error. With a `model` or an
            `optimiser` there is always a `DegreeProbe`, where the domain has degrees.
        keep_networks: Whether to hand back the trained networks.
        progress: Whether to show a progress bar.
        stand_in: Trains narrow blocks in place of a wider network, as `forecast` does.

    Returns:
        The records of every run.

    >>> simulation = Simulation(width=64, runs=3, checkpoints=[50])
    >>> runs = train(Problem("x1", steps=100), simulation)
    >>> runs.steps.tolist(), runs.records["squared_error"].shape
    ([0, 50, 100], (3, 3))
    """
    simulation = simulation or Simulation()
    problem, own = read_own(problem, simulation, model, optimiser)
    if own and stand_in:
        raise InputError("Only the built-in network under SGD has a stand-in.")
    is_plain = model is None and optimiser is None
    probes = list(probes) if is_plain else with_degree_probe(probes, problem, simulation)
    probe_bytes = sum(probe.bytes(problem, simulation) for probe in probes)
    if stand_in:
        probe_bytes += stand_in.bytes(problem, simulation)
    if own:
        execution = own.execution(problem, simulation, probe_bytes)
    else:
        execution = choose_execution(problem, simulation, extra_bytes=probe_bytes)
        require_stable(problem)
    if keep_networks:
        _require_room_for_networks(problem, simulation, execution, own)
    steps = checkpoint_steps(problem.steps, simulation.checkpoints)
    every_run = stand_in.run_numbers(simulation.runs) if stand_in else range(simulation.runs)
    size = execution.group
    groups = [every_run[first : first + size] for first in range(0, simulation.runs, size)]
    bar = progress_bar(
        total=simulation.runs * problem.steps,
        desc=f"Training ({own.optimiser_name if own else problem.init})",
        unit="step",
        unit_scale=True,
        shown=progress,
    )

    def report(done: int) -> None:
        stop_if_cancelled()
        bar.update(done)

    networks: dict[int, nn.Module | Model] = {}

    def work(group: range) -> list[Readings]:
        report(0)
        # Another process can take a card's memory at any time, so a smaller group may still fit.
        with suppress(torch.OutOfMemoryError), working_on(execution.device), ExitStack() as ending:
            trained, readings = _train_group(
                problem, simulation, execution, group, steps, probes, report, stand_in, own, ending
            )
            if keep_networks:
                networks.update(zip(group, _networks_in(trained), strict=True))
            return readings
        if own and own.modules:
            raise InputError(f"One run of this module ran out of memory on {execution.device}.")
        if len(group) == 1:
            raise InputError(
                f"One run at width {simulation.width:,} ran out of memory on {execution.device}. "
                "Lower the width, free the card, or use the device cpu."
            )
        half = len(group) // 2
        return work(group[:half]) + work(group[half:])

    with bar, single_threaded_workers(execution.workers) as pool:
        records = [record for group in pool.map(work, groups) for record in group]
    device = torch.device(execution.device).type
    kept = tuple(networks[run] for run in sorted(networks))
    return Runs(problem, simulation, execution.dtype, device, steps, stack(records), kept, own)


def _require_room_for_networks(
    problem: Problem, simulation: Simulation, execution: Execution, own: OwnTraining | None
) -> None:
    if own and own.modules:
        size = own.modules.weight_bytes
    else:
        size = np.dtype(execution.dtype).itemsize * outline(problem, simulation).weights
    limits.require_memory(f"Keeping {simulation.runs:,} networks", simulation.runs * size)


def _networks_in(model: Model) -> Sequence[nn.Module | Model]:
    if isinstance(model, ModuleModel):
        return [model.module]
    return [model.run(index) for index in range(model.runs)]


@contextmanager
def single_threaded_workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """Keep each run's arithmetic on one thread, so that its rounding never depends on the cores."""
    threads = torch.get_num_threads()
    try:
        with (
            threadpool_limits(1),
            cancellable_pool(count, lambda: torch.set_num_threads(1)) as pool,
        ):
            yield pool
    finally:
        torch.set_num_threads(threads)


def _train_group(
    problem: Problem,
    simulation: Simulation,
    execution: Execution,
    group: range,
    checkpoints: Array,
    probes: Sequence[Probe],
    report: Callable[[int], None],
    stand_in: StandIn | None,
    own: OwnTraining | None,
    ending: ExitStack,
) -> tuple[Model, list[Readings]]:
    """Train the runs with these numbers together. Give them, and each one's readings."""
    variant = stand_in or own
    source = variant.initial_model if variant else initial_model
    draw = partial(source, problem, simulation, group, execution.dtype, execution.device)
    with shared_blocks(execution.team):
        model = draw()
    step: Step | OptimiserStep
    if own:
        step = OptimiserStep(model, own.optimiser, problem.lr)
    else:
        step = ending.enter_context(closing(execution.step(model, problem.optimiser)))
        step.share_among(execution.team)
    histories = [
        History(model.run(index), problem, simulation, probes, rng, error_probe=stand_in)
        for index, rng in enumerate(streams(simulation.seed, group, Stream.PROBES))
    ]
    for history in histories:
        history.record(0)
    relabel = stand_in.relabelling(problem, draw) if stand_in else None
    work_in_step = batch_size(problem) * sum(each.numel() for each in model.trained_weights())
    slice_work = _SLICE_WORK if execution.device == "cpu" else _SLICE_WORK_ON_A_CARD
    longest = max(1, int(slice_work / work_in_step))
    recorded = set(checkpoints.tolist())
    generators = streams(simulation.seed, group, Stream.SAMPLES)
    for start, points, labels in sample_blocks(problem, generators):
        stop = min(start + labels.shape[1], problem.steps)
        if relabel:
            labels = relabel(points[:, : stop - start], labels[:, : stop - start])
        rates = problem.step_sizes.rates(start, stop)
        for low, high in _slices(start, stop, longest, checkpoints):
            part = slice(low - start, high - start)
            step.advance(points[:, part], labels[:, part], rates[part])
            if high in recorded:
                for history in histories:
                    history.record(high)
            report((high - low) * len(group))
    return model, [history.stacked() for history in histories]


def _slices(start: int, stop: int, longest: int, checkpoints: Array) -> Iterator[tuple[int, int]]:
    """Cut a stretch of steps at every checkpoint, and into pieces no longer than `longest`."""
    inside = checkpoints[(checkpoints > start) & (checkpoints < stop)]
    return pairwise(sorted({*range(start, stop, longest), *inside.tolist(), stop}))
