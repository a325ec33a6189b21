"""The step as matrix products: for large batches, any activation and any device."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from network.models.blocks import block_count, in_blocks, shared_blocks
from network.models.fully_connected import ManyOutputs, Network
from network.steps.base import Step
from network.steps.cpu.team import Pace
from network.steps.gpu.replay import Replay
from network.steps.velocity import at_rest
from spectral.arrays import Array
from spectral.dynamics.optimiser import Momentum, Optimiser, Sgd
from spectral.runtime.cancellation import stop_if_cancelled


class DenseStep(Step[Network]):
    """Adds each update straight to a layer's weights or velocity, so no gradient matrix exists."""

    models = (Network, ManyOutputs)
    optimisers = (Sgd, Momentum)

    def __init__(self, model: Network, optimiser: Optimiser) -> None:
        super().__init__(model, optimiser)
        self._velocity = at_rest(model) if optimiser.momentum else None
        self._pace, self._replay = Pace(1), Replay()

    def share_among(self, threads: int) -> None:
        if not self.model.weights.is_cuda:
            self._pace = Pace(min(threads, block_count(self.model.width)))

    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        # Without momentum the step size goes into the gradient, which saves a pass over weights.
        factors = (np.ones_like(rates) if self._velocity else rates) / labels.shape[2]
        samples = points.swapaxes(0, 1), labels.swapaxes(0, 1), factors, rates
        tensors = [torch.as_tensor(own).to(self.model.weights) for own in samples]

        def on_threads(count: int) -> None:
            with shared_blocks(count):
                self._replay.run(self._take_steps, *tensors)

        self._pace.run(on_threads, len(rates))

    def close(self) -> None:
        self._replay.close()

    def _take_steps(self, points: Tensor, labels: Tensor, factors: Tensor, rates: Tensor) -> None:
        network, velocity = self.model, self._velocity
        for batch, targets, factor, rate in zip(points, labels, factors, rates, strict=True):
            passes = list(network.layers(batch))
            _, outputs = passes[-1]
            pulls = (targets - network.combine(outputs)) * factor
            for layer, inputs, gradients in network.backward(passes, pulls):
                stop_if_cancelled()
                if velocity is None:
                    _add_products(network.matrix(layer), inputs, gradients)
                else:
                    own = velocity.matrix(layer)
                    _add_products(own, inputs, gradients, keep=self.optimiser.momentum)
                    network.matrix(layer).addcmul_(own, rate)


def _add_products(matrices: Tensor, inputs: Tensor, gradients: Tensor, keep: float = 1) -> None:
    """Add inputsᵀ·gradients to `keep` times each copy's matrix."""
    if matrices.is_cuda:
        matrices.baddbmm_(inputs.mT, gradients, beta=keep)
        return
    # On the CPU, a stacked product would first copy a padded matrix.
    for matrix, own, gradient in zip(matrices, inputs, gradients, strict=True):
        in_blocks(partial(_add_to_rows, matrix, own.T, gradient, keep), len(matrix))


def _add_to_rows(matrix: Tensor, left: Tensor, right: Tensor, keep: float, rows: slice) -> None:
    matrix[rows].addmm_(left[rows], right, beta=keep)
