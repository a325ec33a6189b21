"""Spectral bias: each degree of the error falls at its own eigenvalue's rate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from torch import nn

from network import DegreeProbe, Simulation, train
from network.modules.makers import Maker
from network.own.optimisers import OptimiserMaker
from network.own.setup import OwnTraining, read_own
from network.probes.degrees import usual_degrees
from spectral import Problem, limits, predict
from spectral.errors import require_type
from spectral.runtime.progress import obeys_progress
from validation.comparison.own.evidence import Evidence, gather
from validation.comparison.own.report import degree_curves, optimiser_label, own_settings, own_title
from validation.reporting.figures import Panel, Series, Style
from validation.reporting.results import Result, as_rows
from validation.reporting.runs import ERROR_LABEL, observed_series, run_settings, run_title
from validation.reporting.statistics import normalised_error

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


@obeys_progress
def spectral_bias(
    problem: Problem,
    simulation: Simulation | None = None,
    *,
    model: Maker | nn.Module | None = None,
    optimiser: OptimiserMaker | Sequence[OptimiserMaker] | None = None,
    degrees: Sequence[int] | None = None,
    progress: bool = True,
) -> Result:
    """Follow the error in each harmonic degree against its prediction.

    Args:
        problem: What to learn. Its target is a function on the sphere, since data has no degrees.
        simulation: The networks to train. The default is 20 runs at width 1000.
        model: A maker of torch modules, as `train` takes it. Under SGD the prediction then comes
            from their measured spectrum.
        optimiser: One of torch's, as `train` takes it, or a list of them to set side by side on
            the same weights and samples. Only plain SGD, with any momentum, has a prediction.
        degrees: The degrees to follow, each up to 16. By default the target's own, up to 6.
        progress: Whether to show a progress bar.

    Returns:
        The curves. `findings["degrees"]` has a row for each `degree`, with its `eigenvalue`, its
        part of the error at the `start`, and that part at the last step: `final`, `final_stderr`
        and `predicted_final`. With a list of optimisers each row names its `optimiser`. Where no
        theory applies, the eigenvalue and the prediction are left out.
    """
    require_type("problem", problem, Problem)
    simulation, degrees = simulation or Simulation(), _chosen_degrees(problem, degrees)

    def study(problem: Problem, own: OwnTraining | None) -> Result:
        if own is None:
            return _of_built_in(problem, simulation, degrees, progress)
        evidence = gather(
            problem, simulation, own, degrees, always_linearise=False, progress=progress
        )
        return _of_own(evidence)

    if not isinstance(optimiser, list | tuple):
        return study(*read_own(problem, simulation, model, cast(OptimiserMaker | None, optimiser)))
    limits.require_integer("The number of optimisers", len(optimiser), 1, limits.OPTIMISERS)
    # Every optimiser is tried before the first one trains.
    jobs = [read_own(problem, simulation, model, each) for each in optimiser]
    labels = [optimiser_label(*job) for job in jobs]
    title = own_title(problem, simulation, jobs[0][1])
    return _side_by_side([study(*job) for job in jobs], labels, title)


def _of_own(evidence: Evidence) -> Result:
    series, rows = degree_curves(evidence)
    notes = [*evidence.remarks]
    if evidence.prediction is not None:
        notes.append(
            "The prediction takes the starting kernel to stay as it is, and to treat all harmonics "
            "of a degree alike. `validate` tests both."
        )
    label = optimiser_label(evidence.runs.problem, evidence.own)
    return Result(
        kind="spectral-bias",
        title=own_title(evidence.runs.problem, evidence.runs.simulation, evidence.own),
        settings=own_settings(evidence),
        panels=[Panel(label, "step", ERROR_LABEL, series)],
        findings={"degrees": rows},
        notes=notes,
    )


def _side_by_side(results: list[Result], labels: list[str], title: str) -> Result:
    """Join the studies of several optimisers, with a panel for each."""
    panels, rows = [], []
    for result, label in zip(results, labels, strict=True):
        panels.append(replace(result.panels[0], title=label))
        rows += [{"optimiser": label} | row for row in result.findings["degrees"]]
    varying = ("lr", "momentum", "optimiser")
    settings = {name: value for name, value in results[0].settings.items() if name not in varying}
    return Result(
        kind="spectral-bias",
        title=title,
        settings=settings | {"optimiser": labels},
        panels=panels,
        findings={"degrees": rows},
        notes=list(dict.fromkeys(note for result in results for note in result.notes)),
    )


def _of_built_in(
    problem: Problem, simulation: Simulation, degrees: list[int], progress: bool
) -> Result:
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
    problem.domain.require_degrees()
    if degrees is None or len(degrees) == 0:
        return usual_degrees(problem)
    return [limits.require_integer("A degree", k, 0, _HIGHEST_DEGREE) for k in degrees]
