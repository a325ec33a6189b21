"""The step as matrix products: for large batches, any activation and any device."""

from functools import partial

import torch
from torch import Tensor

from network.models.blocks import block_count, in_blocks, shared_blocks
from network.models.fully_connected import ManyOutputs, Network
from network.steps.base import Step
from network.steps.cpu.team import Pace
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
        self._pace = Pace(1)

    def share_among(self, threads: int) -> None:
        self._pace = Pace(min(threads, block_count(self.model.width)))

    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        def on_threads(count: int) -> None:
            with shared_blocks(count):
                self._advance(points, labels, rates)

        self._pace.run(on_threads, len(rates))

    def _advance(self, points: Array, labels: Array, rates: Array) -> None:
        network, velocity, batch = self.model, self._velocity, labels.shape[2]
        batches = torch.as_tensor(points).to(network.weights)
        targets = torch.as_tensor(labels).to(network.weights)
        for step, rate in enumerate(rates.tolist()):
            passes = list(network.layers(batches[:, step]))
            _, outputs = passes[-1]
            pulls = (targets[:, step] - network.combine(outputs)) * (
                (1 if velocity else rate) / batch
            )
            for layer, inputs, gradients in network.backward(passes, pulls):
                stop_if_cancelled()
                if velocity is None:
                    _add_products(network.matrix(layer), inputs, gradients)
                else:
                    own = velocity.matrix(layer)
                    _add_products(own, inputs, gradients, keep=self.optimiser.momentum)
                    network.matrix(layer).add_(own, alpha=rate)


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
