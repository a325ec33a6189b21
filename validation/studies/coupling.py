"""How closely the two-layer network follows its pseudo-network, against width."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from network import TwoLayer
from spectral import lift, limits, sample_sphere
from spectral.runtime.progress import obeys_progress, progress_bar
from validation.reporting.figures import Panel, Series
from validation.reporting.results import Result, as_rows
from validation.reporting.runs import observed_series
from validation.reporting.statistics import mean, power_law
from validation.studies import coupling_gaps as gaps
from validation.studies.widths import require_widths

_TEST_POINTS = 64
_TRAINING_POINTS = 8
_BYTES_PER_UNIT = 6 * 8 * _TEST_POINTS
"""About six float64 arrays are alive at once, each with a value for every unit and test point."""


class _Claim(NamedTuple):
    """One of the paper's bounds, and the exponent of the width in it. Each has a panel."""

    title: str
    exponent: float


_OUTPUT_GAP = _Claim("Output gap", -1 / 6)
_SIGN_FLIPS = _Claim("Sign flips", 5 / 6)
_GRADIENT_GAP = _Claim("Gradient gap", 13 / 24)


class _Quantity(NamedTuple):
    """Something measured, and the bound that covers it."""

    claim: _Claim
    name: str


@dataclass(frozen=True)
class CouplingSlope:
    """The fitted exponent of the width in one quantity's mean, beside the paper's."""

    quantity: str
    slope: float
    stderr: float
    paper_exponent: float
    at_largest_width: float
    median_at_largest_width: float


@obeys_progress
def coupling_study(
    *, widths: Sequence[int], dim: int = 8, runs: int = 10, seed: int = 0, progress: bool = True
) -> Result:
    """Measure how far the two-layer network is from its pseudo-network, and fit the exponents.

    The pseudo-network is linear in the weights, since it keeps each unit on or off as it was at
    the start. The paper bounds the gap in output, the units that flip, and the gap in gradient.

    Args:
        widths: At least two widths.
        dim: The inputs' dimension, with the constant coordinate that `lift` adds.
        runs: How many networks to draw at each width.
        seed: The seed of the points and the networks.
        progress: Whether to show a progress bar.

    Returns:
        A panel for each bound. `findings["slopes"]` has a row for each `quantity`, with its fitted
        `slope` and `stderr`, the `paper_exponent`, and its mean `at_largest_width` and
        `median_at_largest_width`.
    """
    widths = require_widths(widths)
    rng = np.random.default_rng(limits.require_seed(seed))
    runs = limits.require_integer("runs", runs, 1, limits.RUNS)
    limits.require_memory("The coupling study", _BYTES_PER_UNIT * max(widths))
    values: dict[_Quantity, np.ndarray] = defaultdict(lambda: np.empty((runs, len(widths))))
    for run, index in progress_bar(list(np.ndindex(runs, len(widths))), shown=progress):
        network = TwoLayer.draw(dim=dim, width=widths[index], seed=rng)
        for quantity, value in _measure(network, rng).items():
            values[quantity][run, index] = value

    lines: dict[_Claim, list[Series]] = defaultdict(list)
    slopes = []
    widest = np.argmax(widths)
    for (claim, name), samples in values.items():
        measured = mean(samples)
        slope, stderr = power_law(widths, measured.value)
        colour = len(lines[claim])
        lines[claim].append(observed_series(f"{name}: {slope:.2f}", widths, measured, colour))
        median = float(np.median(samples[:, widest]))
        slopes.append(
            CouplingSlope(name, slope, stderr, claim.exponent, measured.value[widest], median)
        )
    return Result(
        kind="coupling",
        title=f"Network against pseudo-network, with fitted slopes: dim {dim}, {runs} runs",
        settings={"dim": dim, "width": widths, "runs": runs, "seed": seed},
        panels=[_panel(claim, series) for claim, series in lines.items()],
        findings={"slopes": as_rows(slopes)},
    )


def _panel(claim: _Claim, series: list[Series]) -> Panel:
    title = f"{claim.title} (paper's exponent {claim.exponent:.2f})"
    return Panel(title, "width", claim.title.lower(), series, xscale="log")


def _measure(network: TwoLayer, rng: np.random.Generator) -> dict[_Quantity, float]:
    """Measure every quantity on one network, at fresh points."""
    dim, width = network.start.shape
    points = lift(sample_sphere(_TEST_POINTS, dim=dim - 1, rng=rng))
    training = lift(sample_sphere(_TRAINING_POINTS, dim=dim - 1, rng=rng))
    labels = np.resize([1.0, -1.0], _TRAINING_POINTS)
    reach = width ** (-2 / 3)
    before = network.before(points)
    trained = gaps.train_within_reach(network, training, labels, reach)
    push_up, _ = gaps.worst_pushes(network, points, reach)
    flipped = (trained.before(points) >= 0) != (before >= 0)
    by_claim = {
        _OUTPUT_GAP: {
            "mean worst push, R = 1": push_up.mean(),
            "worst gap, R = 1": gaps.worst_gap(network, points, reach).max(),
            "worst gap, R = 4": gaps.worst_gap(network, points, 4 * reach).max(),
            "trained gap, R = 1": np.abs(trained(points) - trained.pseudo(points)).max(),
        },
        _SIGN_FLIPS: {
            "flippable units": (np.abs(before) < reach).sum(axis=1).mean(),
            "trained flips": flipped.sum(axis=1).mean(),
        },
        _GRADIENT_GAP: {
            "shared derivative, 1 point": gaps.shared_derivative_gap(
                network, training[:1], labels[:1]
            ),
            "shared derivative, 8 points": gaps.shared_derivative_gap(network, training, labels),
            "own derivatives, 1 point": gaps.own_derivative_gap(network, training[:1]),
        },
    }
    return {
        _Quantity(claim, name): value
        for claim, measured in by_claim.items()
        for name, value in measured.items()
    }
