"""A module's or an optimiser's runs as words, tables and figures."""

import math
from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from network import Simulation
from network.own.setup import OwnTraining
from spectral import Problem
from spectral.arrays import Array
from validation.comparison.own.evidence import Evidence, error_of_degree
from validation.comparison.own.judging import Judgement, judge
from validation.comparison.pairing import RIVAL_FACTOR
from validation.comparison.scores import score_columns, score_notes, score_panels
from validation.comparison.verdict import Verdict
from validation.reporting.figures import BLACK, PINK, Panel, Series, Style
from validation.reporting.results import Result, Row, Settings, rows_of
from validation.reporting.runs import ERROR_LABEL, observed_series, run_settings, target_and_place
from validation.reporting.statistics import Measured, normalised_error

Axis = Callable[[Array], Array]
"""Turns steps into positions on the horizontal axis."""


def own_settings(evidence: Evidence) -> Settings:
    """Give everything that the numbers depend on, and nothing of a network that was not used."""
    settings, own = run_settings(evidence.runs), evidence.own
    if own.modules:
        unused = {*evidence.runs.problem.architecture.settings(), "init", "width"}
        settings = {name: value for name, value in settings.items() if name not in unused}
        settings["model"] = own.modules.name
    return settings | {"optimiser": own.optimiser_name}


def own_title(problem: Problem, simulation: Simulation, own: OwnTraining | None) -> str:
    """Describe the target and the networks in two short lines, which leave the optimiser out."""
    network = f"depth {problem.architecture.depth}, width {simulation.width}, {problem.init}"
    if own and own.modules:
        network = own.modules.name
    count = "1 run" if simulation.runs == 1 else f"{simulation.runs} runs"
    return f"Target {target_and_place(problem)}\n{network}, {count}"


def optimiser_label(problem: Problem, own: OwnTraining | None) -> str:
    """Name the optimiser with its step size."""
    momentum = problem.optimiser.momentum
    name = f"SGD(momentum={momentum:g})" if momentum else "SGD"
    return f"{own.optimiser_name if own else name}, lr {problem.lr:g}"


def degree_curves(evidence: Evidence, x: Axis = np.asarray) -> tuple[list[Series], list[Row]]:
    """Give the lines of each degree's error, and a row of its first and last values."""
    runs, prediction = evidence.runs, evidence.prediction
    series, rows = [], []
    for colour, degree in enumerate(evidence.degrees):
        observed, label = error_of_degree(runs, degree), f"degree {degree}"
        series.append(observed_series(label, x(runs.steps), observed, colour))
        row: Row = {
            "degree": degree,
            "start": observed.value[0],
            "final": observed.value[-1],
            "final_stderr": observed.stderr[-1],
        }
        if prediction is not None:
            found = prediction.of_degrees([degree])
            steps, values, stderrs = prediction.steps, found.value[:, 0], found.stderr[:, 0]
            row["eigenvalue"] = prediction.problem.dynamics.eigenvalue(degree)
        elif evidence.linearised is not None:
            steps, (values, stderrs, _) = runs.steps, error_of_degree(evidence.linearised, degree)
        else:
            rows.append(row)
            continue
        series.append(Series(f"{label}, predicted", x(steps), values, Style.EXACT, colour))
        rows.append(row | {"predicted_final": values[-1], "predicted_stderr": stderrs[-1]})
    return series, rows


def own_result(evidence: Evidence, shown: Array, x: Axis, xlabel: str) -> Result:
    """Give what `validate` returns, with a row of the table for each of the `shown` steps."""
    runs, judgement, columns = evidence.runs, judge(evidence), _columns(evidence)
    verdict = judgement.verdict.value if judgement else None
    title = f"{optimiser_label(runs.problem, evidence.own)}: {verdict or 'no prediction'}"
    panels = [Panel(title, xlabel, ERROR_LABEL, _whole_curves(evidence, x))]
    by_degree, degree_rows = degree_curves(evidence, x)
    if by_degree:
        panels.append(Panel("Error by degree", xlabel, ERROR_LABEL, by_degree))
    panels += score_panels(runs, None, x, xlabel)
    findings = (asdict(judgement) if judgement else {}) | {"verdict": verdict}
    if evidence.prediction is not None:
        findings["stable_lr"] = evidence.prediction.stable_lr
    rows = np.searchsorted(runs.steps, shown)
    return Result(
        kind="validate",
        title=own_title(runs.problem, runs.simulation, evidence.own),
        settings=own_settings(evidence),
        panels=panels,
        findings=findings | {"degrees": degree_rows},
        notes=_notes(evidence, judgement, columns),
        rows=rows_of({name: values[rows] for name, values in columns.items()}),
    )


