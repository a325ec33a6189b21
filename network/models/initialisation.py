"""Draw a network's starting weights."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from network.models.fully_connected import Network
from network.steps.simd import LINE_BYTES, PANEL_LINES
from spectral import Architecture, InputError, limits
from spectral.arrays import Array
from spectral.errors import require_choice
from spectral.kernels.initialisations import Initialisation, read_initialisation
from spectral.runtime.cancellation import stop_if_cancelled

DTYPES = ("float32", "float64")


def weights_shape(
    architecture: Architecture, dim: int, width: int, init: str, batched: bool
) -> tuple[int, int, int]:
    """Give one run's copies, rows and padded width."""
    initialisation = read_initialisation(init)
    if limits.require_integer("width", width, 1, limits.WIDTH) % 2 and initialisation.pairs_units:
        raise InputError(
            f"The {init} initialisation pairs up units, so width must be even, not {width}."
        )
    rows = dim + 1 + (architecture.depth - 1) * (width + 1)
    return initialisation.copies, rows, padded_width(width, batched=batched)


def padded_width(width: int, *, batched: bool) -> int:
    """Round up to whole cache lines, or to pairs of panels for mini-batches.

    An odd number of lines spreads a matrix's rows over the cache's sets.
    """
    lines = 2 * PANEL_LINES if batched else 1
    return 16 * (lines * math.ceil(width / (16 * lines)) | (width > 128 or batched))


def aligned_zeros(shape: tuple[int, ...], dtype: str | np.dtype) -> Array:
    """Allocate an array that starts on a cache line, with a panel to spare after its end."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + (1 + PANEL_LINES) * LINE_BYTES, dtype=np.uint8)
    return raw[-raw.ctypes.data % LINE_BYTES :][:size].view(dtype).reshape(shape)


def initialise(
    architecture: Architecture,
    *,
    dim: int,
    width: int,
    init: str = "symmetric",
    seed: int | Sequence[np.random.Generator] = 0,
    dtype: str = "float32",
    device: str = "cpu",
    batched: bool = False,
) -> Network:
    """Draw one run from a seed, or one run from each generator. Both dtypes get the same draw.

    >>> network = initialise(Architecture(), dim=3, width=10, init="mirrored")
    >>> abs(float(network([[0.0, 0.6, 0.8]]))) < 1e-6
    True
    """
    require_choice("dtype", dtype, DTYPES)
    generators = seed if isinstance(seed, Sequence) else [np.random.default_rng(seed)]
    dim, width = limits.require_dim(dim), limits.require_integer("width", width, 1, limits.WIDTH)
    copies, rows, padded = weights_shape(architecture, dim, width, init, batched)
    shape = (len(generators) * copies, rows, padded)
    if device == "cpu":
        limits.require_memory("This network", math.prod(shape) * np.dtype(dtype).itemsize)
        weights = torch.from_numpy(aligned_zeros(shape, dtype))
    else:
        weights = torch.zeros(shape, dtype=getattr(torch, dtype), device=device)
    network = Network(
        architecture, dim, width, copies, weights, weights.new_zeros(shape[0], width + 1)
    )
    for index, rng in enumerate(generators):
        _draw(network.run(index), read_initialisation(init), rng)
    return network


def _draw(network: Network, initialisation: Initialisation, rng: np.random.Generator) -> None:
    width, half, readout = network.width, network.width // 2, network.readout[0]
    for block in network.weights[0, :, :width].split(max(1, 2**16 // width)):
        stop_if_cancelled()
        block.copy_(torch.from_numpy(rng.standard_normal(block.shape, dtype=np.float32)))
    readout.copy_(torch.from_numpy(rng.standard_normal(width + 1, dtype=np.float32)))
    if not network.architecture.train_readout:
        readout[:width] = torch.where(readout[:width] < 0, -1.0, 1.0)
    if initialisation.pairs_units:
        for block in network.matrix(network.architecture.depth)[0].split(64):
            block[:, half:] = block[:, :half].clone()
        readout[half:width], readout[width] = -readout[:half], 0
    if initialisation.copies == 2:
        network.weights[1], network.readout[1] = network.weights[0], readout
