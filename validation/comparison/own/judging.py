"""Judge a module's runs, by two questions that the linearised runs keep apart.

Does the spectrum by degree describe the starting kernel? Then the linearised runs follow the
prediction. Does the kernel stay as it was? Then the real runs follow the linearised ones.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from network import Runs
from spectral import DivergenceError, InputError, Prediction, predict
from validation.comparison.departures import Gaps, luck_of_draw, parting_index
from validation.comparison.own.evidence import Evidence, error_of_degree
from validation.comparison.pairing import RIVAL_FACTOR
from validation.comparison.verdict import FALSE_AGREEMENT, ROUNDING, Verdict
from validation.reporting.statistics import Measured, normal_quantile, normalised_error

_WIDEST_MARGIN = math.log(1.25)
"""Runs agree with a curve only if they also lie within this of it, with 95% confidence."""
_LEAST_GAP = 0.01
"""A rival whose curve is closer than this is not ruled out, however many runs there are."""


@dataclass(frozen=True)
class Judgement:
    """The verdict, and the steps from which either question clearly has the answer no."""

    verdict: Verdict
    spectrum_fails_from_step: int | None
    kernel_moves_from_step: int | None


def judge(evidence: Evidence) -> Judgement | None:
    """Give the verdict, or None where nothing was predicted."""
    runs, linearised, prediction = evidence.runs, evidence.linearised, evidence.prediction
    if linearised is None:
        return None
    paired = _paired_gaps(runs, linearised)
    moves, fails, is_sharp = parting_index(paired), None, runs.simulation.runs > 1
    if prediction is not None:
        gaps = _gaps(linearised, prediction)
        fails = parting_index(gaps)
        is_sharp = _is_close(gaps) and _rules_out_rivals(linearised, prediction, evidence.degrees)

    if fails is not None or moves == 1:
        verdict = Verdict.DISAGREES
    elif is_sharp and moves is not None:
        verdict = Verdict.AGREES_EARLY
    elif is_sharp and _is_close(paired):
        verdict = Verdict.AGREES
    else:
        verdict = Verdict.INCONCLUSIVE
    steps = (None if index is None else int(runs.steps[index]) for index in (fails, moves))
    return Judgement(verdict, *steps)


def _gaps(runs: Runs, prediction: Prediction, degree: int | None = None) -> Gaps:
    """Hold the whole error, or its part in one degree, against the prediction."""
    rows = np.searchsorted(prediction.steps, runs.steps)
    if degree is None:
        observed = normalised_error(runs.records["squared_error"])
        curve, stderr = prediction.error[rows], prediction.error_stderr[rows]
    else:
        observed, found = error_of_degree(runs, degree), prediction.of_degrees([degree])
        curve, stderr = found.value[rows, 0], found.stderr[rows, 0]
    return Gaps(observed, curve, luck_of_draw(runs, curve / (curve[0] or 1)), stderr)


def _paired_gaps(runs: Runs, linearised: Runs) -> Gaps:
    """Hold each run against its linearised self, so that the luck of the draw cancels."""
    real, linear = runs.records["squared_error"], linearised.records["squared_error"]
    curve, exact = normalised_error(linear).value, np.zeros(len(runs.steps))
    ratios = [normalised_error(real[:, [i]], linear[:, i]) for i in range(len(runs.steps))]
    values, stderrs = (np.concatenate([ratio[part] for ratio in ratios]) for part in (0, 1))
    return Gaps(Measured(curve * values, curve * stderrs, len(real)), curve, exact, exact)


def _is_close(gaps: Gaps) -> bool:
    margin = gaps.observed.margin() / gaps.observed.value
    return bool(np.all(np.abs(gaps.size) + margin < _WIDEST_MARGIN + gaps.slack))


def _rules_out_rivals(runs: Runs, prediction: Prediction, degrees: list[int]) -> bool:
    """Say whether the runs are at odds with both a smaller kernel's curves and a larger one's.

    A slow degree can hide the others in the whole error, so each degree may serve too.
    """
    parts = [None, *degrees]
    own = [_gaps(runs, prediction, degree) for degree in parts]
    for factor in (1 / RIVAL_FACTOR, RIVAL_FACTOR):
        # A kernel enters the curve only as a factor on the step.
        scaled = replace(prediction.problem, lr=prediction.problem.lr * factor)
        try:
            rival = predict(scaled, checkpoints=runs.steps)
            rivals = [_gaps(runs, rival, degree) for degree in parts]
        except DivergenceError:  # The runs did not diverge, which rules this rival out.
            continue
        except InputError:  # Its curve rests on degrees that were not measured.
            return False
        chance = 2 * FALSE_AGREEMENT / len(parts)
        if not any(_rules_out(*pair, chance) for pair in zip(own, rivals, strict=True)):
            return False
    return True


def _rules_out(gaps: Gaps, rival: Gaps, chance: float) -> bool:
    """Test a rival at the one checkpoint where it should be easiest to tell from the prediction."""
    observed, quantile = gaps.observed, normal_quantile(chance)
    unmet = quantile * np.sqrt(gaps.luck / observed.runs) / 2
    sampling = np.maximum(observed.margin(chance) / observed.value, unmet)
    margin = sampling + (quantile * rival.curve_stderr + ROUNDING) / observed.value + _LEAST_GAP
    expected = rival.size - gaps.size
    best = int(np.argmax(np.nan_to_num(np.abs(expected) / margin)))
    is_nearer = abs(gaps.size[best]) < abs(rival.size[best])
    return bool(is_nearer and abs(rival.size[best]) > margin[best])
