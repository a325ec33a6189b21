"""The width and the steps that reach an error, as a record and in words."""

import math
from dataclasses import dataclass, replace

from network import Simulation
from network.work import cpu_seconds, run_work
from spectral import Problem, Table
from spectral.predictions.planning import WIDTH_ADVICE
from spectral.tables import Tabular
from validation.forecasting.plans.milestones import Banded, crossing, planned
from validation.forecasting.record import Forecast, Status
from validation.forecasting.report import basis
from validation.reporting.results import Row

_FEWEST_RUNS, _MOST_RUNS, _WORK_TO_CHECK = 8, 20, 3e12
"""A check by training gets the runs that some minutes of one core buy, within these limits."""
POINTS_TO_CHECK = 1000
"""With the usual 200 test points, their luck would hide whether the error was reached."""
_COLUMNS = ("width", "steps", "steps_low", "steps_high", "work", "last_error", "outcome")


def runs_to_check(problem: Problem, width: int, steps: int) -> int:
    """Choose how many real runs to advise for checking a plan."""
    one_run = run_work(problem.with_steps(steps), width=width, test_points=0)
    return max(_FEWEST_RUNS, min(int(_WORK_TO_CHECK / one_run), _MOST_RUNS))


@dataclass(frozen=True, repr=False)
class WidthPlan(Tabular):
    """What `find_width` found.

    Attributes:
        problem: What is learned.
        error: The share of the starting error to reach.
        width: The narrowest width that surely reaches it, or None if none was found.
        forecasts: One for each width that was tried, the narrowest first.
        infinite: The table of `plan`, for infinite width.
    """

    problem: Problem
    error: float
    width: int | None
    forecasts: tuple[Forecast, ...]
    infinite: Table

    @property
    def steps(self) -> int | None:
        """The steps to train for at `width`: the upper edge of their 95% band. None without one."""
        if self._chosen is None:
            return None
        enough = crossing(self._chosen, self.error).counts()[-1]
        # Rounding must not lead beyond the end of a schedule.
        return enough and min(enough, self._chosen.problem.steps)

    def table(self, *, check: str | None = None) -> Table:
        """Lay out how steps trade against width, below the answer.

        Args:
            check: The command that checks the answer by training. By default a line of Python.

        Returns:
            A row for each `width` that was tried, and one for infinite width. It has the `steps`
            to the error with their 95% band, the `work` of one run over that at the chosen width,
            the `last_error` that was forecast, and the `outcome`. If no width was tried, it is
            the table of `plan`, which says what to change.
        """
        at_infinite = [note for note in self.infinite.notes if note != WIDTH_ADVICE]
        if not self.forecasts:
            reasons, leading = (self._why_untried(), *at_infinite), self.infinite.leading_notes + 1
            return replace(self.infinite, notes=reasons, leading_notes=leading)
        answer = self._answer(check)
        rows = [*map(self._row, self.forecasts), self._infinite_row()]
        notes = [*answer, *self._details(), *at_infinite]
        table = Table.of_rows(rows, *notes, **self.infinite.settings, error=self.error)
        return replace(table, leading_notes=len(answer))

    @property
    def _chosen(self) -> Forecast | None:
        return next((own for own in self.forecasts if own.width == self.width), None)

    @property
    def _exact_steps(self) -> float:
        return planned(self.infinite, "steps_to_error")

    def _why_untried(self) -> str:
        if math.isfinite(self._exact_steps):
            return (
                "No width was sought, since following so many steps would take too long. Change "
                f"the settings, or raise steps to {2 * int(self._exact_steps):,} to go on anyway."
            )
        return (
            "No width was sought, since infinite width is not known to reach the error. Change "
            "the settings, or plan for one width: a network can learn what its kernel cannot."
        )

    def _answer(self, check: str | None) -> list[str]:
        goal, widest = f"{self.error:g} of its start", self.forecasts[-1]
        chosen, steps = self._chosen, self.steps
        if chosen is None or steps is None:
            return [
                f"At no width up to {widest.width:,} does the error surely fall to {goal} by step "
                f"{widest.steps[-1]:,}. Raise steps, or ask for a precision or a larger error."
            ]
        count, low, high = crossing(chosen, self.error).counts()
        runs = runs_to_check(self.problem, chosen.width, steps)
        simulation = f"Simulation({chosen.width}, {runs=}, test_points={POINTS_TO_CHECK})"
        in_python = f"validate(problem.with_steps({steps}), {simulation})"
        checking = Simulation(chosen.width, runs, test_points=POINTS_TO_CHECK)
        minutes = cpu_seconds(self.problem.with_steps(steps), checking) / 60
        cost = f" The check takes {minutes:.0f} minutes of one core or more." if minutes > 2 else ""
        return [
            f"Train width {chosen.width:,} for {steps:,} steps. The error falls to {goal} in "
            f"about {count:,} steps (95%: {low:,} to {high:,}).{cost}",
            f"Check it by training: {check or in_python}",
        ]

    def _details(self) -> list[str]:
        last = self.forecasts[0].steps[-1]
        notes = [
            f"Each width was followed to step {last:,}, where it has `last_error`. Raise steps to "
            "give narrower ones more time.",
            "The error is a root mean square over many runs, and a single run scatters around it.",
        ]
        if self._chosen is not None:
            notes.append(f"Width {self.width:,} is measured, not derived. {basis(self._chosen)}")
        return notes

    def _row(self, forecast: Forecast) -> Row:
        steps = crossing(forecast, self.error)
        work = None
        if steps.is_known and self._chosen is not None:
            work = float(f"{self._work(forecast) / self._work(self._chosen):.2g}")
        last_error = Banded(forecast.value[-1], forecast.low[-1], forecast.high[-1]).rounded()[0]
        cells = (forecast.width, *steps.counts(), work, last_error, self._outcome(forecast, steps))
        return dict(zip(_COLUMNS, cells, strict=True))

    def _infinite_row(self) -> Row:
        last_error = float(f"{self.forecasts[0].exact[-1]:.2g}")
        cells = (math.inf, int(self._exact_steps), None, None, None, last_error, "exact curve")
        return dict(zip(_COLUMNS, cells, strict=True))

    def _work(self, forecast: Forecast) -> float:
        problem = self.problem.with_steps(int(crossing(forecast, self.error).value))
        return run_work(problem, width=forecast.width, test_points=0)

    def _outcome(self, forecast: Forecast, steps: Banded) -> str:
        if forecast.width == self.width:
            return "chosen"
        if math.isfinite(steps.high):
            return "reaches it"
        if forecast.status in (Status.DIVERGES, Status.CANNOT_TELL):
            return forecast.status.value
        return "may reach it" if math.isfinite(steps.low) else "falls short"
