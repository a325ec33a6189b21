"""Draw a network's starting weights."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from network.models.blocks import for_each
from network.models.fully_connected import ManyOutputs, Network
from network.models.layout import aligned_zeros, padded_width
from spectral import Architecture, InputError, limits
from spectral.errors import require_choice
from spectral.kernels.initialisations import Initialisation, read_initialisation
from spectral.runtime.cancellation import stop_if_cancelled

DTYPES = ("float32", "float64")

_DRAWN_AT_ONCE = 2**16
"""Weights are drawn in blocks of about this many, so that no second matrix is ever held."""
_ROWS_PAIRED_AT_ONCE = 64


def initialise(
    architecture: Architecture,
    *,
    dim: int,
    width: int,
    init: str | None = None,
    seed: int | Sequence[np.random.Generator] = 0,
    dtype: str = "float32",
    device: str = "cpu",
) -> Network:
    """Draw a finite network.

    Args:
        architecture: Its depth, activation and scales.
        dim: The number of coordinates of an input.
        width: The number of units in each hidden layer.
        init: "symmetric", "mirrored" or "gaussian". The first two start with the output 0.
            By default "symmetric", or "mirrored" for a residual network.
        seed: A number, which gives one run, or generators, which give one run each.
        dtype: "float32" or "float64". Both get the same draw.
        device: Where the weights are kept, by torch's name for it.

    Returns:
        The network, which can be called on points.

    >>> network = initialise(Architecture(), dim=3, width=10, init="mirrored")
    >>> abs(float(network([[0.0, 0.6, 0.8]]))) < 1e-6
    True
    """
    require_choice("dtype", dtype, DTYPES)
    generators = seed if isinstance(seed, Sequence) else [np.random.default_rng(seed)]
    dim = limits.require_dim(dim)
    width = limits.require_integer("width", width, 1, limits.WIDTH)
    initialisation = read_initialisation(init, architecture)
    return draw_network(
        architecture, dim, width, initialisation, generators, dtype=dtype, device=device, batch=1
    )


def draw_network(
    architecture: Architecture,
    dim: int,
    width: int,
    initialisation: Initialisation,
    generators: Sequence[np.random.Generator],
    *,
    dtype: str,
    device: str,
    batch: int,
    outputs: int = 1,
) -> Network:
    """Draw one run from each generator, laid out in memory for steps on `batch` samples."""
    require_pairable(width, initialisation)
    copies, rows, columns = weights_shape(architecture, dim, width, initialisation, batch)
    shape = (len(generators) * copies, rows, columns)
    if device == "cpu":
        limits.require_memory("This network", math.prod(shape) * np.dtype(dtype).itemsize)
        weights = torch.from_numpy(aligned_zeros(shape, dtype))
    else:
        weights = torch.zeros(shape, dtype=getattr(torch, dtype), device=device)
    if outputs == 1:
        kind, readout = Network, weights.new_zeros(len(weights), width + 1)
    else:
        kind, readout = ManyOutputs, weights.new_zeros(len(weights), width + 1, outputs)
    network = kind(architecture, dim, width, copies, weights, readout)
    # A generator that is given several times draws its runs in order, on one thread.
    runs_of: dict[np.random.Generator, list[int]] = {}
    for index, rng in enumerate(generators):
        runs_of.setdefault(rng, []).append(index)

    def draw_runs(rng: np.random.Generator) -> None:
        for index in runs_of[rng]:
            _draw_run(network.run(index), initialisation, rng)

    for_each(draw_runs, list(runs_of))
    return network


def require_pairable(width: int, initialisation: Initialisation) -> None:
    """Refuse an odd width where the units must come in pairs."""
    if initialisation.pairs_units and width % 2:
        raise InputError(
            f"The {initialisation.name} initialisation pairs up units, "
            f"so width must be even, not {width}."
        )


def weights_shape(
    architecture: Architecture, dim: int, width: int, initialisation: Initialisation, batch: int
) -> tuple[int, int, int]:
    """Give the shape of one run's `Network.weights`: its copies, rows and padded width."""
    rows = dim + 1 + (architecture.depth - 1) * (width + 1)
    return initialisation.copies, rows, padded_width(width, batch)


def _draw_run(network: Network, initialisation: Initialisation, rng: np.random.Generator) -> None:
    width, readout = network.width, network.readout[0]
    for block in network.weights[0, :, :width].split(max(1, _DRAWN_AT_ONCE // width)):
        stop_if_cancelled()
        block.copy_(torch.from_numpy(rng.standard_normal(block.shape, dtype=np.float32)))
    readout.copy_(torch.from_numpy(rng.standard_normal(readout.shape, dtype=np.float32)))
    if not network.architecture.train_readout:
        readout[:width] = torch.where(readout[:width] < 0, -1.0, 1.0)
    if initialisation.pairs_units:
        _pair_units(network)
    if initialisation.copies == 2:
        network.weights[1] = network.weights[0]
        network.readout[1] = readout


def _pair_units(network: Network) -> None:
    """Make the last hidden layer's second half a copy of its first, with opposite readout."""
    width, half = network.width, network.width // 2
    for block in network.matrix(network.architecture.depth)[0].split(_ROWS_PAIRED_AT_ONCE):
        block[:, half:] = block[:, :half].clone()
    readout = network.readout[0]
    readout[half:width] = -readout[:half]
    readout[width] = 0
