"""Some runs that step together: their working arrays, and the order of the kernels."""

import torch
from torch import Tensor
from triton import cdiv

from network.models.fully_connected import Network
from network.steps.gpu import kernels

FORWARD_TILE = {"ROWS": 128, "COLUMNS": 32, "num_warps": 4}
BACKWARD_TILE = {"ROWS": 4, "COLUMNS": 1024, "num_warps": 4}
READOUT_BLOCK = 1024
_ALIGNMENT = 16
"""Triton loads several numbers at once only where distances are multiples of this."""


class Lane:
    """Queues the kernels of one-sample steps, and never waits for them."""

    def __init__(self, network: Network, velocity: Network, momentum: float) -> None:
        architecture, weights, width = network.architecture, network.weights, network.width
        self.network, self.velocity, self.moving = network, velocity, momentum != 0
        self.activation, self.count = network.activation, len(weights)
        # Each array has room for a padded row of weights, and for the bias's input after the units.
        length = weights.stride(1) + _ALIGNMENT
        self.befores, self.outputs, self.slopes, self.signals = weights.new_zeros(
            4, architecture.depth, self.count, length
        )
        self.parts = weights.new_zeros(self.count, cdiv(width + 1, READOUT_BLOCK))
        self.constants = weights.new_tensor([network.copies**-0.5, momentum])
        self.sizes = {"width": width, "length": length}
        self.layout = {"pitch": weights.stride(1), "stride": weights.stride(0), **self.sizes}

        # A layer's outputs carry all the factors that the next layer puts on its inputs.
        factors = [network.branch_factor(layer) or 1 for layer in range(2, architecture.depth + 2)]
        self.outputs[:, :, width] = architecture.bias_std * weights.new_tensor(factors)[:, None]
        self.scales = [factor * network.hidden_scale for factor in factors]
        leak = self.activation.leak or 0
        self.sides = weights.new_tensor([[scale, leak * scale] for scale in self.scales])

    def take_steps(self, firsts: Tensor, labels: Tensor, gains: Tensor) -> None:
        """Take a step for each row of the first layer's inputs, the labels and the gains."""
        firsts = firsts.repeat_interleave(self.network.copies, dim=1)
        for first, label, own in zip(firsts, labels, gains, strict=True):
            inputs = [first, *self.outputs[:-1]]
            for index, values in enumerate(inputs):
                self._forward(index, values, own)
            self._turn(label, own)
            for index, values in reversed(list(enumerate(inputs))):
                self._backward(index, values, own)

    def _forward(self, index: int, inputs: Tensor, gains: Tensor) -> None:
        network, width = self.network, self.network.width
        matrix = network.matrix(index + 1)
        kernels.forward_layer[cdiv(width, FORWARD_TILE["COLUMNS"]), self.count](
            matrix, self.velocity.matrix(index + 1), gains, inputs, self.befores[index - 1],
            self.befores[index], self.outputs[index], self.slopes[index], self.sides[index],
            count=matrix.shape[1], input_length=inputs.stride(0),
            has_skip=int(network.branch_factor(index + 1) is not None),
            is_leaky=int(self.activation.leak is not None),
            MOVING=self.moving, **self.layout, **FORWARD_TILE,
        )  # fmt: skip
        if self.activation.leak is None:
            before, scale = self.befores[index, :, :width], self.scales[index]
            torch.mul(self.activation.function(before), scale, out=self.outputs[index, :, :width])
            torch.mul(self.activation.slope(before), scale, out=self.slopes[index, :, :width])

    def _turn(self, labels: Tensor, gains: Tensor) -> None:
        network, grid = self.network, (self.parts.shape[1], self.count)
        common = {"copies": network.copies, "BLOCK": READOUT_BLOCK, **self.sizes}
        kernels.read_out[grid](network.readout, self.outputs[-1], self.parts, **common)
        kernels.backward_readout[grid](
            network.readout, self.velocity.readout, gains, self.constants, labels, self.parts,
            self.outputs[-1], self.slopes[-1], self.signals[-1],
            is_trained=int(network.architecture.train_readout), MOVING=self.moving, **common,
        )  # fmt: skip

    def _backward(self, index: int, inputs: Tensor, gains: Tensor) -> None:
        network, matrix = self.network, self.network.matrix(index + 1)
        tiles = cdiv(matrix.shape[1], BACKWARD_TILE["ROWS"])
        if index == 0:
            tiles *= cdiv(self.layout["pitch"], BACKWARD_TILE["COLUMNS"])
        kernels.backward_layer[tiles, self.count](
            matrix, self.velocity.matrix(index + 1), gains, inputs, self.signals[index],
            self.slopes[index - 1], self.signals[index - 1],
            count=matrix.shape[1], input_length=inputs.stride(0),
            has_skip=int(network.branch_factor(index + 1) is not None),
            FIRST=index == 0, MOVING=self.moving, **self.layout, **BACKWARD_TILE,
        )  # fmt: skip
