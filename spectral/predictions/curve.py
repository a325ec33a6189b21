"""Everything that theory says about a problem, with no training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.domains.base import Score
from spectral.dynamics.base import Dynamics
from spectral.dynamics.modes import Modes
from spectral.dynamics.schedule import Checkpoints, checkpoint_steps
from spectral.dynamics.uncertainty import Uncertain, uncertain
from spectral.errors import DivergenceError, require_type
from spectral.numerics.digits import known_digits
from spectral.predictions.bounds import (
    Theorem3,
    c2_constant,
    corollary4_terms,
    is_papers_network,
    largest_theta,
    modes_reached,
    paper_rate,
    target_rates,
    theorem3,
)
from spectral.predictions.curve_table import curve_table, rate_errors
from spectral.predictions.stability import (
    UNKNOWN_FLOOR,
    constant_step_floor,
    require_stable,
    stable_lr,
)
from spectral.problem import Problem
from spectral.tables import Table, Tabular

_BLOWN_UP = 1e12
"""A schedule has diverged when the squared error has grown by this factor."""
_DEGREES_NAMED = 8


@dataclass(frozen=True, repr=False)
class Prediction(Tabular):
    """Curves at `steps`, each over the root mean square error at step 0. NaN does not apply.

    Attributes:
        problem: What was predicted.
        steps: The steps at which the curves are given.
        error: The exact learning curve.
        error_stderr: Its standard error, which is 0 where the curve is exact.
        corollary4: The first term of Corollary 4, Π(1 - η_s λ), with `sound_rate` as λ.
        corollary4_paper: The same as the paper states it, with `paper_rate`.
        sound_rate: The smallest eigenvalue among a polynomial target's degrees, under the kernel
            that training really starts with. None for any other target.
        paper_rate: The whole kernel's eigenvalue at that polynomial's degree, or None.
        c2: The constant in the bounds' last terms, or None where they are not proved.
        stable_lr: The constant step size from which training diverges.
        floor: The error that a constant step settles at. None for any other schedule, and
            where it depends on eigenvalues that cannot be told from 0.
    """

    problem: Problem
    steps: Array
    error: Array
    error_stderr: Array
    corollary4: Array
    corollary4_paper: Array
    sound_rate: float | None
    paper_rate: float | None
    c2: float | None
    stable_lr: float
    floor: float | None

    @cached_property
    def modes(self) -> Modes:
        """The kernel's eigenspaces, with the starting energy in each.

        On a large data set they are the leading ones that Theorem 3 needs, found on first use.
        """
        return modes_reached(self.problem, self.problem.dynamics)

    @cached_property
    def theorem3(self) -> Theorem3:
        """The first term of Theorem 3 as `bound`, with its `best_r` and `residual`."""
        if self.problem.momentum:
            nothing = np.full(len(self.steps), np.nan)
            return Theorem3(nothing, [None] * len(nothing), nothing)
        return theorem3(self.modes, self.problem.step_sizes, self.steps)

    @cached_property
    def scores(self) -> dict[str, Score]:
        """On data, the `held_out` error, the `accuracy` and the `held_out_accuracy`.

        Each has a `value` and a `stderr` at every step. Those that the data gives no meaning to
        are left out.
        """
        problem = self.problem
        return problem.domain.scores(
            problem.dynamics, problem.optimiser, problem.noise, problem.step_sizes, self.steps
        )

    @property
    def start(self) -> float:
        """The mean squared error at step 0, not normalised."""
        return self.problem.dynamics.start

    @property
    def excess(self) -> float:
        """The bounds' last terms, 2c_2(‖Δ_0‖ + τ)/‖Δ_0‖."""
        return 2 * (self.c2 or math.nan) * (1 + self.problem.noise / math.sqrt(self.start))

    def error_of_degree(self, degree: int) -> Array:
        """Give the part of the exact curve in one degree. The squares add up to `error`².

        Args:
            degree: A harmonic degree. Data sets have none.

        Returns:
            The root mean square error in that degree at each step, over the whole error at step 0.
        """
        return np.asarray(self.of_degrees([degree]).value[:, 0])

    def of_degrees(self, degrees: Sequence[int]) -> Uncertain:
        """Do what `error_of_degree` does for several degrees, and give the errors too.

        Args:
            degrees: Harmonic degrees.

        Returns:
            Each `value` and its `stderr`, with a row for each step and a column for each degree.
        """
        self.problem.domain.require_degrees()
        degrees = [limits.require_integer("degree", k, 0, limits.DEGREE) for k in degrees]

        def errors(dynamics: Dynamics) -> Array:
            energies = dynamics.by_degree(self.problem.step_sizes, self.steps, degrees)
            return np.asarray(np.sqrt(np.maximum(energies, 0) / dynamics.start))

        return uncertain(self.problem.dynamics, errors)

    def remarks(self) -> list[str]:
        """Say in words what a reader of the curve must know.

        Returns:
            Whole sentences, which `table` adds to its notes.
        """
        problem = self.problem
        remarks = list(problem.domain.remarks)
        if problem.batch_size is None and problem.given_noise:
            remarks.append(
                "The full batch averages over the label noise, so `noise` has no effect. For "
                "labels that stay noisy, add the noise to the data."
            )
        if problem.has_silent_layers:
            remarks.append(
                "Symmetric initialisation silences every layer below the last, so training starts "
                "with the last layer's kernel and not the whole one."
            )
        if (target := problem.domain.harmonic_target) is not None:
            stuck = list(filter(problem.dynamics.is_stuck, target.energies))
            if stuck:
                degrees = ", ".join(map(str, stuck[:_DEGREES_NAMED]))
                remarks.append(
                    f"The kernel's eigenvalue is 0 at degree {degrees}: "
                    "that part of the target is never learned at infinite width."
                )
        if self.floor is None and problem.step_sizes.is_constant:
            remarks.append(UNKNOWN_FLOOR)
        if self.error_stderr.any():
            remarks.append("The curve is an estimate, so only its known digits are shown.")
        return remarks

    def scores_remarks(self) -> list[str]:
        """Say how the `scores` were found, where they are not exact.

        Returns:
            Whole sentences.
        """
        remarks = []
        for score in list(self.scores.values())[:1]:
            if np.nan_to_num(score.stderr).any():
                remarks.append(f"From simulated runs at infinite width: {', '.join(self.scores)}.")
            if np.isnan(score.value[-1]):
                last = self.steps[~np.isnan(score.value)][-1]
                remarks.append(
                    f"Simulating them beyond step {last:,} would take too long. With the full "
                    "batch they are exact at any step."
                )
        return remarks

    def bounds_remark(self, *outcomes: str) -> str:
        """Gather all that there is to say about the bounds of Xu and Zhu in one short block.

        Args:
            *outcomes: Sentences on how real runs fared against them.

        Returns:
            One paragraph.
        """
        if self.problem.momentum:
            return "The bounds of Xu and Zhu are not proved with momentum, and are left out."
        if self.paper_rate is None or self.sound_rate is None:
            rates = "Corollary 4 needs a polynomial target, and the eigenvalue at its degree."
        else:
            errors = rate_errors(self)
            sound, stated = map(
                known_digits, (self.sound_rate, self.paper_rate), errors, strict=True
            )
            rates = f"Corollary 4's rate is {stated:.4g}."
            if not math.isclose(self.paper_rate, self.sound_rate):
                rates = (
                    f"Corollary 4's rate is {stated:.4g} as stated, but the target's slowest "
                    f"degree really has {sound:.4g} (the sound rate)."
                )
        if self.paper_rate is not None and not self.problem.initialisation.starts_at_zero:
            rates += " It assumes an initial output of 0."
        domain = self.problem.domain
        if domain.harmonic_target is None and (known := len(self.modes.counts)) != domain.size:
            rates += f" Theorem 3's r is sought among the {known:,} leading eigenvalues."
        return " ".join(["Bounds of Xu and Zhu:", rates, *outcomes, self._full_bound_remark()])

    def _full_bound_remark(self) -> str:
        if not is_papers_network(self.problem):
            return "The full bound is not proved for this network or batch size."
        if self.c2 is None:
            limit = largest_theta(self.problem)
            return f"The full bound needs steps lr/(t+1) with lr < {limit:.3g}."
        lowest = float(np.nanmin([self.corollary4[-1], self.theorem3.bound[-1]])) + self.excess
        verdict = "is vacuous: it stays above the starting error, at" if lowest >= 1 else "falls to"
        return f"The full bound (c2 = {self.c2:.3g}) {verdict} {lowest:.3g}."

    def summary(self) -> dict[str, str | float | None]:
        """Give the single numbers as plain data.

        Returns:
            The name of the `kernel`, and `sound_rate`, `paper_rate`, `c2`, `stable_lr` and `floor`.
        """
        return {
            "kernel": self.problem.training_kernel.name,
            "sound_rate": self.sound_rate,
            "paper_rate": self.paper_rate,
            "c2": self.c2,
            "stable_lr": self.stable_lr,
            "floor": self.floor,
        }

    def table(self, *, by_degree: bool = False) -> Table:
        """Lay out the curves.

        Args:
            by_degree: Whether to add the error in each degree that the target lists.

        Returns:
            One row for each step, with the remarks as notes.
        """
        return curve_table(self, by_degree=True) if by_degree else self._plain_table

    @cached_property
    def _plain_table(self) -> Table:
        return curve_table(self, by_degree=False)


