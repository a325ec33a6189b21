"""The one-sample step on a GPU. Triton is optional, so its kernels are imported on first use."""

from importlib.util import find_spec

from network.models.activations import finite_form
from network.models.fully_connected import Network
from network.steps.base import Step
from spectral import Architecture
from spectral.arrays import Array
from spectral.dynamics.optimiser import Sgd


class TritonStep(Step[Network]):
    """Advances many runs at once, for relu and its relatives."""

    models = (Network,)
    optimisers = (Sgd,)
    devices = ("cuda",)

    @classmethod
    def suits(cls, architecture: Architecture, batch: int) -> bool:
        is_leaky = finite_form(architecture.nonlinearity).leak is not None
        return batch == 1 and is_leaky and find_spec("triton") is not None

    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        from network.steps import gpu_kernels

        gpu_kernels.advance(self.model, points, labels, rates)
