"""The built-in network, as torch tensors, with its forward and backward passes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from network.models.activations import FiniteForm, finite_form
from network.models.base import HiddenLayer, Model, Points
from network.models.blocks import in_blocks
from spectral import Architecture, limits
from spectral.arrays import Array
from spectral.numerics.sphere import onto_sphere

_UNIT_ROUNDING = 32
"""A length within this many units of rounding from 1 counts as 1."""
_POINTS_AT_ONCE = 256


@dataclass(frozen=True)
class Network(Model):
    """The weights of one or more runs. A run is one copy, or two whose outputs are subtracted.

    `initialise` draws one. Called on points in rows, it puts them on the sphere and gives f there.

    Args:
        architecture: The depth, activation and scales.
        dim: The number of coordinates of an input.
        width: The number of units in each hidden layer.
        copies: The networks in one run: 2 under the mirrored initialisation, and otherwise 1.
            A `StandIn` has that many for each of its blocks.
        weights: The layers' matrices, stacked, with shape (runs·copies, rows, padded width).
            Row j of a layer holds input j's outgoing weights, and its last row is the bias, whose
            input is bias_std. `matrix` views one layer without the padding.
        readout: a, and then b_out, with shape (runs·copies, width + 1).

    >>> from network import initialise
    >>> network = initialise(Architecture(depth=2), dim=3, width=10)
    >>> [tuple(network.matrix(layer).shape) for layer in (1, 2, 3)]
    [(1, 4, 10), (1, 11, 10), (1, 11, 1)]
    """

    architecture: Architecture
    dim: int
    width: int
    copies: int
    weights: Tensor
    readout: Tensor

    @property
    def runs(self) -> int:
        return len(self.weights) // self.copies

    @property
    def outputs(self) -> int:
        """The number of values that one run gives at a point."""
        return math.prod(self.readout.shape[2:])

    @property
    def hidden_scale(self) -> float:
        """The factor s_w/√m on each hidden unit's output."""
        return self.architecture.weight_std / math.sqrt(self.width)

    @property
    def activation(self) -> FiniteForm:
        """The architecture's activation, on tensors."""
        return finite_form(self.architecture.nonlinearity)

    def run(self, index: int) -> Self:
        return self.some_runs(slice(index, index + 1))

    def some_runs(self, runs: slice) -> Self:
        """View several runs as a network of their own.

        Args:
            runs: Their places among the runs held, with a start and a stop.

        Returns:
            A network that shares this one's weights.
        """
        own = slice(runs.start * self.copies, runs.stop * self.copies)
        return replace(self, weights=self.weights[own], readout=self.readout[own])

    def trained_weights(self) -> list[Tensor]:
        return [self.matrix(layer) for layer in self.architecture.trained_layers]

    def outputs_with(self, weights: Sequence[Tensor], points: Points) -> Tensor:
        matrices = list(weights)
        if not self.architecture.train_readout:
            matrices.append(self.matrix(self.architecture.depth + 1))
        return self._outputs(self._forward(matrices, points))

    def __call__(self, points: Points) -> Tensor:
        """Give f at rows put on the sphere: shape (n,) for one run, or else (runs, n)."""
        chunks = unit_rows(points).split(_POINTS_AT_ONCE)
        outputs = [self._outputs(self.layers(chunk)) for chunk in chunks]
        return torch.cat(outputs, dim=1).squeeze(0)

    def tangent_kernel(self, points: Points) -> Array:
        """Give one run's H_l(x, x') = ⟨o, o'⟩·⟨g, g'⟩, with shape (trained layers, n, n).

        Here o is the layer's input and g = ∂f/∂h_l, so no Jacobian is needed.
        """
        rows = unit_rows(points)
        size, layers = len(rows), len(self.architecture.trained_layers)
        in_kernels = size**2 * (layers + 4 * self.copies)
        in_passes = size * self.width * self.copies * (2 * layers + 4)
        limits.require_memory("The empirical NTK", (in_kernels + in_passes) * self.weights.itemsize)
        passes = list(self.layers(rows))
        kernels = self.weights.new_zeros(layers, size, size)
        for output in torch.eye(self.outputs).to(kernels):
            for layer, inputs, gradients in self.backward(passes, output.expand(1, size, -1)):
                products = (inputs @ inputs.mT) * (gradients @ gradients.mT)
                kernels[layer - 1] += products.sum(dim=0) / self.outputs
        return kernels.cpu().numpy()

    def hidden_layers(self, points: Points) -> list[HiddenLayer]:
        """Give each layer's matrix in the first copy, without its bias, and h in every copy."""
        hidden = list(self.layers(points))[:-1]
        return [
            HiddenLayer(self.matrix(layer)[0, :-1], before)
            for layer, (_, before) in enumerate(hidden, start=1)
        ]

    def rows(self, layer: int) -> slice:
        """Find a hidden layer in `weights`.

        Args:
            layer: Its number, from 1.

        Returns:
            Its rows, the bias last.
        """
        if layer == 1:
            return slice(0, self.dim + 1)
        start = self.dim + 1 + (layer - 2) * (self.width + 1)
        return slice(start, start + self.width + 1)

    def matrix(self, layer: int) -> Tensor:
        """View one layer's weights.

        Args:
            layer: Its number, from 1. Layer depth + 1 is the readout.

        Returns:
            A tensor of shape (runs·copies, inputs + 1, outputs), with the bias in its last row.
        """
        if layer > self.architecture.depth:
            return self.readout.view(len(self.readout), self.width + 1, -1)
        return self.weights[:, self.rows(layer), : self.width]

    def branch_factor(self, layer: int) -> float | None:
        """Say whether a layer is added to the one before it.

        Args:
            layer: Its number, from 1.

        Returns:
            The architecture's `residual` for a hidden layer after the first, and otherwise None.
        """
        return self.architecture.residual if 1 < layer <= self.architecture.depth else None

    def signs(self) -> Tensor:
        """Give each copy's coefficient in its run's output: ±1/√copies, in turn.

        Returns:
            A tensor of shape (runs·copies, 1, 1).
        """
        index = torch.arange(len(self.weights), device=self.weights.device) % self.copies
        return (1 - 2 * (index % 2)).to(self.weights.dtype)[:, None, None] / math.sqrt(self.copies)

    def layers(self, points: Points) -> Iterator[tuple[Tensor, Tensor]]:
        """Make a forward pass.

        Args:
            points: Unit vectors of shape (n, dim), or (runs, n, dim) to give each run its own.

        Returns:
            An iterator over each layer's input and pre-activation, the readout's last.
        """
        matrices = [self.matrix(layer) for layer in range(1, self.architecture.depth + 2)]
        return self._forward(matrices, points)

    def combine(self, outputs: Tensor) -> Tensor:
        """Turn the copies' outputs into the runs'.

        Args:
            outputs: The readout's pre-activations, with shape (runs·copies, n, 1).

        Returns:
            A tensor of shape (runs, n).
        """
        shape = self.runs, self.copies, -1, *self.readout.shape[2:]
        return (outputs * self.signs()).view(shape).sum(dim=1)

    def backward(
        self, passes: list[tuple[Tensor, Tensor]], seed: Tensor
    ) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Make a backward pass. A layer may be updated as soon as it is yielded.

        Args:
            passes: What `layers` gave.
            seed: The factor on each output, with shape (runs, n).

        Returns:
            An iterator over the trained layers from the top: each one's number, its input o and
            its gradient g = seed·∂f/∂h. A residual layer's input includes the factor α.
        """
        slope = self.activation.slope
        by_output = seed.reshape(self.runs, -1, self.outputs)
        gradient = self.signs() * by_output.repeat_interleave(self.copies, dim=0)
        for layer in range(self.architecture.depth + 1, 0, -1):
            inputs, _ = passes[layer - 1]
            below = gradient
            if layer > 1:
                _, before = passes[layer - 2]
                below = multiply(gradient, self.matrix(layer)[:, :-1].mT)
                below *= slope(before).mul_(self.hidden_scale * (self.branch_factor(layer) or 1))
                if self.branch_factor(layer):
                    below += gradient
            if layer in self.architecture.trained_layers:
                yield layer, inputs, gradient
            gradient = below

    def _forward(
        self, matrices: Sequence[Tensor], points: Points
    ) -> Iterator[tuple[Tensor, Tensor]]:
        architecture, activate = self.architecture, self.activation.function
        rows = torch.as_tensor(points).to(self.weights).expand(self.runs, -1, -1)
        scaled = architecture.weight_std * rows.repeat_interleave(self.copies, dim=0)
        before = scaled
        for layer, matrix in enumerate(matrices, start=1):
            inputs = pad(scaled, (0, 1), value=architecture.bias_std)
            if factor := self.branch_factor(layer):
                inputs = factor * inputs
                before = before + multiply(inputs, matrix)
            else:
                before = multiply(inputs, matrix)
            yield inputs, before
            if layer <= architecture.depth:
                scaled = activate(before) * self.hidden_scale

    def _outputs(self, passes: Iterator[tuple[Tensor, Tensor]]) -> Tensor:
        """Finish a forward pass, holding one layer at a time."""
        for _, before in passes:
            top = before
        return self.combine(top)


class ManyOutputs(Network):
    """A network whose outputs share its hidden layers. Each has its own column of the readout.

    The readout, the outputs and the labels have one more axis, the last. The tangent kernel is the
    mean of the outputs' own. The compiled steps have one output, so they leave this class alone.
    """


def unit_rows(points: Points) -> Tensor:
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
    """Multiply stacks of matrices."""
    if left.is_cuda or left.requires_grad or right.requires_grad:
        return left @ right
    # On the CPU, a stacked product would first copy a padded matrix.
    result = left.new_empty(len(left), left.shape[1], right.shape[2])
    for a, b, out in zip(left, right, result, strict=True):
        in_blocks(partial(_multiply_columns, a, b, out), b.shape[1])
    return result


def _multiply_columns(left: Tensor, right: Tensor, out: Tensor, columns: slice) -> None:
    torch.mm(left, right[:, columns], out=out[:, columns])
