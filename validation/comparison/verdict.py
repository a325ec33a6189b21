"""The verdicts, and the rule that gives one for a measured quantity."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from spectral import limits
from validation.comparison.pairing import RIVAL_FACTOR

ALLOWANCE = 0.05
"""A rate within this share of its prediction is never held against the kernel."""
ROUNDING = 1e-5
"""A difference below this share of the starting error may be the network's rounding."""
FALSE_ALARM = 0.004
"""The chance of a false "disagrees" by sampling: once for the speed, and once for all rates."""
FALSE_AGREEMENT = 0.005
"""The chance that sampling lets a rival kernel pass for the right one."""


class Verdict(StrEnum):
    """What runs say about a prediction."""

    AGREES = "agrees"
    AGREES_EARLY = "agrees early"
    DISAGREES = "disagrees"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Remedy:
    """What would probably settle an inconclusive comparison. None means no change."""

    runs: int | None = None
    width: int | None = None
    steps: int | None = None


def judge_ratio(ratio: float, *, to_differ: float, to_agree: float) -> Verdict:
    """Judge a measured value over its prediction.

    Args:
        ratio: The measured ratio, which is 1 if the prediction is right.
        to_differ: The margin by which it must lie outside the allowance to disagree.
        to_agree: The margin by which it must lie between the two rivals to agree.

    Returns:
        Any verdict but "agrees early". A margin that is NaN gives "inconclusive".
    """
    if abs(ratio - 1) > ALLOWANCE + to_differ:
        return Verdict.DISAGREES
    # A faster network also varies more, so the margin grows towards the larger rival.
    if 1 / RIVAL_FACTOR + to_agree < ratio < RIVAL_FACTOR * (1 - to_agree):
        return Verdict.AGREES
    return Verdict.INCONCLUSIVE


def runs_needed(settles: Callable[[int], bool], runs: int) -> int | None:
    """Find a round number of runs that settles a question.

    Args:
        settles: Says whether this many runs would do.
        runs: The runs so far. The answer is at least half as many again.

    Returns:
        The smallest such number, or None if no allowed number will do.
    """
    round_numbers = np.outer(10 ** np.arange(6), [1, 2, 3, 4, 6, 8]).ravel().tolist()
    allowed = (count for count in round_numbers if 1.5 * runs <= count <= limits.RUNS)
    return next(filter(settles, allowed), None)
