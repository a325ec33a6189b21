"""The finite network, as torch tensors, with its forward and backward passes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from network.models.activations import activate, slope
from spectral import Architecture
from spectral.numerics.sphere import onto_sphere

_UNIT_ROUNDING = 32
"""A length within this many units of rounding from 1 counts as 1."""


@dataclass(frozen=True)
class Network:
    """The weights of one or more runs. A run is one copy, or two whose outputs are subtracted.

    `weights` has shape (runs·copies, rows, padded width) and stacks the layers' matrices. Row j
    of a layer holds input j's outgoing weights, and its last row is the bias, whose input is
    bias_std. `readout` holds a, then b_out.
    """

    architecture: Architecture
    dim: int
    width: int
    copies: int
    weights: Tensor
    readout: Tensor

    @property
    def runs(self) -> int:
        """The number of independent runs held."""
        return len(self.weights) // self.copies

    @property
    def hidden_scale(self) -> float:
        """The factor s_w/√m on each hidden unit's output."""
        return self.architecture.weight_std / math.sqrt(self.width)

    def run(self, index: int) -> Network:
        """View one run."""
        own = slice(index * self.copies, (index + 1) * self.copies)
        return replace(self, weights=self.weights[own], readout=self.readout[own])

    def rows(self, layer: int) -> slice:
        """Give the rows of `weights` that belong to a layer, counted from 1."""
        stop = self.dim + 1 + (layer - 1) * (self.width + 1)
        return slice(0 if layer == 1 else stop - self.width - 1, stop)

    def matrix(self, layer: int) -> Tensor:
        """View a layer as (copies, inputs + 1, outputs). Layer depth + 1 is the readout."""
        if layer > self.architecture.depth:
            return self.readout[:, :, None]
        return self.weights[:, self.rows(layer), : self.width]

    def signs(self) -> Tensor:
        """Give each copy's coefficient in its run's output."""
        index = torch.arange(len(self.weights), device=self.weights.device) % self.copies
        return (1 - 2 * index).to(self.weights.dtype)[:, None, None] / math.sqrt(self.copies)

    def layers(self, points: Any) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each layer's input and pre-activation, the readout last.

        Points are unit vectors of shape (n, dim), or (runs, n, dim) to give each run its own.
        """
        architecture = self.architecture
        points = torch.as_tensor(points).to(self.weights).expand(self.runs, -1, -1)
        scaled = architecture.weight_std * points.repeat_interleave(self.copies, dim=0)
        for layer in range(1, architecture.depth + 2):
            inputs = pad(scaled, (0, 1), value=architecture.bias_std)
            before = multiply(inputs, self.matrix(layer))
            yield inputs, before
            if layer <= architecture.depth:
                scaled = activate(architecture, before).mul_(self.hidden_scale)

    def combine(self, outputs: Tensor) -> Tensor:
        """Turn the copies' outputs into the runs', of shape (runs, n)."""
        return (outputs * self.signs()).view(self.runs, self.copies, -1).sum(dim=1)

    def backward(
        self, passes: list[tuple[Tensor, Tensor]], seed: Tensor
    ) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Yield each trained layer, from the top, with its input o and gradient g = seed·∂f/∂h.

        A layer's weights have been read by the time it is yielded, so they may be updated.
        """
        gradient = self.signs() * seed.repeat_interleave(self.copies, dim=0)[:, :, None]
        for layer in range(self.architecture.depth + 1, 0, -1):
            below = gradient
            if layer > 1:
                below = multiply(gradient, self.matrix(layer)[:, :-1].mT)
                below *= slope(self.architecture, passes[layer - 2][1]).mul_(self.hidden_scale)
            if layer in self.architecture.trained_layers:
                yield layer, passes[layer - 1][0], gradient
            gradient = below

    def __call__(self, points: Any) -> Tensor:
        """Give f at rows put on the sphere: shape (n,) for one run, or else (runs, n)."""
        outputs = []
        for chunk in unit_rows(points).split(256):
            for _, before in self.layers(chunk):
                top = before
            outputs.append(self.combine(top))
        return torch.cat(outputs, dim=1).squeeze(0)


def unit_rows(points: Any) -> Tensor:
    """Scale rows to unit length, as the kernels do. A row that has it already keeps its bits."""
    rows = torch.as_tensor(points)
    if not rows.is_floating_point():
        rows = rows.double()
    lengths = torch.linalg.vector_norm(rows, dim=-1, keepdim=True)
    is_unit = (lengths - 1).abs() <= _UNIT_ROUNDING * torch.finfo(rows.dtype).eps
    if is_unit.all():
        return rows
    scaled = onto_sphere(rows.detach().double().cpu().numpy())
    return torch.where(is_unit, rows, torch.as_tensor(scaled).to(rows))


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """Multiply stacks of matrices. On the CPU, `bmm` would copy a padded matrix first."""
    if left.is_cuda:
        return left @ right
    result = left.new_empty(len(left), left.shape[1], right.shape[2])
    for a, b, out in zip(left, right, result, strict=True):
        torch.mm(a, b, out=out)
    return result
