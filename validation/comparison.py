"""Train the real network, and hold it against every prediction."""

from dataclasses import replace
from typing import Any

import numpy as np

from network import Runs, Simulation, train
from network.probes import measured_degrees
from network.simulation import make_plan
from spectral import Prediction, Problem, Table, predict, spectrum
from spectral.errors import require_choice
from spectral.schedule import checkpoint_steps
from spectral.sphere import Array
from validation.figures import Panel, Series
from validation.rates import fit_rate, fitting_steps
from validation.results import Result
from validation.statistics import Measured, normalised_error
from validation.verdict import Judge

AXES = {"step": "step", "lr-sum": "sum of step sizes"}
ERROR_LABEL = "error / error at step 0"


def validate(
    problem: Problem,
    simulation: Simulation | None = None,
    *,
    kernel: Any = None,
    axis: str = "step",
    progress: bool = True,
) -> Result:
    """Compare SGD on finite networks with the exact curve, the bounds and the eigenvalues.

    `kernel` puts another kernel to the test. `axis="lr-sum"` plots against Σ η.
    `findings["verdict"]` is "agrees", "agrees early", "disagrees" or "inconclusive".
    """
    simulation = simulation or Simulation()
    require_choice("axis", axis, AXES)
    make_plan(problem, simulation)  # A job that cannot run is refused before any other work.
    shown, early = checkpoint_steps(problem.steps, simulation.checkpoints), fitting_steps(problem)
    theory = problem if kernel is None else replace(problem, kernel=kernel)
    steps = np.union1d(shown, early)
    # One prediction serves the comparison and, with further steps, the figure's smooth curves.
    prediction = predict(
        theory, checkpoints=np.union1d(steps, checkpoint_steps(problem.steps, 100))
    )
    curves = Table.of_rows(row for row in prediction.table().rows() if row["step"] in steps)
    runs = train(problem, replace(simulation, checkpoints=steps), progress=progress)
    observed = normalised_error(runs.records["squared_error"])

    judge = Judge(len(steps) + len(measured_degrees(problem)))
    rates = _rates(runs, theory, early, judge)
    outcomes, last_early = {row["verdict"] for row in rates}, int(np.searchsorted(steps, early[-1]))
    verdict, parting = judge.curve(observed, curves["predicted"], last_early, outcomes)
    bounds = [name for name in curves.columns if name.startswith(("corollary4", "theorem3"))]
    findings = {
        "verdict": verdict,
        "finite_width_from_step": None if parting is None else int(steps[parting]),
        "rates": rates,
        "rates_fitted_to_step": int(early[-1]),
        "bounds": {
            name: judge.bound(observed, curves[name], steps)
            for name in bounds
            if np.isfinite(curves[name]).any()
        },
        **prediction.summary(),
    }
    rows = [
        {"step": row["step"], "observed": value, "observed_stderr": stderr}
        | {name: row[name] for name in ("predicted", *bounds, "lr_sum")}
        for row, value, stderr in zip(curves.rows(), observed.value, observed.stderr, strict=True)
        if row["step"] in shown
    ]
    notes = [*_notes(findings, rows[-1]), *prediction.remarks()]
    panel = _decay_panel(prediction, steps, observed, findings, axis)
    return Result("validate", run_title(runs), run_settings(runs), [panel], findings, notes, rows)


def run_settings(runs: Runs) -> dict[str, Any]:
    """Give everything that the runs' numbers depend on."""
    own = {
        name: getattr(runs.simulation, name) for name in ("width", "runs", "seed", "test_points")
    }
    return runs.problem.settings() | own | {"dtype": runs.dtype, "device": runs.device}


def run_title(runs: Runs) -> str:
    """Describe the runs in two short lines."""
    problem, name = runs.problem, runs.problem.target.name
    name, depth = name if len(name) < 32 else name[:29] + "...", problem.architecture.depth
    return (
        f"Target {name}, dim {problem.dim}, lr {problem.lr:g}\n"
        f"depth {depth}, width {runs.simulation.width}, {runs.simulation.runs} runs"
    )


