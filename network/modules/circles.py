"""Read a network's tangent kernel and its outputs along great circles."""

from typing import Protocol

import numpy as np
import torch
from torch import nn

from network.models.base import Model
from network.modules.function import ModuleFunction
from network.modules.makers import module_name
from network.modules.model import ModuleModel
from network.modules.tangent import Tangent, require_no_output
from spectral import InputError, sample_sphere
from spectral.arrays import Array
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.targets.great_circles import circle_points, kernel_power_spectra

_MOST_POINTS_AT_ONCE = 1024
_EXAMPLES = 8


class Reader(Protocol):
    """One network on the sphere.

    Attributes:
        name: How tables call it.
        rounding: The share of the kernel's trace that rounding may put at each frequency.
    """

    name: str
    rounding: float

    def kernels(self, circles: Array) -> Array:
        """Give the whole kernel within each set of points, of shape (sets, n, dim)."""

    def outputs(self, points: Array) -> Array:
        """Give the outputs at points in rows, as float64."""


def reader(network: Model | nn.Module, dim: int, output: int | None = None) -> Reader:
    """Check that a network takes points of this dim, and give what reads it."""
    if isinstance(network, ModuleModel):
        network = network.module
    if isinstance(network, Model):
        return _BuiltInReader(network, dim, output)
    return _ModuleReader(network, dim, output)


def kernel_powers(network: Reader, planes: Array, size: int) -> Array:
    """Give the kernel's power by frequency, on a grid of `size` points round each circle."""
    at_once, powers = max(1, _MOST_POINTS_AT_ONCE // size), []
    for start in range(0, len(planes), at_once):
        stop_if_cancelled()
        circles = circle_points(planes[start : start + at_once], size)
        powers.append(kernel_power_spectra(network.kernels(circles)))
    return np.concatenate(powers)


def example_points(dim: int) -> Array:
    """Give a few fixed points of the sphere, on which to try a network."""
    return sample_sphere(_EXAMPLES, dim=dim, rng=np.random.default_rng(0))


class _ModuleReader:
    def __init__(self, module: nn.Module, dim: int, output: int | None) -> None:
        self._function = ModuleFunction(module, output)
        self._tangent = Tangent(self._function, self._function.as_inputs(example_points(dim)))
        self.name = module_name(module)
        # Gradients are multiplied in float64, so their own rounding enters only squared.
        self.rounding = torch.finfo(self._function.dtype).eps ** 2 + torch.finfo(torch.float64).eps

    def kernels(self, circles: Array) -> Array:
        at_once = max(1, self._tangent.points_in_pass // circles.shape[1])
        lots = self._function.as_inputs(circles).split(at_once)
        found = [self._tangent.kernels(lot, torch.float64).sum(dim=0) for lot in lots]
        return torch.cat(found).cpu().numpy()

    def outputs(self, points: Array) -> Array:
        return self._function.on_array(points)


class _BuiltInReader:
    name = "the built-in network"

    def __init__(self, model: Model, dim: int, output: int | None) -> None:
        require_no_output(output)
        if model.runs != 1:
            raise InputError(f"Give one run of the network, not {model.runs}: use its run(0).")
        if (own := getattr(model, "dim", dim)) != dim:
            raise InputError(f"The network is for dim {own}, not {dim}.")
        self._model = model
        self.rounding = torch.finfo(model.trained_weights()[0].dtype).eps

    def kernels(self, circles: Array) -> Array:
        return np.array([self._model.tangent_kernel(own).sum(0, dtype=float) for own in circles])

    def outputs(self, points: Array) -> Array:
        return self._model(points).double().cpu().numpy()
