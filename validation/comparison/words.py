"""A comparison in words."""

import math

from validation.comparison.departures import BoundStatus
from validation.comparison.judging import Comparison
from validation.comparison.pairing import RIVAL_FACTOR
from validation.comparison.verdict import Remedy, Verdict

_BOUNDS = {
    "corollary4_paper": "Corollary 4's first term, as stated",
    "corollary4": "Corollary 4's first term, with the sound rate",
    "corollary4_paper_full": "Corollary 4's full bound",
    "theorem3": "Theorem 3's first term",
}
_STATUSES = {
    BoundStatus.HOLDS: "holds",
    BoundStatus.EXCEEDED: "the runs lie above it at step {step}",
    BoundStatus.UNCLEAR: "the runs lie above it at step {step}, but are too few to be sure",
}


def comparison_notes(comparison: Comparison) -> list[str]:
    """Give the verdict with its reasons, the last error, the bounds and the theory's remarks."""
    error, stderr = comparison.observed.value[-1], comparison.observed.stderr[-1]
    prediction = comparison.prediction
    unsure = _plus_minus(prediction.error_stderr[-1]) if prediction.error_stderr[-1] else ""
    return [
        f"Verdict: {comparison.verdict}. {_speed(comparison)} {_reason(comparison)}",
        f"At step {comparison.runs.steps[-1]} the error is {error:.4g}{_plus_minus(stderr)} of "
        f"its start. The prediction is {prediction.error[-1]:.4g}{unsure}.",
        *(
            f"{_BOUNDS[name]}: {_STATUSES[bound.status].format(step=bound.step)}."
            for name, bound in comparison.bounds.items()
            if name in _BOUNDS
        ),
        *prediction.remarks(),
    ]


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
        doubt = "Later they lie far from the curve, but that may be chance."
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
