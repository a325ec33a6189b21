"""A comparison in words."""

import math
from collections import defaultdict

import numpy as np

from validation.comparison.departures import Bound, BoundStatus
from validation.comparison.judging import Comparison
from validation.comparison.pairing import RIVAL_FACTOR
from validation.comparison.scores import score_notes
from validation.comparison.verdict import Remedy, Verdict
from validation.comparison.whole_curve import WholeCurve
from validation.forecasting.report import basis, causes, outcome

_BOUNDS = {
    "corollary4_paper": "Corollary 4's first term as stated",
    "corollary4": "Corollary 4's first term with the sound rate",
    "corollary4_paper_full": "Corollary 4's full bound",
    "theorem3": "Theorem 3's first term",
}
_STATUSES = {
    BoundStatus.HOLDS: "The runs stay below {bound}.",
    BoundStatus.EXCEEDED: "At step {step} the runs lie above {bound}.",
    BoundStatus.UNCLEAR: "At step {step} the runs lie above {bound}, but are too few to be sure.",
}


def comparison_notes(comparison: Comparison) -> list[str]:
    """Say how far the error fell and whether that was predicted, then why, and the bounds last."""
    notes = [
        _answer(comparison),
        f"Verdict: {comparison.verdict}. {_speed(comparison)} {_reason(comparison)}",
        *score_notes(comparison.runs, comparison.prediction),
    ]
    if whole := comparison.whole_curve:
        notes += [f"The whole curve: {_against_forecast(whole)}", *causes(whole.forecast)]
        notes.append(f"The forecast is measured, not derived. {basis(whole.forecast)}")
    elif comparison.finite_width_from_step is not None:
        notes.append("Ask for the forecast (--forecast) to test the rest of the curve.")
    if comparison.runs.simulation.runs > 1:
        on_data = comparison.runs.problem.domain.harmonic_target is None
        notes.append(f"A ± is one standard error{', for these very points' if on_data else ''}.")
    return [*notes, *comparison.prediction.remarks(), _bounds(comparison)]


def _answer(comparison: Comparison) -> str:
    error, stderr = comparison.observed.value[-1], comparison.observed.stderr[-1]
    prediction, whole = comparison.prediction, comparison.whole_curve
    unsure = _plus_minus(prediction.error_stderr[-1]) if prediction.error_stderr[-1] else ""
    words = (
        f"In {comparison.runs.steps[-1]:,} steps the error {'rose' if error > 1 else 'fell'} to "
        f"{error:.3g}{_plus_minus(stderr)} of its start. "
    )
    if whole is None or math.isnan(whole.forecast.value[-1]):
        return f"{words}At infinite width the prediction is {prediction.error[-1]:.3g}{unsure}."
    forecast = whole.forecast
    return (
        f"{words}The forecast for this width is {forecast.value[-1]:.3g} (95%: "
        f"{forecast.low[-1]:.3g} to {forecast.high[-1]:.3g}), and at infinite width the prediction "
        f"is {prediction.error[-1]:.3g}{unsure}."
    )


def _against_forecast(whole: WholeCurve) -> str:
    forecast = whole.forecast
    if whole.verdict == Verdict.DISAGREES:
        return f"the runs leave the forecast by step {whole.parting_step:,}."
    if whole.verdict == Verdict.AGREES:
        return (
            f"the runs follow the forecast to step {forecast.steps[-1]:,}, with no clear gap. "
            f"The largest is {whole.largest_gap:.0%}."
        )
    if np.isnan(forecast.value).any():
        return f"inconclusive. The forecast says: {outcome(forecast)}"
    return "inconclusive. More runs are needed to tell whether they follow the forecast."


def _bounds(comparison: Comparison) -> str:
    """Name together the bounds that fared alike."""
    alike: dict[Bound, list[str]] = defaultdict(list)
    for name, words in _BOUNDS.items():
        if name in comparison.bounds:
            alike[comparison.bounds[name]].append(words)
    outcomes = [
        _STATUSES[outcome.status].format(bound=", and ".join(names), step=outcome.step)
        for outcome, names in alike.items()
    ]
    return comparison.prediction.bounds_remark(*outcomes)


def _plus_minus(margin: float) -> str:
    return f" ± {margin:.2g}" if math.isfinite(margin) else ""


def _speed(comparison: Comparison) -> str:
    speed, runs = comparison.speed, comparison.runs.simulation.runs
    if not speed.runs:
        return f"No run has met a sample that moves it by step {comparison.paired_to_step}."
    if speed.runs == 1:
        subject = "The one run" if runs == 1 else "Only one run has moved, and it"
        return f"{subject} starts at {speed.value:.3g} times the predicted speed."
    subject = "The runs" if speed.runs == runs else f"The {speed.runs} runs that have moved"
    return (
        f"{subject} start at {speed.value:.3g} times the predicted speed "
        f"(95%: {speed.value - speed.margin():.3g} to {speed.value + speed.margin():.3g})."
    )


def _reason(comparison: Comparison) -> str:
    excluded = f"That rules out a kernel that is off by a factor of {RIVAL_FACTOR:g}"
    if comparison.verdict == Verdict.AGREES:
        return f"{excluded}, and no rate or checkpoint clearly differs."
    if comparison.verdict == Verdict.AGREES_EARLY:
        return f"{excluded}. Finite width takes over by step {comparison.parting_step}."
    if comparison.remedy is None:
        return f"{_difference(comparison)} The runs contradict this kernel."
    if comparison.speed.verdict == Verdict.AGREES:
        doubt = "Later they lie far from the infinite-width curve, but are too few to be sure."
    else:
        doubt = f"A kernel that is off by a factor of {RIVAL_FACTOR:g} is not ruled out."
    return f"{doubt} {_advice(comparison.remedy)}"


def _difference(comparison: Comparison) -> str:
    if comparison.speed.verdict == Verdict.DISAGREES:
        return "Neither chance nor finite width explains that."
    degrees = [str(rate.degree) for rate in comparison.rates if rate.verdict == Verdict.DISAGREES]
    if degrees:
        return f"But the rate differs from the eigenvalue at degree {', '.join(degrees)}."
    return (
        f"But they leave the curve by step {comparison.parting_step}, "
        "and the network's own kernel explains the gap."
    )


def _advice(remedy: Remedy) -> str:
    if remedy.steps:
        return f"Most runs have not moved yet: train for {remedy.steps} steps or more."
    if remedy.width:
        runs = f" and about {remedy.runs} runs" if remedy.runs else ""
        return f"At this width the speed may be biased: use width {remedy.width}{runs}."
    if remedy.runs:
        return f"About {remedy.runs} runs should settle it."
    return "The target rests on samples too rare for more runs to settle it."
