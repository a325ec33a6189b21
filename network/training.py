"""The one training loop. It owns sampling, schedule, seeds and recording."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from network.models.initialisation import initialise
from network.probes.error import ErrorProbe, Probe
from network.sampling import Stream, sample_blocks, streams
from network.simulation import Plan, Simulation, batch_size, make_plan
from network.steps.devices import working_on
from spectral import DivergenceError, InputError, Problem
from spectral.arrays import Array
from spectral.dynamics.schedule import checkpoint_steps
from spectral.predictions.curve import require_stable
from spectral.runtime.cancellation import cancellable_pool, stop_if_cancelled
from spectral.runtime.progress import progress_bar

_SLICE_WORK = 4e9
"""Multiplications between two looks at the progress bar and at Ctrl-C."""


@dataclass(frozen=True)
class Runs:
    """What the probes recorded. Each array has shape (runs, checkpoints, ...)."""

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
) -> Runs:
    """Train independent networks by SGD, and record their error and any further probes."""
    simulation = simulation or Simulation()
    probes = [ErrorProbe(), *probes]
    plan = make_plan(
        problem, simulation, extra_bytes=sum(p.bytes(problem, simulation) for p in probes)
    )
    require_stable(problem)
    steps = checkpoint_steps(problem.steps, simulation.checkpoints)
    groups = [
        range(simulation.runs)[i : i + plan.group] for i in range(0, simulation.runs, plan.group)
    ]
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

    def work(group: range) -> list[dict[str, Array]]:
        report(0)
        # Another process can take a card's memory at any time, so a smaller group may still fit.
        with suppress(torch.OutOfMemoryError), working_on(plan.device):
            return _train_group(problem, simulation, plan, group, steps, probes, report)
        if len(group) == 1:
            raise InputError(
                f"One run at width {simulation.width:,} ran out of memory on {plan.device}. "
                "Lower the width, free the card, or use the device cpu."
            )
        return work(group[: len(group) // 2]) + work(group[len(group) // 2 :])

    with bar, single_threaded_workers(plan.workers) as pool:
        records = [record for group in pool.map(work, groups) for record in group]
    device = torch.device(plan.device).type
    return Runs(problem, simulation, plan.dtype, device, steps, _stack(records))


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


def _stack(records: Sequence[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.array([record[name] for record in records]) for name in records[0]}


def _train_group(
    problem: Problem,
    simulation: Simulation,
    plan: Plan,
    group: range,
    steps: Array,
    probes: Sequence[Probe],
    report: Callable[[int], None],
) -> list[dict[str, Array]]:
    network = initialise(
        problem.architecture,
        dim=problem.dim,
        width=simulation.width,
        init=problem.init,
        seed=streams(simulation.seed, group, Stream.WEIGHTS),
        dtype=plan.dtype,
        device=plan.device,
        batched=batch_size(problem) > 1,
    )
    meters = [
        [probe.attach(network.run(index), problem, simulation, rng) for probe in probes]
        for index, rng in enumerate(streams(simulation.seed, group, Stream.PROBES))
    ]
    histories: list[list[dict[str, Array]]] = [[] for _ in group]

    def record(step: int) -> None:
        for history, own in zip(histories, meters, strict=True):
            with np.errstate(all="ignore"):
                readings = own[0]()
            scale = history[0]["squared_error"] + problem.noise**2 if history else np.inf
            if not readings["squared_error"] < 1e8 * scale:
                raise DivergenceError(
                    f"Training diverged by step {step}, at width {simulation.width} with lr "
                    f"{problem.lr:g}. Lower lr, or raise the width."
                )
            history.append(
                readings | {name: value for meter in own[1:] for name, value in meter().items()}
            )

    record(0)
    recorded = set(steps.tolist())
    stride = max(1, int(_SLICE_WORK / (network.weights.numel() * batch_size(problem))))
    for start, points, labels in sample_blocks(
        problem, streams(simulation.seed, group, Stream.SAMPLES)
    ):
        stop = min(start + labels.shape[1], problem.steps)
        cuts = {
            *range(start, stop, stride),
            stop,
            *steps[(steps > start) & (steps < stop)].tolist(),
        }
        rates = problem.step_sizes.rates(start, stop)
        for low, high in pairwise(sorted(cuts)):
            own = slice(low - start, high - start)
            plan.advance(network, points[:, own], labels[:, own], rates[own])
            if high in recorded:
                record(high)
            report((high - low) * len(group))
    return [_stack(history) for history in histories]
