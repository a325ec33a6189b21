"""The one training loop. It owns sampling, schedule, seeds and recording."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from threadpoolctl import threadpool_limits

from network.execution import Execution, choose_execution
from network.probes.base import Probe, Readings
from network.probes.history import History, stack
from network.problem_model import initial_model
from network.sampling import Stream, batch_size, sample_blocks, streams
from network.simulation import Simulation
from network.stand_in import StandIn
from network.steps.devices import working_on
from spectral import InputError, Problem
from spectral.arrays import Array
from spectral.dynamics.schedule import checkpoint_steps
from spectral.predictions.curve import require_stable
from spectral.runtime.cancellation import cancellable_pool, stop_if_cancelled
from spectral.runtime.progress import progress_bar

_SLICE_WORK = 4e9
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
            of the target's main degrees; and `outputs`, at up to 256 of the test points.
    """

    problem: Problem
    simulation: Simulation
    dtype: str
    device: str
    steps: Array
    records: dict[str, Array]


def train(
    problem: Problem,
    simulation: Simulation | None = None,
    *,
    probes: Sequence[Probe] = (),
    progress: bool = True,
    stand_in: StandIn | None = None,
) -> Runs:
    """Train independent networks by SGD, and record their error and any further probes.

    Args:
        problem: What to learn, with which network and which steps.
        simulation: The width, the number of runs and so on. The default is 20 runs at width 1000.
        probes: What to record at each checkpoint beside the error.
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
    probes = list(probes)
    probe_bytes = sum(probe.bytes(problem, simulation) for probe in probes)
    if stand_in:
        probe_bytes += stand_in.bytes(problem, simulation)
    execution = choose_execution(problem, simulation, extra_bytes=probe_bytes)
    require_stable(problem)
    steps = checkpoint_steps(problem.steps, simulation.checkpoints)
    every_run = stand_in.run_numbers(simulation.runs) if stand_in else range(simulation.runs)
    size = execution.group
    groups = [every_run[first : first + size] for first in range(0, simulation.runs, size)]
    bar = progress_bar(
        total=simulation.runs * problem.steps,
        desc=f"Training ({problem.init})",
        unit="step",
        unit_scale=True,
        shown=progress,
    )

    def report(done: int) -> None:
        stop_if_cancelled()
        bar.update(done)

    def work(group: range) -> list[Readings]:
        report(0)
        # Another process can take a card's memory at any time, so a smaller group may still fit.
        with suppress(torch.OutOfMemoryError), working_on(execution.device):
            return _train_group(
                problem, simulation, execution, group, steps, probes, report, stand_in
            )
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
    return Runs(problem, simulation, execution.dtype, device, steps, stack(records))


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
) -> list[Readings]:
    """Train the runs with these numbers together, and give each one's readings."""
    source = stand_in.initial_model if stand_in else initial_model
    draw = partial(source, problem, simulation, group, execution.dtype, execution.device)
    model = draw()
    step = execution.step(model, problem.optimiser)
    histories = [
        History(model.run(index), problem, simulation, probes, rng, error_probe=stand_in)
        for index, rng in enumerate(streams(simulation.seed, group, Stream.PROBES))
    ]
    for history in histories:
        history.record(0)
    relabel = stand_in.relabelling(problem, draw) if stand_in else None
    work_in_step = batch_size(problem) * sum(own.numel() for own in model.trained_weights())
    longest = max(1, int(_SLICE_WORK / work_in_step))
    recorded = set(checkpoints.tolist())
    generators = streams(simulation.seed, group, Stream.SAMPLES)
    for start, points, labels in sample_blocks(problem, generators):
        stop = min(start + labels.shape[1], problem.steps)
        if relabel:
            labels = relabel(points[:, : stop - start], labels[:, : stop - start])
        rates = problem.step_sizes.rates(start, stop)
        for low, high in _slices(start, stop, longest, checkpoints):
            own = slice(low - start, high - start)
            step.advance(points[:, own], labels[:, own], rates[own])
            if high in recorded:
                for history in histories:
                    history.record(high)
            report((high - low) * len(group))
    return [history.stacked() for history in histories]


def _slices(start: int, stop: int, longest: int, checkpoints: Array) -> Iterator[tuple[int, int]]:
    """Cut a stretch of steps at every checkpoint, and into pieces no longer than `longest`."""
    inside = checkpoints[(checkpoints > start) & (checkpoints < stop)]
    return pairwise(sorted({*range(start, stop, longest), *inside.tolist(), stop}))
