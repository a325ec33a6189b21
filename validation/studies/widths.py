"""How the gap between finite networks and the infinite-width curve closes with width."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from network import Simulation, train
from spectral import InputError, Problem, limits, predict
from spectral.runtime.progress import obeys_progress
from validation.reporting.figures import BLACK, Panel, Series, Style
from validation.reporting.results import Result, as_rows
from validation.reporting.runs import ERROR_LABEL, observed_series, run_settings
from validation.reporting.statistics import normalised_error, power_law

_SMOOTH_STRIDES = 100


@dataclass(frozen=True)
class WidthGap:
    """|observed - exact| at the last step, and the half-width of its 95% interval over runs."""

    width: int
    gap: float
    margin_95: float


def require_widths(widths: Sequence[int]) -> list[int]:
    """Check the widths that an exponent is to be fitted over."""
    if np.ndim(widths) != 1 or len(widths) < 2:
        raise InputError("widths must be a list of at least two widths.")
    return [limits.require_integer("width", width, 1, limits.WIDTH) for width in widths]


@obeys_progress
def width_study(
    problem: Problem,
    simulation: Simulation | None = None,
    *,
    widths: Sequence[int],
    progress: bool = True,
) -> Result:
    """Fit how the gap to the exact curve, at the last step, closes with width.

    Args:
        problem: What to learn, with which network and steps.
        simulation: The networks to train at each width. Its own width is not used.
        widths: At least two widths.
        progress: Whether to show a progress bar.

    Returns:
        The curves and the gaps. `findings["gaps"]` has a row for each `width`, with its `gap` and
        `margin_95`. `findings["exponent"]` and `findings["exponent_stderr"]` describe the power law
        through the gaps that exceed their margin, and are NaN if too few do.
    """
    simulation = simulation or Simulation()
    widths = require_widths(widths)
    prediction = predict(problem, checkpoints=_SMOOTH_STRIDES)
    curves = [Series("exact curve", prediction.steps, prediction.error, Style.BOUND, BLACK)]
    gaps = []
    for index, width in enumerate(widths):
        runs = train(problem, replace(simulation, width=width), progress=progress)
        observed = normalised_error(runs.records["squared_error"])
        colour = index if index < BLACK else index + 1  # Black is the exact curve's.
        curves.append(observed_series(f"width {width}", runs.steps, observed, colour))
        gap = abs(observed.value[-1] - prediction.error[-1])
        gaps.append(WidthGap(width, gap, observed.margin()[-1]))
    exponent, stderr = _fit(gaps)
    fitted = f"{exponent:.2f} ± {stderr:.2f}"
    line = Series(
        f"exponent {fitted}",
        widths,
        np.array([found.gap for found in gaps]),
        band=np.array([found.margin_95 for found in gaps]),
    )
    return Result(
        kind="width",
        title=f"Target {problem.target.name}, dim {problem.dim}, {problem.architecture}",
        settings=run_settings(runs) | {"width": widths},
        panels=[
            Panel(problem.init, "step", ERROR_LABEL, curves),
            Panel(f"Gap at step {problem.steps}", "width", "|observed − exact|", [line], "log"),
        ],
        findings={"gaps": as_rows(gaps), "exponent": exponent, "exponent_stderr": stderr},
        notes=[f"Where it exceeds its margin, the gap scales as width^({fitted})."],
    )


def _fit(gaps: Sequence[WidthGap]) -> tuple[float, float]:
    """Fit a power law. A gap within its margin is noise, which would flatten the fit."""
    clear = [found for found in gaps if found.gap > found.margin_95]
    return power_law([found.width for found in clear], [found.gap for found in clear])
