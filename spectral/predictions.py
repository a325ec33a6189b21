"""Everything that theory says about a problem, with no training."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral.bounds import Theorem3, c2_constant, is_papers_network, paper_rate, theorem3
from spectral.curves import Dynamics
from spectral.errors import DivergenceError, require_type
from spectral.gram import gram_spectrum
from spectral.kernels import Kernel
from spectral.modes import Modes, modes_of
from spectral.problem import Problem
from spectral.schedule import checkpoint_steps
from spectral.sphere import Array
from spectral.tables import Table, Tabular


@dataclass(frozen=True, repr=False)
class Prediction(Tabular):
    """Curves at `steps`, each over the root mean square error at step 0. NaN does not apply."""

    problem: Problem
    modes: Modes
    steps: Array
    energies: Array
    """The mean squared error, not normalised. Column k is degree k."""
    corollary4: Array
    corollary4_paper: Array
    theorem3: Theorem3
    sound_rate: float | None
    paper_rate: float | None
    c2: float | None
    stable_lr: float
    floor: float | None

    @property
    def error(self) -> Array:
        """The exact learning curve."""
        totals = self.energies.sum(axis=1)
        return np.asarray(np.sqrt(totals / totals[0]))

    @property
    def excess(self) -> float:
        """The bounds' last terms, 2c_2(‖Δ_0‖ + τ)/‖Δ_0‖."""
        return (
            2 * (self.c2 or math.nan) * (1 + self.problem.noise / math.sqrt(self.energies[0].sum()))
        )

    def error_of_degree(self, degree: int) -> Array:
        """Give the part of the exact curve in one degree. The squares add up to `error`²."""
        share = self.energies[:, : len(self.modes.counts)][:, degree] / self.energies[0].sum()
        return np.asarray(np.sqrt(share))

    def remarks(self) -> list[str]:
        """Say in words where the paper's statement does and does not describe the problem."""
        problem, remarks = self.problem, []
        if problem.training_kernel.name != problem.whole_kernel.name:
            remarks.append(
                "Symmetric initialisation silences every layer below the last, so the paper's "
                "eigenvalues of the whole kernel do not describe this run."
            )
        if self.paper_rate is not None and not math.isclose(self.paper_rate, self.sound_rate or 0):
            remarks.append(
                f"Corollary 4 as stated uses the rate {self.paper_rate:.4g}. The slowest degree "
                f"of this target really has {self.sound_rate:.4g}."
            )
        if not problem.on_data:
            stuck = [k for k in problem.target.energies if self.modes.eigenvalues[k] == 0]
            if stuck:
                remarks.append(
                    f"The kernel's eigenvalue is 0 at degree {', '.join(map(str, stuck[:8]))}: "
                    "that part of the target is never learned at infinite width."
                )
            if problem.target.degree is None:
                remarks.append("Corollary 4 does not apply: the target is not a polynomial.")
        elif problem.batch_size is not None:
            remarks.append("On data, the predicted curve's term for sampling noise is approximate.")
        if problem.init == "gaussian" and self.paper_rate is not None:
            remarks.append(
                "Corollary 4 assumes a zero initial output, which gaussian weights lack."
            )
        return [*remarks, self._bound_remark()]

    def _bound_remark(self) -> str:
        if not is_papers_network(self.problem):
            return "The paper's full bound is not proved for this network or batch size."
        if self.c2 is None:
            return (
                "The paper's full bound does not apply: it needs steps lr/(t+1) with "
                f"lr < {4.5 / math.sqrt(44) / self.problem.architecture.depth:.3g}. "
                "Only its first term is shown."
            )
        lowest = float(np.nanmin([self.corollary4[-1], self.theorem3.bound[-1]])) + self.excess
        verdict = "is vacuous: it stays above the starting error, at" if lowest >= 1 else "falls to"
        return f"The paper's full bound (c2 = {self.c2:.3g}) {verdict} {lowest:.3g}."

    def summary(self) -> dict[str, Any]:
        """Give the single numbers as plain data."""
        names = ("sound_rate", "paper_rate", "c2", "stable_lr", "floor")
        return {"kernel": self.problem.training_kernel.name} | {n: getattr(self, n) for n in names}

    def table(self, *, by_degree: bool = False) -> Table:
        """Lay out the curves."""
        columns = {
            "step": self.steps,
            "predicted": self.error,
            "corollary4": self.corollary4,
            "corollary4_paper": self.corollary4_paper,
            "theorem3": self.theorem3.bound,
            "best_r": self.theorem3.best_r,
            "residual": self.theorem3.residual,
            "lr_sum": self.problem.step_sizes.elapsed(self.steps),
        }
        if self.c2 is not None:
            columns["corollary4_full"] = self.corollary4 + self.excess
            columns["corollary4_paper_full"] = self.corollary4_paper + self.excess
            columns["theorem3_full"] = self.theorem3.bound + self.excess
        if by_degree and not self.problem.on_data:
            columns |= {
                f"degree_{k}": self.error_of_degree(k) for k in self.problem.target.energies
            }
        facts = f"Constant steps are stable below lr = {self.stable_lr:.4g}."
        facts += "" if self.floor is None else f" The error settles at {self.floor:.4g}."
        convention = "Errors are root mean squares, over their value at step 0."
        return Table.of(columns, convention, facts, *self.remarks(), **self.problem.settings())


