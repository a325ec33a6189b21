"""Pictures of spectra."""

import math

import numpy as np

from spectral import GramSpectrum, InputError, Spectrum
from validation.reporting.figures import Panel, Series
from validation.reporting.results import Result

_MOST_SPECTRA = 24


def plot_spectra(*spectra: Spectrum) -> Result:
    """Show eigenvalues with their asymptotic slope, and each kernel beside its expansion.

    The slope is the known limit and is never fitted: in high dimension it sets in very late.
    """
    if not 1 <= len(spectra) <= _MOST_SPECTRA:
        raise InputError(f"A plot takes 1 to {_MOST_SPECTRA} spectra, not {len(spectra)}.")
    decay, kernels, notes = [], [], []
    cosines = np.cos(np.linspace(np.pi, 0, 301))
    for colour, found in enumerate(spectra):
        label, degrees = f"{found.kernel}, dim {found.dim}", np.arange(found.max_degree + 1)
        logs = found.log_eigenvalues / math.log(10)
        decay.append(Series(label, degrees, logs, "points", colour))
        if found.kernel.hints.decay_excess is not None and np.isfinite(logs[1:]).any():
            power, last = (
                found.dim + found.kernel.hints.decay_excess,
                degrees[np.isfinite(logs)][-1],
            )
            ends = np.array([max(1, last / 3), last])
            line = logs[last] - power * np.log10(ends / last)
            decay.append(Series(f"limiting slope −{power}", ends, line, "guide", colour))
        kernels.append(Series(label, cosines, found.kernel(cosines), "exact", colour))
        partial = found.truncated_kernel(cosines)
        kernels.append(
            Series(f"up to degree {found.max_degree}", cosines, partial, "bound", colour)
        )
        notes += found.remarks()
    panels = [
        Panel("Eigenvalues", "degree", "log₁₀ |eigenvalue|", decay, "symlog", "linear"),
        Panel("Kernel and truncated expansion", "t = ⟨x, x′⟩", "h(t)", kernels, yscale="linear"),
    ]
    settings = {
        "kernel": [found.kernel.name for found in spectra],
        "dim": [found.dim for found in spectra],
    }
    return Result("spectra", "", settings, panels, notes=notes)


def plot_gram_spectrum(found: GramSpectrum) -> Result:
    """Show a data set's eigenvalues, and how much of the labels the leading ones hold."""
    table = found.table()
    values = [Series("", table["position"], found.eigenvalues, "points")]
    panels = [Panel("Eigenvalues of Gram/n", "position", "eigenvalue", values, "log")]
    if found.label_energies is not None:
        shares = [Series("", table["position"], table["cumulative_label_share"], "exact")]
        panels.append(
            Panel(
                "Alignment", "eigenvectors", "share of the labels' energy", shares, "log", "linear"
            )
        )
    return Result("gram", f"{found.kernel} on {found.data}", dict(table.settings), panels)
