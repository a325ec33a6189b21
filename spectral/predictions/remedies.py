"""Other settings that reach an error, where a problem's own never do or take too long."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from spectral.dynamics.base import Dynamics
from spectral.dynamics.schedule import Schedule
from spectral.dynamics.searches import fastest_constant_step, first_crossing
from spectral.dynamics.uncertainty import uncertain
from spectral.errors import InputError
from spectral.numerics.digits import known_digits
from spectral.problem import Problem
from spectral.runtime.progress import progress_bar

PRACTICAL_STEPS = 100_000
"""Beyond this many steps, or the problem's own if those are more, a plan looks for remedies."""
_LARGER_BATCH = 32
_SAFE_SHARE = 0.5
"""No step above this share of the stable one is advised, as a finite network diverges sooner."""
_WORTHWHILE = 1.5
"""A further change is named only if it saves this factor in steps."""
_BIAS_STD = 1.0
_FEW_POINTS = 500
"""On more points, trying the whole kernel can take ten times as long as the plan itself."""

Changes = Mapping[str, str | float]


class Remedy(NamedTuple):
    """Changed settings, with a constant step size, and the steps that they need."""

    changes: Changes
    lr: float
    steps: float
    stderr: float
    samples: float
    """The steps times the batch size. The full batch counts as 1."""

    @property
    def options(self) -> str:
        """The settings as the command line takes them."""
        settings = {**self.changes, "lr": self.lr}
        return " ".join(
            f"--{name.replace('_', '-')} {value if isinstance(value, str) else format(value, 'g')}"
            for name, value in settings.items()
        )


class _Variant(NamedTuple):
    """Changed settings, with the dynamics that train and those that set the stable step."""

    changes: Changes
    dynamics: Dynamics
    whole: Dynamics


def is_practical(problem: Problem, steps: float) -> bool:
    """Say whether so many steps can be asked of the user. NaN cannot."""
    return steps <= max(PRACTICAL_STEPS, problem.steps)


def remedies(problem: Problem, error: float, steps: float) -> list[Remedy]:
    """Try each mix of a few changes, each with its own fastest step size.

    Args:
        problem: The settings to start from.
        error: The share of the starting error to reach.
        steps: What the problem's own settings need, or NaN.

    Returns:
        The mixes in which every change pays, those with the fewest changes first. If the least
        change is enough, which is mostly another step size, no more is tried.
    """
    variants = [own for start in _networks(problem, error) for own in _samplings(problem, start)]
    variants.sort(key=lambda variant: len(variant.changes))
    found: list[Remedy] = []
    for variant in progress_bar(variants, desc="Trying other settings", shown=True):
        # The answer may be refused, where it rests on eigenvalues that cannot be resolved.
        with suppress(InputError):
            remedy = _remedy(problem, variant, error)
            simpler = [own.steps for own in found if own.changes.keys() <= variant.changes.keys()]
            if remedy and not any(_WORTHWHILE * remedy.steps > own for own in [steps, *simpler]):
                found.append(remedy)
                if variant is variants[0] and is_practical(problem, remedy.steps):
                    break
    return found


def best_remedy(problem: Problem, found: list[Remedy]) -> Remedy:
    """Choose the fewest samples among practical remedies, or else the fewest steps."""
    practical = [own for own in found if is_practical(problem, own.steps)]
    if practical:
        return min(practical, key=lambda own: own.samples)
    return min(found, key=lambda own: own.steps)


def _networks(problem: Problem, error: float) -> Iterator[_Variant]:
    """Vary the kernel: give it biases if it cannot learn the target, and wake silent layers."""
    changes: Changes = {} if problem.step_sizes.is_constant else {"schedule": "constant"}
    is_stuck = problem.whole_dynamics.never_learned() >= error**2 * problem.whole_dynamics.start
    # On data, another kernel would cost another Gram matrix.
    has_degrees = problem.domain.harmonic_target is not None
    if is_stuck and has_degrees and problem.kernel is None and not problem.architecture.bias_std:
        problem = replace(problem, architecture=replace(problem.architecture, bias_std=_BIAS_STD))
        changes = {**changes, "bias_std": _BIAS_STD}
    yield _Variant(changes, problem.dynamics, problem.whole_dynamics)
    if problem.has_silent_layers and (has_degrees or (problem.domain.size or 0) <= _FEW_POINTS):
        whole = problem.whole_dynamics
        yield _Variant({**changes, "init": "mirrored"}, whole, whole)


def _samplings(problem: Problem, start: _Variant) -> Iterator[_Variant]:
    """Vary the samples: without label noise, and more of them in a step."""
    yield start
    if problem.batch_size is None:
        return
    noises = dict.fromkeys([problem.noise, 0.0])
    batches = dict.fromkeys([problem.batch_size, max(problem.batch_size, _LARGER_BATCH)])
    for batch, noise in list(product(batches, noises))[1:]:
        changes = dict(start.changes)
        if noise != problem.noise:
            changes["noise"] = noise
        if batch != problem.batch_size:
            changes["batch_size"] = batch
        dynamics = start.dynamics.resampled(batch, noise)
        whole = dynamics if start.whole is start.dynamics else start.whole.resampled(batch, noise)
        if dynamics is not None and whole is not None:
            yield _Variant(changes, dynamics, whole)


def _remedy(problem: Problem, variant: _Variant, error: float) -> Remedy | None:
    limit = _SAFE_SHARE * variant.whole.stable_lr()
    fastest = fastest_constant_step(variant.dynamics, error, limit)
    if fastest is None:
        return None
    # The steps are counted for the step size as it is printed.
    schedule = Schedule(float(f"{fastest.lr:.2g}"), "constant")
    found = uncertain(
        variant.dynamics, lambda own: first_crossing(own, schedule, error) or math.nan
    )
    steps, stderr = float(found.value), float(found.stderr)
    if not math.isfinite(known_digits(steps, stderr)):
        return None
    batch = float(variant.changes.get("batch_size", problem.batch_size or 1))
    return Remedy(variant.changes, schedule.lr, steps, stderr, steps * batch)
