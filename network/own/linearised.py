"""A module whose tangent kernel never moves."""

import torch
from torch import Tensor, nn

from network.modules.function import ModuleFunction, in_precision

_SHRINKAGE = 1e-6
"""Small enough to leave the kernel as it is, and large enough to keep 10 digits of float64."""


class Linearised(nn.Module):
    """f(θ_0) + ⟨∇f(θ_0), δ⟩, with δ as its parameters, by a finite difference.

    It starts as the module does, so it shows what the starting kernel alone would do.
    """

    def __init__(self, module: nn.Module) -> None:
        """The module is taken over, and put in float64. `to` cannot move it afterwards."""
        super().__init__()
        self._function = ModuleFunction(in_precision(module, torch.float64))
        self.changes = nn.ParameterList(map(torch.zeros_like, self._function.weights.values()))

    def forward(self, points: Tensor) -> Tensor:
        weights = zip(self._function.weights.items(), self.changes, strict=True)
        moved = {name: weight.add(change, alpha=_SHRINKAGE) for (name, weight), change in weights}
        start = self._function.rows(points)
        return start + (self._function.rows(points, moved) - start) / _SHRINKAGE