def thinned(prediction: Prediction, steps: Array) -> Prediction:
    """Keep only these of a prediction's steps, and compute nothing again."""
    kept = np.isin(prediction.steps, steps)
    curves = ("steps", "error", "error_stderr", "corollary4", "corollary4_paper")
    return replace(prediction, **{name: getattr(prediction, name)[kept] for name in curves})


def predict(problem: Problem, *, checkpoints: Checkpoints = None) -> Prediction:
    """Compute the exact learning curve and the paper's bounds.

    Args:
        problem: What is learned, by which network, with which steps.
        checkpoints: The steps to report, or how many even strides. By default about fifteen.

    Returns:
        The curves at those steps.

    >>> predict(Problem("x1", init="mirrored", steps=100), checkpoints=1).error.round(3).tolist()
    [1.0, 0.709]
    """
    require_type("problem", problem, Problem)
    require_stable(problem)
    steps = checkpoint_steps(problem.steps, checkpoints)
    curve = uncertain(problem.dynamics, lambda own: _normalised_curve(problem, own, steps))
    curve.require_resolved()
    rate = paper_rate(problem)
    sound, as_stated = corollary4_terms(problem, problem.dynamics, steps)
    return Prediction(
        problem=problem,
        steps=steps,
        error=curve.value,
        error_stderr=curve.stderr,
        corollary4=sound,
        corollary4_paper=as_stated,
        sound_rate=None if rate is None else target_rates(problem, problem.dynamics)[0],
        paper_rate=rate,
        c2=c2_constant(problem),
        stable_lr=stable_lr(problem),
        floor=constant_step_floor(problem, problem.dynamics),
    )


def _normalised_curve(problem: Problem, dynamics: Dynamics, steps: Array) -> Array:
    with np.errstate(all="ignore"):
        squared = dynamics.curve(problem.step_sizes, steps)
    if not np.all(squared < _BLOWN_UP * (squared[0] + problem.noise**2)):
        raise DivergenceError(
            f"This schedule diverges: steps are stable only below {stable_lr(problem):.4g}."
        )
    return np.asarray(np.sqrt(np.maximum(squared, 0) / squared[0]))
