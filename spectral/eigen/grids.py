"""Several spectra in one table: over depths, dimensions and layers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from spectral import limits
from spectral.eigen.spectra import Spectrum, spectrum
from spectral.errors import InputError
from spectral.kernels.architecture import Architecture
from spectral.kernels.base import Kernel
from spectral.kernels.networks import nngp, ntk
from spectral.tables import Table

Label = tuple[tuple[str, int], ...]
_MOST_ROWS = 10**6


def network_kernels(
    architecture: Architecture,
    *,
    depths: Iterable[int] | None = None,
    layers: Iterable[int] | None = None,
    by_layer: bool = False,
    use_nngp: bool = False,
) -> dict[Label, Kernel]:
    """Build a kernel for each depth, or for each layer of each depth."""
    if use_nngp and (by_layer or layers is not None):
        raise InputError("The NNGP has no split by layer.")
    kernels: dict[Label, Kernel] = {}
    for depth in depths or [architecture.depth]:
        network = replace(architecture, depth=depth)
        if by_layer:
            for layer in layers or network.trained_layers:
                kernels[("depth", depth), ("layer", layer)] = ntk(network, layers=[layer])
        else:
            kernels[(("depth", depth),)] = (
                nngp(network) if use_nngp else ntk(network, layers=layers)
            )
    return kernels


def spectra_of(
    kernels: Mapping[Label, Kernel], dims: Iterable[int], *, max_degree: int, **options: Any
) -> dict[Label, Spectrum]:
    """Compute every kernel's spectrum in every dimension."""
    dims = [limits.require_dim(dim) for dim in dims]
    if max_degree <= limits.DEGREE and len(kernels) * len(dims) * (max_degree + 20) > _MOST_ROWS:
        raise InputError(
            f"The grid would have about {_MOST_ROWS:,} rows or more, which is the limit."
        )
    return {
        (*label, ("dim", dim)): spectrum(kernel, dim=dim, max_degree=max_degree, **options)
        for label, kernel in kernels.items()
        for dim in dims
    }


def stack(spectra: Mapping[Label, Spectrum], **options: Any) -> Table:
    """Join the spectra's tables, with their labels as leading columns if there are several."""
    tables = {label: found.table(**options) for label, found in spectra.items()}
    if len(tables) == 1:
        return next(iter(tables.values()))
    rows = (dict(label) | row for label, table in tables.items() for row in table.rows())
    notes = dict.fromkeys(note for table in tables.values() for note in table.notes)
    return Table.of_rows(rows, *notes)


def spectrum_grid(
    architecture: Architecture,
    *,
    dims: Iterable[int],
    max_degree: int,
    depths: Iterable[int] | None = None,
    by_layer: bool = False,
    domain: str = "sphere",
) -> Table:
    """Tabulate the NTK's eigenvalues over dimensions and depths, or split by layer.

    Args:
        architecture: The network.
        dims: The ambient dimensions.
        max_degree: The highest harmonic degree.
        depths: Depths to use in place of the architecture's own.
        by_layer: Whether to give each trained layer's part of the kernel its own rows.
        domain: "sphere" or "cube".

    Returns:
        One table. If it holds several spectra, its first columns say which a row belongs to.

    >>> spectrum_grid(Architecture(), depths=[2, 3], dims=[5], max_degree=1)["depth"].tolist()
    [2, 2, 3, 3]
    """
    kernels = network_kernels(architecture, depths=depths, by_layer=by_layer)
    return stack(spectra_of(kernels, dims, max_degree=max_degree, domain=domain))
