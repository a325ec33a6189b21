"""The one-sample step on a GPU. Triton is optional, so its kernels are imported on first use."""

from importlib.util import find_spec

from network.models.activations import finite_form
from network.models.fully_connected import Network
from network.steps.base import Step
from network.steps.velocity import at_rest, lazy_gains, plain_gains
from spectral import Architecture
from spectral.arrays import Array
from spectral.dynamics.optimiser import Momentum, Optimiser, Sgd


class TritonStep(Step[Network]):
    """Advances many runs at once, for relu and its relatives."""

    models = (Network,)
    optimisers = (Sgd, Momentum)
    devices = ("cuda",)

    def __init__(self, model: Network, optimiser: Optimiser) -> None:
        super().__init__(model, optimiser)
        # Without momentum the velocity is never touched, so any arrays of its type will do.
        self._velocity = at_rest(model) if optimiser.momentum else model

    @classmethod
    def suits(cls, architecture: Architecture, batch: int) -> bool:
        is_leaky = finite_form(architecture.nonlinearity).leak is not None
        return batch == 1 and is_leaky and find_spec("triton") is not None

    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        from network.steps import gpu_kernels

        momentum = self.optimiser.momentum
        gains = lazy_gains(rates, momentum) if momentum else plain_gains(rates)
        gpu_kernels.advance(self.model, self._velocity, points, labels, gains)
