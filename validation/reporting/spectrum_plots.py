"""Pictures of spectra."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spectral import GramSpectrum, InputError, ListedSpectrum, Spectrum, limits
from spectral.arrays import Array
from spectral.kernels.networks import NetworkKernel
from spectral.numerics import cube
from spectral.numerics.spaces import CUBE
from validation.reporting.figures import GREY, Panel, Scale, Series, Style
from validation.reporting.results import Result, Settings

_MOST_SPECTRA = 24
_CLEAR = 3
"""A measured eigenvalue is drawn if it is this many standard errors above 0."""
_GUIDE_LIFT = 0.06
"""A guide lies above the eigenvalues by this share of their range, so that it hides none."""
_GUIDE_SPAN = 0.5
"""A guide falls by at most this share of their range, however steep it is."""
_LONGEST_SHORT_SPECTRUM = 8
"""Up to this degree a spectrum is too short to have a slope, or to need a logarithmic axis."""
_ANGLES = 301
"""A kernel is drawn at this many even angles, whose cosines crowd near ±1, where it is steep."""


def plot_spectra(
    *spectra: Spectrum | ListedSpectrum, labels: Sequence[str] = (), relative: bool = False
) -> Result:
    """Show eigenvalues with their asymptotic slope, and each kernel beside its expansion.

    The slope is the known limit and is never fitted: in high dimension it sets in very late.
    Spectra that end by degree 8 are drawn without it, as joined dots on a plain axis.

    Args:
        *spectra: From 1 to 24 results of `spectrum` or `model_spectrum`, or other lists of
            eigenvalues by degree. Each gets a colour.
        labels: What the legend calls them. By default, what sets each apart.
        relative: Whether to divide each by its trace h(1), so that only their shapes differ.

    Returns:
        A figure, with a second panel if each spectrum has a kernel. Its table lists the points.
    """
    if not 1 <= len(spectra) <= _MOST_SPECTRA:
        raise InputError(f"A plot takes 1 to {_MOST_SPECTRA} spectra, not {len(spectra)}.")
    if labels and (isinstance(labels, str) or len(labels) != len(spectra)):
        raise InputError(f"Give a list of {len(spectra)} labels, one for each spectrum.")
    names = [own.name if isinstance(own, ListedSpectrum) else own.kernel.name for own in spectra]
    title, usual_labels = _title_and_labels(spectra)
    decay, kernels, notes = [], [], []
    is_short = max(len(found.eigenvalues) - 1 for found in spectra) <= _LONGEST_SHORT_SPECTRUM
    style = Style.OBSERVED if is_short else Style.POINTS
    units = [_trace(found) if relative else 1 for found in spectra]
    for colour, (found, label) in enumerate(zip(spectra, labels or usual_labels, strict=True)):
        if isinstance(found, ListedSpectrum):
            decay.append(_listed_series(found, label, colour, units[colour]))
            continue
        degrees = np.arange(found.max_degree + 1)
        decay.append(Series(label, degrees, _logs(found, units[colour]), style, colour))
        kernels += _kernel_series(found, label, colour, units[colour])
        notes += found.remarks()
        if np.isneginf(found.log_eigenvalues).any():
            notes.append("Eigenvalues that are 0 have no logarithm, and are not drawn.")
    decay += _slope_guides(spectra, units)
    over = "/h(1)" if relative else ""
    xscale: Scale = "linear" if is_short else "symlog"
    panels = [Panel("Eigenvalues", "degree", f"log₁₀ |eigenvalue{over}|", decay, xscale, "linear")]
    if all(isinstance(found, Spectrum) for found in spectra):
        heading = "Kernel (solid) and its truncated expansion (dashed)"
        panels.append(Panel(heading, "t = ⟨x, x′⟩", f"h(t){over}", kernels, yscale="linear"))
    settings: Settings = {
        "kernel": names,
        "dim": [found.dim for found in spectra],
    }
    result = Result("spectra", title, settings, panels, notes=list(dict.fromkeys(notes)))
    # The first panel plots logarithms, which its rows must not pass off as eigenvalues.
    meanings = {panel.title: panel.ylabel for panel in panels}
    rows = [row | {"y_is": meanings[row["panel"]]} for row in result.table.rows()]
    return replace(result, rows=rows)


def _trace(found: Spectrum | ListedSpectrum) -> float:
    if isinstance(found, Spectrum):
        found.kernel.require_finite()
    trace = found.trace if isinstance(found, ListedSpectrum) else found.kernel.trace
    return limits.require_positive("For a relative plot, h(1)", trace)


def _title_and_labels(spectra: Sequence[Spectrum | ListedSpectrum]) -> tuple[str, list[str]]:
    """Say what all the spectra share once, and in each one's label only what sets it apart."""
    traits = [_traits(found) for found in spectra]
    shared = [trait for trait in traits[0] if all(trait in own for own in traits)]
    labels = [", ".join(trait for trait in own if trait not in shared) for own in traits]
    plain = "eigenvalues" if len(spectra) == 1 else "as in the title"
    return ", ".join(shared), [label or plain for label in labels]


