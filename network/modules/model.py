"""One run of a user's module, as the training loop and the probes see it."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from network.models.base import Model, Points
from network.modules.function import ModuleFunction, as_rows
from network.modules.tangent import empirical_ntk
from spectral.arrays import Array


class ModuleModel(Model):
    """Wraps a module that training may change. With several outputs, its kernel is their mean.

    Attributes:
        module: The torch module itself.
    """

    runs = 1

    def __init__(self, module: nn.Module) -> None:
        self.module, self._function = module, ModuleFunction(module)

    def run(self, index: int) -> Self:
        return self

    def trained_weights(self) -> list[Tensor]:
        return list(self._function.weights.values())

    def outputs_with(self, weights: Sequence[Tensor], points: Points) -> Tensor:
        named = dict(zip(self._function.weights, weights, strict=True))
        return self._function.rows(self._function.as_inputs(points)[0], named).squeeze(1)[None]

    def for_optimiser(self) -> tuple[list[Tensor], Callable[[Array], Tensor]]:
        function = self._function

        def outputs(points: Array) -> Tensor:
            rows = torch.tensor(points[0], dtype=function.dtype, device=function.device)
            return as_rows(self.module(rows), len(rows)).squeeze(1)[None]

        return [self.module.get_parameter(name) for name in function.weights], outputs

    def __call__(self, points: Points) -> Tensor:
        return self._function.many_rows(points).squeeze(1)

    def tangent_kernel(self, points: Points) -> Array:
        count = self._function.many_rows(points).shape[1]
        kernel = partial(empirical_ntk, self.module, points, progress=False)
        return reduce(np.add, (kernel(output=output) for output in range(count))) / count
