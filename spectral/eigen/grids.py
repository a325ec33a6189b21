"""Several spectra in one table: over depths, dimensions and layers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from spectral import limits
from spectral.eigen.spectra import Spectrum, spectrum
from spectral.errors import InputError, require_choice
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


def require_across(kernels: Mapping[Label, Kernel], across: str | None) -> None:
    """Refuse, before any work, columns that these kernels do not have."""
    if across is None:
        return
    require_choice("across", across, ("depth", "dim", "layer"))
    if across not in ("dim", *dict(next(iter(kernels)))):
        needed = "a split by layer" if across == "layer" else "a network"
        raise InputError(f"A column for each {across} needs {needed}.")


def side_by_side(
    spectra: Mapping[Label, Spectrum], across: str, *, measure: str = "probability"
) -> Table:
    """Give each degree a row, and each depth, dim or layer a column of eigenvalues.

    Any other label that varies leads the rows, as in `stack`.
    """
    labels = [dict(label) for label in spectra]
    leading = [name for name in labels[0] if len({label[name] for label in labels}) > 1]
    rows: dict[tuple[int, ...], dict[str, object]] = {}
    notes = ["Only correct digits are shown, though the last is rounded."]
    for label, found in zip(labels, spectra.values(), strict=True):
        table = found.table(measure=measure)
        shared = {name: label[name] for name in leading if name != across}
        for own in table.rows():
            start = shared | {"degree": own["degree"]}
            row = rows.setdefault(tuple(start.values()), dict(start))
            if across != "dim":
                row["multiplicity"] = own["multiplicity"]
            row[f"{across}_{label[across]}"] = own["eigenvalue"]
        notes += table.notes
    return Table.of_rows(rows.values(), *dict.fromkeys(notes))


def spectrum_grid(
    architecture: Architecture,
    *,
    dims: Iterable[int],
    max_degree: int,
    depths: Iterable[int] | None = None,
    by_layer: bool = False,
    domain: str = "sphere",
    across: str | None = None,
    digits: int | None = None,
) -> Table:
    """Tabulate the NTK's eigenvalues over dimensions and depths, or split by layer.

    Args:
        architecture: The network.
        dims: The ambient dimensions.
        max_degree: The highest harmonic degree.
        depths: Depths to use in place of the architecture's own.
        by_layer: Whether to give each trained layer's part of the kernel its own rows.
        domain: "sphere" or "cube".
        across: "depth", "dim" or "layer", to set those side by side, with a row for each degree.
        digits: The correct digits to reach and to show. By default 12 or more.

    Returns:
        One table. If it holds several spectra, its first columns say which a row belongs to.

    >>> spectrum_grid(Architecture(), depths=[2, 3], dims=[5], max_degree=1)["depth"].tolist()
    [2, 2, 3, 3]
    >>> list(spectrum_grid(Architecture(), dims=[3, 5], max_degree=1, across="dim").columns)
    ['degree', 'dim_3', 'dim_5']
    """
    kernels = network_kernels(architecture, depths=depths, by_layer=by_layer)
    require_across(kernels, across)
    spectra = spectra_of(kernels, dims, max_degree=max_degree, digits=digits, domain=domain)
    return stack(spectra) if across is None else side_by_side(spectra, across)
