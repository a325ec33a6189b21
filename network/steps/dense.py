"""The step as matrix products: for large batches, any activation and any device."""

import torch

from network.models.fully_connected import Network
from spectral.arrays import Array
from spectral.runtime.cancellation import stop_if_cancelled


def advance(network: Network, points: Array, labels: Array, rates: Array) -> None:
    """Take one step for each rate, updating in place. Points are (runs, steps, batch, dim)."""
    batches, targets = (torch.as_tensor(a).to(network.weights) for a in (points, labels))
    for step, rate in enumerate(rates.tolist()):
        passes = list(network.layers(batches[:, step]))
        pulls = (targets[:, step] - network.combine(passes[-1][1])) * (rate / labels.shape[2])
        for layer, inputs, gradients in network.backward(passes, pulls):
            stop_if_cancelled()
            if inputs.is_cuda:
                network.matrix(layer).baddbmm_(inputs.mT, gradients)
                continue
            for matrix, own, gradient in zip(network.matrix(layer), inputs, gradients, strict=True):
                matrix.addmm_(own.T, gradient)
