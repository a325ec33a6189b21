"""The CPU step, compiled by Numba. It skips inactive units, and no gradient matrix exists."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

import numpy as np

from network.models.blocks import block_count
from network.models.fully_connected import Network
from network.models.layout import padded_width
from network.steps.base import Step
from network.steps.cpu.architecture import KINDS, LEAKY, shape_of
from network.steps.cpu.passes import find_outputs, take_steps
from network.steps.cpu.team import Member, Pace, alone, run_together
from network.steps.cpu.workspace import Scratch, scratch_for, state_of
from network.steps.velocity import at_rest, eager_gains, lazy_gains, plain_gains
from spectral import Architecture
from spectral.arrays import Array
from spectral.dynamics.optimiser import Momentum, Optimiser, Sgd
from spectral.runtime.cancellation import stop_if_cancelled

_LARGEST_SMOOTH_BATCH = 16
"""A smooth activation has no inactive units to skip, so above this torch's products are faster."""
_CHUNK = 25
"""Test points are evaluated this many at a time."""


class FusedStep(Step[Network]):
    """Advances one run after another, each in one compiled loop over the steps."""

    models = (Network,)
    optimisers = (Sgd, Momentum)
    devices = ("cpu",)

    def __init__(self, model: Network, optimiser: Optimiser) -> None:
        super().__init__(model, optimiser)
        # Without momentum the velocity is never touched, so any arrays of its type will do.
        self._velocity = at_rest(model) if optimiser.momentum else model
        self._pace = Pace(1)

    def share_among(self, threads: int) -> None:
        self._pace = Pace(min(threads, block_count(self.model.width)))

    @classmethod
    def suits(cls, architecture: Architecture, batch: int) -> bool:
        name = architecture.nonlinearity.name
        if name == KINDS[LEAKY]:
            return True
        return name in KINDS and batch <= _LARGEST_SMOOTH_BATCH

    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        network, batch = self.model, points.shape[2]
        # The compiled loops check no bounds, so shorter rows would be overrun.
        if network.weights.shape[2] < padded_width(network.width, batch):
            raise ValueError(f"These weights are not laid out for batches of {batch}.")
        shape, scratch = shape_of(network), scratch_for(network, batch)
        gains = plain_gains(rates)
        if momentum := self.optimiser.momentum:
            gains = (lazy_gains if batch == 1 else eager_gains)(rates, momentum)
        for index in range(network.runs):
            state = state_of(network.run(index), self._velocity.run(index))
            job = partial(
                take_steps, state, _plain(points[index]), _plain(labels[index]), gains, shape
            )
            self._pace.run(partial(_as_team, job, scratch), len(rates))


def _as_team(job: Callable[[Scratch, Member], None], scratch: Scratch, size: int) -> None:
    """Run the job on `size` threads. They share the layers' arrays, and not their lists."""
    if size == 1:
        job(scratch, alone())
        return
    scratches = [
        scratch._replace(residuals=scratch.residuals.copy(), choices=deepcopy(scratch.choices))
        for _ in range(size)
    ]
    run_together(lambda member: job(scratches[member.number], member), size)


def evaluate(network: Network, points: Array) -> Array:
    """Give one run's outputs. A panel may read past a row's end, into columns that are ignored."""
    shape, scratch = shape_of(network), scratch_for(network, _CHUNK)
    padded = _plain(np.pad(points, ((0, -len(points) % _CHUNK), (0, 0))))
    outputs = np.empty((len(padded) // _CHUNK, _CHUNK))
    state = state_of(network, network)
    for chunk, out in zip(np.split(padded, len(outputs)), outputs, strict=True):
        stop_if_cancelled()
        find_outputs(state, 0.0, chunk, out, shape, scratch, alone())
    return outputs.ravel()[: len(points)]


def _plain(array: Array) -> Array:
    """Give every argument one layout and one set of flags, so that one version is compiled."""
    return np.require(array, float, ["C", "W"])
