"""How a finite network's kernel at initialisation approaches its limit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from network import empirical_ntk, initialise
from spectral import Architecture, gram_matrix, limits, ntk, sample_sphere
from spectral.runtime.progress import obeys_progress, progress_bar
from validation.reporting.figures import Panel
from validation.reporting.results import Result, as_rows
from validation.reporting.runs import observed_series
from validation.reporting.statistics import mean, power_law
from validation.studies.widths import require_widths


@dataclass(frozen=True)
class LayerConcentration:
    """The power of the width with which one layer's kernel approaches its limit."""

    layer: int
    exponent: float
    stderr: float
    at_largest_width: float


@obeys_progress
def kernel_concentration(
    architecture: Architecture,
    *,
    dim: int,
    widths: Sequence[int],
    runs: int = 10,
    points: int = 200,
    seed: int = 0,
    progress: bool = True,
) -> Result:
    """Measure max|H^(l) - Φ^(l)| at Gaussian initialisation against width (Theorem 1).

    H^(l) is layer l's part of a finite network's tangent kernel, and Φ^(l) its infinite-width
    limit.

    Args:
        architecture: The network.
        dim: The ambient dimension.
        widths: At least two widths.
        runs: How many networks to draw at each width.
        points: The maximum is taken over all pairs of this many random points.
        seed: The seed of the points and the networks.
        progress: Whether to show a progress bar.

    Returns:
        The mean distances. `findings["layers"]` has a row for each trained `layer`, with the fitted
        `exponent` of the width, its `stderr`, and the distance `at_largest_width`.

    >>> result = kernel_concentration(
    ...     Architecture(depth=1), dim=3, widths=[50, 5000], points=20, progress=False
    ... )
    >>> round(result.findings["layers"][0]["exponent"], 1)
    -0.5
    """
    widths = require_widths(widths)
    rng = np.random.default_rng(limits.require_seed(seed))
    size = limits.require_integer("points", points, 1, limits.POINTS)
    runs = limits.require_integer("runs", runs, 1, limits.RUNS)
    sample = sample_sphere(size, dim=limits.require_dim(dim), rng=rng)
    layers = architecture.trained_layers
    exact = np.array([gram_matrix(ntk(architecture, layers=[layer]), sample) for layer in layers])
    distances = np.empty((runs, len(widths), len(layers)))
    for run, index in progress_bar(list(np.ndindex(runs, len(widths))), shown=progress):
        network = initialise(
            architecture, dim=dim, width=widths[index], init="gaussian", seed=[rng]
        )
        distances[run, index] = np.abs(empirical_ntk(network, sample) - exact).max(axis=(1, 2))

    series, fits = [], []
    for index, layer in enumerate(layers):
        distance = mean(distances[:, :, index])
        exponent, stderr = power_law(widths, distance.value)
        label = f"layer {layer}: exponent {exponent:.2f}"
        series.append(observed_series(label, widths, distance, index))
        fits.append(LayerConcentration(layer, exponent, stderr, distance.value[np.argmax(widths)]))
    panel = Panel("Empirical NTK against its limit", "width", "max |H − Φ| by layer", series, "log")
    settings = {"dim": dim, "width": widths, "runs": runs, "points": points, "seed": seed}
    return Result(
        kind="concentration",
        title=f"{architecture}, dim {dim}, {points} points, {runs} runs",
        settings={**architecture.settings(), **settings},
        panels=[panel],
        findings={"layers": as_rows(fits)},
    )
