"""The one-sample step on a GPU. Triton is optional, so its kernels are imported on first use."""

from functools import partial
from importlib.util import find_spec
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from network.models.fully_connected import Network
from network.steps.base import Step
from network.steps.gpu.replay import Replay, side_by_side
from network.steps.velocity import at_rest, lazy_gains, plain_gains
from spectral import Architecture
from spectral.arrays import Array
from spectral.dynamics.optimiser import Momentum, Optimiser, Sgd
lazy from network.steps.gpu.lane import Lane

_LANES = 4
"""The runs are split in so many lanes, so that each can use the memory in the others' pauses."""


class TritonStep(Step[Network]):
    """Advances many runs at once, on one sample each."""

    models = (Network,)
    optimisers = (Sgd, Momentum)
    devices = ("cuda",)

    def __init__(self, model: Network, optimiser: Optimiser) -> None:
        super().__init__(model, optimiser)
        # Without momentum the velocity is never touched, so any arrays of its type will do.
        self._velocity = at_rest(model) if optimiser.momentum else model
        edges = sorted({model.runs * lane // _LANES for lane in range(_LANES + 1)})
        self._runs = [slice(start, stop) for start, stop in pairwise(edges)]
        self._lanes = [
            Lane(model.some_runs(own), self._velocity.some_runs(own), optimiser.momentum)
            for own in self._runs
        ]
        self._replay = Replay()

    @classmethod
    def suits(cls, architecture: Architecture, batch: int) -> bool:
        return batch == 1 and find_spec("triton") is not None

    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        network, momentum, velocity = self.model, self.optimiser.momentum, self._velocity.weights
        gains = lazy_gains(rates, momentum) if momentum else plain_gains(rates)
        table = np.column_stack([gains.lag, gains.to_weights, gains.to_velocity, gains.rates])
        scaled = network.architecture.weight_std * points[:, :, 0].swapaxes(0, 1)
        firsts, targets, by_step = (
            network.weights.new_tensor(np.ascontiguousarray(own))
            for own in (scaled, labels[:, :, 0].T, table)
        )
        firsts = torch.nn.functional.pad(firsts, (0, 1), value=network.architecture.bias_std)

        def coast(step: int) -> None:
            if momentum:
                network.weights.add_(velocity, alpha=gains.push[step])
                velocity.mul_(gains.keep[step])

        pauses = np.flatnonzero((gains.push != 0) | (gains.keep != 1)).tolist()
        for start, stop in pairwise(sorted({0, *pauses, len(rates)})):
            coast(start)
            own = slice(start, stop)
            self._replay.run(self._take_steps, firsts[own], targets[own], by_step[own])
        coast(len(rates))

    def close(self) -> None:
        self._replay.close()

    def _take_steps(self, firsts: Tensor, labels: Tensor, gains: Tensor) -> None:
        jobs = [
            partial(lane.take_steps, firsts[:, own], labels[:, own], gains)
            for lane, own in zip(self._lanes, self._runs, strict=True)
        ]
        side_by_side(jobs, firsts.device)
