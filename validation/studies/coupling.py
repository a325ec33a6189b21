"""How closely the two-layer network follows its pseudo-network, against width."""

import math
from collections.abc import Sequence

import numpy as np

from network import TwoLayer
from network.adversarial.losses import loss_derivatives
from spectral import lift, limits, sample_sphere
from spectral.arrays import Array
from spectral.runtime.progress import progress_bar
from validation.comparison.validate import observed_series
from validation.reporting.figures import Panel
from validation.reporting.results import Result
from validation.reporting.statistics import mean, power_law
from validation.studies.finite_width import require_widths

# Each quantity's panel, and the exponent of the width in the paper's bound on it.
_QUANTITIES = {
    "mean worst push, R = 1": ("Output gap", -1 / 6),
    "worst gap, R = 1": ("Output gap", -1 / 6),
    "worst gap, R = 4": ("Output gap", -1 / 6),
    "trained gap, R = 1": ("Output gap", -1 / 6),
    "flippable units": ("Sign flips", 5 / 6),
    "trained flips": ("Sign flips", 5 / 6),
    "shared derivative, 1 point": ("Gradient gap", 13 / 24),
    "shared derivative, 8 points": ("Gradient gap", 13 / 24),
    "own derivatives, 1 point": ("Gradient gap", 13 / 24),
}


def coupling_study(
    *, widths: Sequence[int], dim: int = 8, runs: int = 10, seed: int = 0, progress: bool = True
) -> Result:
    """Measure the output gap, sign flips and gradient gap, and fit their exponents."""
    widths = require_widths(widths)
    rng = np.random.default_rng(limits.require_seed(seed))
    runs = limits.require_integer("runs", runs, 1, limits.RUNS)
    values = np.empty((runs, len(widths), len(_QUANTITIES)))
    limits.require_memory("The coupling study", 8 * 64 * 6 * max(widths))
    for run, index in progress_bar(list(np.ndindex(runs, len(widths))), shown=progress):
        values[run, index] = _measure(TwoLayer.draw(dim=dim, width=widths[index], seed=rng), rng)
    panels: dict[str, Panel] = {}
    rows = []
    for column, (name, (title, claimed)) in enumerate(_QUANTITIES.items()):
        measured = mean(values[:, :, column])
        slope, stderr = power_law(widths, measured.value)
        series = panels[title].series if title in panels else []
        line = observed_series(f"{name}: {slope:.2f}", widths, measured, len(series))
        panels[title] = Panel(
            f"{title} (paper's exponent {claimed:.2f})",
            "width",
            title.lower(),
            [*series, line],
            "log",
        )
        rows.append(
            {"quantity": name, "slope": slope, "stderr": stderr, "paper_exponent": claimed}
            | {"at_largest_width": measured.value[np.argmax(widths)]}
            | {"median_at_largest_width": np.median(values[:, np.argmax(widths), column])}
        )
    settings = {"dim": dim, "width": widths, "runs": runs, "seed": seed}
    title = f"Network against pseudo-network, with fitted slopes: dim {dim}, {runs} runs"
    return Result("coupling", title, settings, list(panels.values()), {"slopes": rows})


def _measure(network: TwoLayer, rng: np.random.Generator) -> list[float]:
    dim, width = network.start.shape
    points, training = (lift(sample_sphere(size, dim=dim - 1, rng=rng)) for size in (64, 8))
    labels, reach = np.resize([1.0, -1.0], 8), width ** (-2 / 3)
    before, trained = network.before(points), _train_clipped(network, training, labels, reach)
    return [
        _pushes(network, points, reach)[0].mean(),
        worst_gap(network, points, reach).max(),
        worst_gap(network, points, 4 * reach).max(),
        np.abs(trained(points) - trained.pseudo(points)).max(),
        (np.abs(before) < reach).sum(axis=1).mean(),
        ((trained.before(points) >= 0) != (before >= 0)).sum(axis=1).mean(),
        _flipped_gradient_gap(network, training[:1], labels[:1]),
        _flipped_gradient_gap(network, training, labels),
        _own_derivative_gap(network, training[:1]),
    ]


def _pushes(network: TwoLayer, points: Array, reach: float) -> tuple[Array, Array]:
    """Give how far moving each unit by `reach` can raise, and lower, f - g."""
    slack = np.maximum(reach - np.abs(network.before(points, at_start=True)), 0)
    return slack @ np.maximum(network.readout, 0), slack @ np.maximum(-network.readout, 0)


def worst_gap(network: TwoLayer, points: Array, reach: float) -> Array:
    """Give the exact largest |f - g| at each point, over all ΔW with unit norms up to `reach`."""
    up, down = _pushes(network, points, reach)
    start = network.moved(0 * network.change)(points)
    return np.asarray(np.maximum(start + up, down - start))


def _train_clipped(network: TwoLayer, points: Array, labels: Array, reach: float) -> TwoLayer:
    size = len(network.bias) ** (-1 / 3) / math.sqrt(30)
    for _ in range(30):
        derivatives = loss_derivatives("absolute", network(points), labels)
        change = network.change - network.gradient(points, size * derivatives)
        network = network.moved(change * reach / np.maximum(np.linalg.norm(change, axis=0), reach))
    return network


def _gradient_gap(network: TwoLayer, points: Array, real: Array, pseudo: Array) -> float:
    difference = network.gradient(points, real) - network.gradient(points, pseudo, pseudo=True)
    return float(np.linalg.norm(difference, axis=0).sum())


def _flipped_gradient_gap(network: TwoLayer, points: Array, derivatives: Array) -> float:
    """Push each unit by m^(-5/8) towards a flip at the point where it is nearest to one."""
    before, units = network.before(points), np.arange(len(network.bias))
    nearest = np.abs(before).argmin(axis=0)
    change = -(len(units) ** (-5 / 8)) * np.sign(before[nearest, units]) * points[nearest].T
    return _gradient_gap(network.moved(change), points, derivatives, derivatives)


def _own_derivative_gap(network: TwoLayer, point: Array) -> float:
    """Give the largest gap in training when f and g each use their own loss derivative."""
    width, label, largest = len(network.bias), np.array([0.25]), 0.0
    for _ in range(150):
        real, pseudo = (
            loss_derivatives("absolute", f(point), label) for f in (network, network.pseudo)
        )
        if network.radius <= width ** (2 / 3 - 5 / 8):
            largest = max(largest, _gradient_gap(network, point, real, pseudo))
        network = network.moved(
            network.change - network.gradient(point, 0.01 * width ** (-1 / 3) * real)
        )
    return largest