def observed_series(label: str, x: Any, observed: Measured, colour: int = 0) -> Series:
    """Show a measurement with its 95% band over runs."""
    return Series(label, x, observed.value, "observed", colour, observed.margin())


def _rates(runs: Runs, theory: Problem, early: Array, judge: Judge) -> list[dict[str, Any]]:
    degrees = measured_degrees(theory)
    if not degrees:
        return []
    own, whole = (
        spectrum(kernel, dim=theory.dim, max_degree=max(degrees)).eigenvalues
        for kernel in (theory.training_kernel, theory.whole_kernel)
    )
    remaining = 1 - runs.records["learned"][:, np.searchsorted(runs.steps, early)]
    elapsed, rows = max(float(theory.step_sizes.elapsed(early)[-1]), 1e-300), []
    for index, degree in enumerate(degrees):
        rate = fit_rate(remaining[:, :, index], early, theory.step_sizes)
        rows.append(
            {
                "degree": degree,
                "observed_rate": rate.value,
                "low_95": rate.value - rate.margin(),
                "high_95": rate.value + rate.margin(),
                "eigenvalue": own[degree],
                "verdict": judge.rate(rate, own[degree], elapsed),
                "paper_eigenvalue": whole[degree],
                "paper_verdict": judge.rate(rate, whole[degree], elapsed),
            }
        )
    return rows


def _notes(findings: dict[str, Any], last: dict[str, Any]) -> list[str]:
    explanations = {
        "agrees": "The runs follow the predicted curve throughout, within their sampling error.",
        "agrees early": "The runs follow the predicted curve at first. "
        f"Finite width takes over by step {findings['finite_width_from_step']}.",
        "disagrees": "The runs leave the prediction from the start: either this kernel is not the "
        "network's, or the network is too narrow to follow it.",
        "inconclusive": "The runs are too few or too short to tell. Use more of either.",
    }
    statuses = {
        "holds": "holds",
        "exceeded": "the runs lie above it at step {step}",
        "unclear": "the runs lie above it at step {step}, but are too few to be sure",
    }
    bounds = {
        "corollary4_paper": "Corollary 4's first term, as stated",
        "corollary4": "Corollary 4's first term, with the sound rate",
        "corollary4_paper_full": "Corollary 4's full bound",
        "theorem3": "Theorem 3's first term",
    }
    spread = f" ± {last['observed_stderr']:.2g}" if np.isfinite(last["observed_stderr"]) else ""
    return [
        f"Verdict: {findings['verdict']}. {explanations[findings['verdict']]}",
        f"At step {last['step']} the error is {last['observed']:.4g}{spread} of its start. "
        f"The prediction is {last['predicted']:.4g}.",
        *(
            f"{bounds[name]}: {statuses[outcome['status']].format(**outcome)}."
            for name, outcome in findings["bounds"].items()
            if name in bounds
        ),
    ]


def _decay_panel(
    prediction: Prediction,
    observed_steps: Array,
    observed: Measured,
    findings: dict[str, Any],
    axis: str,
) -> Panel:
    problem = prediction.problem

    def x(steps: Any) -> Any:
        return steps if axis == "step" else problem.step_sizes.elapsed(steps)

    def curve(label: str, values: Array, style: str, colour: int) -> Series:
        return Series(label, x(prediction.steps), values, style, colour)

    series = [
        observed_series("SGD, with 95% band over runs", x(observed_steps), observed),
        curve(
            "predicted curve" if problem.on_data else "exact curve", prediction.error, "exact", 1
        ),
    ]
    if prediction.paper_rate is None:
        series.append(curve("Theorem 3, first term", prediction.theorem3.bound, "bound", 2))
    else:
        series.append(curve("Corollary 4, sound rate", prediction.corollary4, "bound", 2))
        series.append(curve("Corollary 4, as stated", prediction.corollary4_paper, "guide", 3))
    takeover = findings["finite_width_from_step"]
    mark = None if takeover is None else (float(x([takeover])[0]), "finite width takes over")
    return Panel(
        f"{problem.init}: {findings['verdict']}", AXES[axis], ERROR_LABEL, series, mark=mark
    )
