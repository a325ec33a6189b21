"""The step by automatic differentiation: for any model, any optimiser and any device."""

import torch

from network.models.base import Model
from network.steps.base import Step
from spectral.arrays import Array
from spectral.dynamics.optimiser import Optimiser, Weights
from spectral.runtime.cancellation import stop_if_cancelled


class AutogradStep(Step[Model]):
    """Takes the gradient from torch, and leaves the update to the optimiser."""

    # Beside the weights there are the gradient, and two arrays that an update passes through.
    weight_arrays = 4

    def __init__(self, model: Model, optimiser: Optimiser) -> None:
        super().__init__(model, optimiser)
        self._memories: list[dict[str, Weights]] = [{} for _ in model.trained_weights()]

    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        weights = self.model.trained_weights()
        for step, rate in enumerate(rates.tolist()):
            stop_if_cancelled()
            gradients = self._gradients(points[:, step], labels[:, step])
            for own, gradient, memory in zip(weights, gradients, self._memories, strict=True):
                self.optimiser.update(own, gradient, rate, memory)

    @torch.enable_grad()
    def _gradients(self, points: Array, labels: Array) -> tuple[torch.Tensor, ...]:
        leaves = [own.detach().requires_grad_() for own in self.model.trained_weights()]
        outputs = self.model.outputs_with(leaves, points)
        losses = (torch.as_tensor(labels).to(outputs) - outputs).square().mean(dim=1) / 2
        # Runs share no weights, so the gradient of the sum holds each run's own.
        return torch.autograd.grad(losses.sum(), leaves)
