"""Spectral bias: each degree of the error falls at its own eigenvalue's rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from network import DegreeProbe, Simulation, train
from spectral import Problem, limits, predict
from validation.reporting.figures import Panel, Series, Style
from validation.reporting.results import Result, as_rows
from validation.reporting.runs import ERROR_LABEL, observed_series, run_settings, run_title
from validation.reporting.statistics import normalised_error

_HIGHEST_USUAL_DEGREE = 6
_HIGHEST_DEGREE = 16
_SMOOTH_POINTS = 100


@dataclass(frozen=True)
class DegreeError:
    """One degree's part of the error, over the whole error at step 0."""

    degree: int
    eigenvalue: float
    start: float
    final: float
    final_stderr: float
    predicted_final: float


def spectral_bias(
    problem: Problem,
    simulation: Simulation | None = None,
    *,
    degrees: Sequence[int] | None = None,
    progress: bool = True,
) -> Result:
    """Follow the error in each harmonic degree against its prediction.

    Args:
        problem: What to learn. Its target is a function on the sphere, since data has no degrees.
        simulation: The networks to train. The default is 20 runs at width 1000.
        degrees: The degrees to follow, each up to 16. By default the target's own, up to 6.
        progress: Whether to show a progress bar.

    Returns:
        The curves. `findings["degrees"]` has a row for each `degree`, with its `eigenvalue`, its
        part of the error at the `start`, and that part at the last step: `final`, `final_stderr`
        and `predicted_final`.
    """
    degrees = _chosen_degrees(problem, degrees)
    runs = train(problem, simulation, probes=[DegreeProbe(max(degrees))], progress=progress)
    smooth = np.linspace(0, problem.steps, _SMOOTH_POINTS, dtype=int)
    prediction = predict(problem, checkpoints=np.union1d(runs.steps, smooth))
    energies = runs.records["degree_energy"]
    start = np.full(len(energies), prediction.start)
    series, errors = [], []
    for colour, degree in enumerate(degrees):
        observed = normalised_error(energies[:, :, degree], start)
        exact = prediction.error_of_degree(degree)
        series += [
            observed_series(f"degree {degree}", runs.steps, observed, colour),
            Series(f"degree {degree}, predicted", prediction.steps, exact, Style.EXACT, colour),
        ]
        errors.append(
            DegreeError(
                degree=degree,
                eigenvalue=prediction.modes.eigenvalues[degree],
                start=exact[0],
                final=observed.value[-1],
                final_stderr=observed.stderr[-1],
                predicted_final=exact[-1],
            )
        )
    return Result(
        kind="spectral-bias",
        title=run_title(runs),
        settings=run_settings(runs),
        panels=[Panel(f"{problem.init}: error by degree", "step", ERROR_LABEL, series)],
        findings={"degrees": as_rows(errors)},
    )


def _chosen_degrees(problem: Problem, degrees: Sequence[int] | None) -> list[int]:
    target = problem.domain.require_degrees()
    if degrees is None or len(degrees) == 0:
        return [k for k in target.energies if k <= _HIGHEST_USUAL_DEGREE] or [0]
    return [limits.require_integer("A degree", k, 0, _HIGHEST_DEGREE) for k in degrees]
