"""An architecture's activation and its slope, on torch tensors."""

from typing import Any

import torch
from torch import Tensor

from spectral import Architecture
from spectral.kernels.activations import LeakyRelu, Smooth
from spectral.numerics.arithmetic import Arithmetic

_NAMED = {"erf": torch.erf, "gelu": torch.nn.functional.gelu, "sin": torch.sin}


class _Tensors(Arithmetic):
    def call(self, name: str, x: Any) -> Any:
        tensor = x if isinstance(x, Tensor) else torch.tensor(x, dtype=torch.float64)
        return getattr(torch, name)(tensor)


def activate(architecture: Architecture, before: Tensor) -> Tensor:
    """Return σ(h) as a new tensor."""
    activation = architecture.nonlinearity
    if isinstance(activation, LeakyRelu):
        return torch.nn.functional.leaky_relu(before, float(activation.leak))
    if isinstance(activation, Smooth):
        return torch.clone(activation.formula.evaluate({"x": before}, _Tensors()))
    return _NAMED[activation.name](before)  # type: ignore[operator]


def slope(architecture: Architecture, before: Tensor) -> Tensor:
    """Return σ'(h) as a new tensor."""
    activation = architecture.nonlinearity
    if isinstance(activation, LeakyRelu):
        leak = float(activation.leak)
        return before.sign().clamp_(min=0).mul_(1 - leak).add_(leak)
    with torch.enable_grad():
        leaf = before.detach().requires_grad_()
        return torch.autograd.grad(activate(architecture, leaf).sum(), leaf)[0].clone()
