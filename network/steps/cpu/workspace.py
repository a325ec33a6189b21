"""A run's weights and working arrays, in the types that compiled code takes."""

from typing import NamedTuple

import numpy as np

from network.models.fully_connected import Network
from network.models.layout import aligned_zeros, padded_width
from network.steps.cpu import sparse_panels
from network.steps.cpu.sparse_rows import Choices
from spectral.arrays import Array


class State(NamedTuple):
    """One run's weights and readout, and the velocity of each."""

    weights: Array
    readout: Array
    velocity: Array
    readout_velocity: Array


class Scratch(NamedTuple):
    """The working arrays, since compiled code allocates nothing."""

    inputs: Array
    """Each layer's input, by copy, layer and sample."""
    slopes: Array
    """The derivative of each unit's scaled output, likewise."""
    signals: Array
    """One layer's pre-activations on the way up, and their gradients on the way down."""
    below: Array
    """The gradient of the outputs of the layer below."""
    residuals: Array
    choices: Choices


def state_of(run: Network, velocity: Network) -> State:
    """View one run and its velocity, without a copy."""
    tensors = run.weights, run.readout, velocity.weights, velocity.readout
    return State(*(tensor.numpy() for tensor in tensors))


def scratch_for(network: Network, batch: int) -> Scratch:
    """Allocate what one run needs for batches of this size."""
    copies, depth, width = network.copies, network.architecture.depth, network.width
    dtype = network.weights.numpy().dtype
    longest = max(network.dim, width) + 1
    if batch == 1:
        # Each layer of each copy lists its active rows, padded to a multiple of four.
        slots, length = copies * depth, longest + 4
    else:
        slots, length = sparse_panels.TILE, sparse_panels.TILE
    return Scratch(
        inputs=np.zeros((copies, depth + 1, batch, longest), dtype),
        slopes=np.zeros((copies, depth, batch, width), dtype),
        signals=aligned_zeros((batch, padded_width(width, batch)), dtype),
        below=np.zeros((batch, longest), dtype),
        residuals=np.zeros(batch),
        choices=Choices(
            rows=np.zeros((slots, length), np.uint32),
            factors=np.zeros((slots, length), dtype),
            counts=np.zeros(slots, np.intp),
        ),
    )
