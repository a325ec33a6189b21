"""The step as matrix products: for large batches, any activation and any device."""

import torch
from torch import Tensor

from network.models.fully_connected import Network
from network.steps.base import Step
from spectral.arrays import Array
from spectral.dynamics.optimiser import Sgd
from spectral.runtime.cancellation import stop_if_cancelled


class DenseStep(Step[Network]):
    """Adds each layer's update straight to its weights, so no gradient matrix exists."""

    models = (Network,)
    optimisers = (Sgd,)

    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        network, batch = self.model, labels.shape[2]
        batches = torch.as_tensor(points).to(network.weights)
        targets = torch.as_tensor(labels).to(network.weights)
        for step, rate in enumerate(rates.tolist()):
            passes = list(network.layers(batches[:, step]))
            _, outputs = passes[-1]
            pulls = (targets[:, step] - network.combine(outputs)) * (rate / batch)
            for layer, inputs, gradients in network.backward(passes, pulls):
                stop_if_cancelled()
                _add_products(network.matrix(layer), inputs, gradients)


def _add_products(matrices: Tensor, inputs: Tensor, gradients: Tensor) -> None:
    """Add inputsᵀ·gradients to each copy's matrix."""
    if matrices.is_cuda:
        matrices.baddbmm_(inputs.mT, gradients)
        return
    # On the CPU, a stacked product would first copy a padded matrix.
    for matrix, own, gradient in zip(matrices, inputs, gradients, strict=True):
        matrix.addmm_(own.T, gradient)