def _traits(found: Spectrum | ListedSpectrum) -> list[str]:
    if isinstance(found, ListedSpectrum):
        return [found.name, f"dim {found.dim}"]
    place = f"dim {found.dim}" + (", cube" if found.space == CUBE else "")
    if not isinstance(found.kernel, NetworkKernel):
        return [found.kernel.name, place]
    kind, _, _ = found.kernel.name.partition(" (")
    return [kind, *found.kernel.architecture.traits, place]


def _listed_series(found: ListedSpectrum, label: str, colour: int, unit: float) -> Series:
    """Give the eigenvalues that stand out from 0, with a band of two standard errors."""
    if found.dim is None:
        raise InputError(f"The plot is by degree, so the {found.name} needs a dim.")
    values = np.where(found.eigenvalues > _CLEAR * found.errors, found.eigenvalues, np.nan)
    band = 2 * found.errors / values / math.log(10)
    return Series(
        label, np.arange(len(values)), np.log10(values / unit), Style.OBSERVED, colour, band
    )


def _logs(found: Spectrum, unit: float) -> Array:
    return np.asarray(found.log_eigenvalues / math.log(10) - math.log10(unit))


def _slope_guides(
    spectra: Sequence[Spectrum | ListedSpectrum], units: Sequence[float]
) -> list[Series]:
    """Give one line for each limiting slope, just above the highest degrees that have it."""
    groups: dict[float, list[int]] = {}
    computed = {index: found for index, found in enumerate(spectra) if isinstance(found, Spectrum)}
    logs = {index: _logs(found, units[index]) for index, found in computed.items()}
    for index, found in computed.items():
        excess = found.kernel.hints.decay_excess
        is_long = np.isfinite(logs[index][_LONGEST_SHORT_SPECTRUM + 1 :]).any()
        if excess is not None and found.space != CUBE and is_long:
            groups.setdefault(found.dim + excess, []).append(index)
    if not groups:
        return []
    guides, extent = [], np.ptp(np.concatenate([own[np.isfinite(own)] for own in logs.values()]))
    for power, members in groups.items():
        degrees = np.concatenate([np.flatnonzero(np.isfinite(logs[index])) for index in members])
        values = np.concatenate([logs[index][np.isfinite(logs[index])] for index in members])
        reach = 10 ** min(math.log10(4), _GUIDE_SPAN * extent / power)
        ends = degrees.max() / np.array([reach, 1])
        under = degrees >= ends[0]
        height = np.max(values[under] + power * np.log10(degrees[under]))
        line = height + _GUIDE_LIFT * extent - power * np.log10(ends)
        colour = members[0] if len(members) == 1 else GREY
        guides.append(Series(f"limiting slope −{power:g}", ends, line, Style.GUIDE, colour))
    return guides


def _kernel_series(found: Spectrum, label: str, colour: int, unit: float) -> list[Series]:
    """Give the kernel and its expansion. The first panel's legend serves for their colours."""
    cosines = np.cos(np.linspace(np.pi, 0, _ANGLES))
    if found.space == CUBE:
        cosines = cube.cosines(found.dim)[np.unique(cube.distances(cosines, dim=found.dim))]
    for pole in found.kernel.poles:
        cosines = cosines[np.abs(cosines - pole.place) > 1 / _ANGLES]
    truncated, cut = found.truncated_kernel(cosines), f"{label}, up to degree {found.max_degree}"
    return [
        Series(label, cosines, found.kernel(cosines) / unit, Style.EXACT, colour, in_legend=False),
        Series(cut, cosines, truncated / unit, Style.BOUND, colour, in_legend=False),
    ]


def plot_gram_spectrum(found: GramSpectrum) -> Result:
    """Show a data set's eigenvalues, and how much of the labels the leading ones hold.

    Args:
        found: A result of `gram_spectrum`.

    Returns:
        A figure of the eigenvalues, with a second panel if the data has labels.
    """
    table = found.table()
    values = Series("", table["position"], found.eigenvalues, Style.POINTS)
    panels = [Panel("Eigenvalues of Gram/n", "position", "eigenvalue", [values], xscale="log")]
    if found.label_energies is not None:
        shares = Series("", table["position"], table["cumulative_label_share"], Style.EXACT)
        ylabel = "share of the labels' energy"
        panels.append(Panel("Alignment", "eigenvectors", ylabel, [shares], "log", "linear"))
    return Result("gram", f"{found.kernel} on {found.data}", dict(table.settings), panels)
