"""Pictures of spectra."""

import math
from collections.abc import Sequence

import numpy as np

from spectral import GramSpectrum, InputError, ListedSpectrum, Spectrum
from spectral.numerics import cube
from spectral.numerics.spaces import CUBE
from validation.reporting.figures import Panel, Series, Style
from validation.reporting.results import Result, Settings

_MOST_SPECTRA = 24
_CLEAR = 3
"""A measured eigenvalue is drawn if it is this many standard errors above 0."""
_ANGLES = 301
"""A kernel is drawn at this many even angles, whose cosines crowd near ±1, where it is steep."""


def plot_spectra(*spectra: Spectrum | ListedSpectrum, labels: Sequence[str] = ()) -> Result:
    """Show eigenvalues with their asymptotic slope, and each kernel beside its expansion.

    The slope is the known limit and is never fitted: in high dimension it sets in very late.

    Args:
        *spectra: From 1 to 24 results of `spectrum` or `model_spectrum`, or other lists of
            eigenvalues by degree. Each gets a colour.
        labels: What the legend calls them. By default their kernels and dims.

    Returns:
        A figure, with a second panel for those that have a kernel. Its table lists the points.
    """
    if not 1 <= len(spectra) <= _MOST_SPECTRA:
        raise InputError(f"A plot takes 1 to {_MOST_SPECTRA} spectra, not {len(spectra)}.")
    if labels and (isinstance(labels, str) or len(labels) != len(spectra)):
        raise InputError(f"Give a list of {len(spectra)} labels, one for each spectrum.")
    names = [own.name if isinstance(own, ListedSpectrum) else own.kernel.name for own in spectra]
    decay, kernels, notes = [], [], []
    for colour, found in enumerate(spectra):
        label = (
            labels[colour]
            if labels
            else f"{names[colour]}, dim {found.dim}" + (", cube" if found.space == CUBE else "")
        )
        if isinstance(found, ListedSpectrum):
            decay.append(_listed_series(found, label, colour))
            continue
        decay += _eigenvalue_series(found, label, colour)
        kernels += _kernel_series(found, label, colour)
        notes += found.remarks()
    panels = [Panel("Eigenvalues", "degree", "log₁₀ |eigenvalue|", decay, "symlog", "linear")]
    if kernels:
        title = "Kernel and truncated expansion"
        panels.append(Panel(title, "t = ⟨x, x′⟩", "h(t)", kernels, yscale="linear"))
    settings: Settings = {
        "kernel": names,
        "dim": [found.dim for found in spectra],
    }
    return Result("spectra", "", settings, panels, notes=notes)


def _listed_series(found: ListedSpectrum, label: str, colour: int) -> Series:
    """Give the eigenvalues that stand out from 0, with a band of two standard errors."""
    if found.dim is None:
        raise InputError(f"The plot is by degree, so the {found.name} needs a dim.")
    values = np.where(found.eigenvalues > _CLEAR * found.errors, found.eigenvalues, np.nan)
    band = 2 * found.errors / values / math.log(10)
    return Series(label, np.arange(len(values)), np.log10(values), Style.OBSERVED, colour, band)


def _eigenvalue_series(found: Spectrum, label: str, colour: int) -> list[Series]:
    """Give the eigenvalues and, if it is known, a line of their limiting slope through the last."""
    degrees = np.arange(found.max_degree + 1)
    logs = found.log_eigenvalues / math.log(10)
    points = Series(label, degrees, logs, Style.POINTS, colour)
    excess = found.kernel.hints.decay_excess
    if excess is None or found.space == CUBE or not np.isfinite(logs[1:]).any():
        return [points]
    power = found.dim + excess
    last = degrees[np.isfinite(logs)][-1]
    ends = np.array([max(1, last / 3), last])
    line = logs[last] - power * np.log10(ends / last)
    return [points, Series(f"limiting slope −{power}", ends, line, Style.GUIDE, colour)]


def _kernel_series(found: Spectrum, label: str, colour: int) -> list[Series]:
    cosines = np.cos(np.linspace(np.pi, 0, _ANGLES))
    if found.space == CUBE:
        cosines = cube.cosines(found.dim)[np.unique(cube.distances(cosines, dim=found.dim))]
    truncated = found.truncated_kernel(cosines)
    return [
        Series(label, cosines, found.kernel(cosines), Style.EXACT, colour),
        Series(f"up to degree {found.max_degree}", cosines, truncated, Style.BOUND, colour),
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