def dynamics_of(problem: Problem, horizon: float, kernel: Kernel | None = None) -> Dynamics:
    """Set up the exact recursion, by default for the kernel that training starts with."""
    kernel = kernel or problem.training_kernel
    modes = modes_of(
        problem.target, kernel, horizon=max(horizon, 1e-100), start=problem.start_kernel
    )
    return Dynamics(modes, problem.noise, problem.batch_size)


def stable_lr(problem: Problem) -> float:
    """Give the constant step size from which training diverges.

    It comes from the whole kernel under every initialisation, since silent layers wake up.

    >>> round(stable_lr(Problem("x1")), 9)
    8.0
    """
    kernel = problem.whole_kernel
    if not problem.on_data:
        return dynamics_of(problem, 1 / kernel.trace, kernel).stable_lr()
    leading = gram_spectrum(
        kernel, problem.target, count=min(20, len(problem.target.points))
    ).eigenvalues
    traces = np.append(leading, max(0, kernel.trace - leading.sum()))
    modes = Modes(np.append(leading, 0), traces, np.zeros_like(traces), [])
    return Dynamics(modes, 0, problem.batch_size).stable_lr()


def require_stable(problem: Problem) -> float:
    """Refuse a constant step that diverges, and return the limit."""
    limit = stable_lr(problem)
    if problem.step_sizes.is_constant and problem.lr >= limit * (1 - 1e-12):
        methods = {1: "one-sample SGD", None: "gradient descent"}
        method = methods.get(problem.batch_size, f"SGD with batch size {problem.batch_size}")
        raise DivergenceError(
            f"lr {problem.lr:g} diverges: {method} on this kernel is stable only below {limit:.4g}."
        )
    return limit


def predict(problem: Problem, *, checkpoints: Any = None) -> Prediction:
    """Compute the exact learning curve and the paper's bounds.

    >>> predict(Problem("x1", init="mirrored", steps=100), checkpoints=1).error.round(3).tolist()
    [1.0, 0.709]
    """
    require_type("problem", problem, Problem)
    steps, schedule = checkpoint_steps(problem.steps, checkpoints), problem.step_sizes
    limit = require_stable(problem)
    dynamics = dynamics_of(problem, float(schedule.elapsed(steps)[-1]))
    with np.errstate(all="ignore"):
        energies = dynamics.energies(schedule, steps)
    if not np.all(energies < 1e12 * (energies[0].sum() + problem.noise**2)):
        raise DivergenceError(f"This schedule diverges: steps are stable only below {limit:.4g}.")
    modes, rate = dynamics.modes, paper_rate(problem)
    sound_rate, sound, as_stated = None, *np.full((2, len(steps)), np.nan)
    if rate is not None:
        present = modes.eigenvalues[list(problem.target.energies)]
        sound_rate = float(present.min())
        sound = np.abs(schedule.contraction([sound_rate, present.max()], steps)).max(axis=1)
        as_stated = schedule.contraction(rate, steps)[:, 0]
    floor = (
        math.sqrt(dynamics.floor(problem.lr) / energies[0].sum()) if schedule.is_constant else None
    )
    return Prediction(
        problem=problem,
        modes=modes,
        steps=steps,
        energies=energies,
        corollary4=sound,
        corollary4_paper=as_stated,
        theorem3=theorem3(modes, schedule, steps),
        sound_rate=sound_rate,
        paper_rate=rate,
        c2=c2_constant(problem),
        stable_lr=limit,
        floor=floor,
    )