def _columns(evidence: Evidence) -> dict[str, Array]:
    runs, prediction = evidence.runs, evidence.prediction
    measured = {"observed": normalised_error(runs.records["squared_error"])}
    if prediction is not None:
        rows = np.searchsorted(prediction.steps, runs.steps)
        measured["predicted"] = Measured(prediction.error[rows], prediction.error_stderr[rows], 0)
    if evidence.linearised is not None:
        linear = normalised_error(evidence.linearised.records["squared_error"])
        measured |= {"predicted": measured.get("predicted", linear), "linearised": linear}
    measured |= {f"degree_{degree}": error_of_degree(runs, degree) for degree in evidence.degrees}
    columns = {"step": runs.steps}
    for name, (values, stderrs, _) in measured.items():
        columns |= {name: values, f"{name}_stderr": stderrs}
    columns["lr_sum"] = runs.problem.step_sizes.elapsed(runs.steps)
    return columns | score_columns(runs, None, runs.steps)


def _whole_curves(evidence: Evidence, x: Axis) -> list[Series]:
    runs, prediction = evidence.runs, evidence.prediction
    observed = normalised_error(runs.records["squared_error"])
    series = [observed_series("trained, with 95% band over runs", x(runs.steps), observed)]
    if evidence.linearised is not None:
        linear = normalised_error(evidence.linearised.records["squared_error"])
        series.append(observed_series("linearised", x(runs.steps), linear, PINK))
    if prediction is not None:
        label = "predicted from the measured spectrum"
        series.append(Series(label, x(prediction.steps), prediction.error, Style.EXACT, BLACK))
    return series


def _notes(evidence: Evidence, judgement: Judgement | None, columns: dict[str, Array]) -> list[str]:
    def last(name: str) -> str:
        value, stderr = columns[name][-1], columns[f"{name}_stderr"][-1]
        return f"{value:.3g}" + (f" ± {stderr:.2g}" if math.isfinite(stderr) else "")

    final = f"At step {evidence.runs.steps[-1]} the error is {last('observed')} of its start."
    remarks = [*evidence.remarks, *evidence.runs.problem.domain.remarks]
    scores = score_notes(evidence.runs, None)
    if judgement is None:
        return [*remarks, final, *scores]
    final += f" The prediction is {last('predicted')}."
    if evidence.prediction is not None:
        final += f" Linearised, the modules reach {last('linearised')}."
    verdict = f"Verdict: {judgement.verdict}. {_reason(judgement, evidence.prediction is not None)}"
    return [final, verdict, *scores, *remarks]


def _reason(judgement: Judgement, has_spectrum: bool) -> str:
    reasons = []
    if (step := judgement.kernel_moves_from_step) is not None:
        reasons.append(
            f"The real modules leave the linearised ones by step {step}: their kernel moves."
        )
    elif judgement.verdict == Verdict.AGREES:
        reasons.append("The real modules stay with the linearised ones throughout.")
    if (step := judgement.spectrum_fails_from_step) is not None:
        reasons.append(
            f"Even linearised, the modules leave the prediction by step {step}: their kernels "
            "differ too much between the harmonics of one degree, or between runs."
        )
    elif judgement.verdict == Verdict.INCONCLUSIVE:
        reasons.append(
            "The runs vary too much, or learn too little, to test the starting kernel's "
            "prediction. Use more runs, test points or steps."
        )
    elif has_spectrum and judgement.verdict != Verdict.DISAGREES:
        reasons.append(
            "Linearised, they follow the measured spectrum, and rule out one that is off by a "
            f"factor of {RIVAL_FACTOR:g}."
        )
    return " ".join(reasons)
