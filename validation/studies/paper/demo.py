"""The paper's network under symmetric and mirrored initialisation, side by side."""

from spectral import Problem
from validation.comparison.validate import validate
from validation.reporting.results import Result, Row
from validation.studies.paper.common import describe, paper_simulation

_INITS = ("symmetric", "mirrored")


def demo(quick: bool, seed: int, device: str) -> Result:
    """Validate one linear target under both initialisations, and join the two results."""
    simulation = paper_simulation(quick, seed, device)
    halves = {init: validate(Problem("sqrt(5)*x1", init=init), simulation) for init in _INITS}
    rates, answers, details = [], [], []
    rows: list[Row] = []
    for init, half in halves.items():
        rates.append({"init": init, **half.findings["rates"][0]})
        answer, *others = (f"[{init}] {note}" for note in half.notes)
        answers.append(answer)
        details += others
        rows += [{"init": init, **row} for row in half.table.rows()]
    return Result(
        kind="demo",
        title=f"Target √5·x1, lr 0.3, noise 0.1, {describe(simulation)}",
        settings=halves["symmetric"].settings | {"init": list(_INITS)},
        panels=[half.panels[0] for half in halves.values()],
        findings={"rates": rates},
        notes=[*answers, *details],
        rows=rows,
    )
