"""The experiments of Xu and Zhu. The paper gives no step counts for Figures 1 to 5."""

from dataclasses import replace

import numpy as np

from network import Model, Probe, Runs, Simulation, train
from network.probes.base import Meter
from network.probes.error import ErrorProbe
from spectral import Architecture, Dataset, InputError, Problem, as_target, predict, spectrum
from validation.comparison.validate import ERROR_LABEL, observed_series, run_settings, validate
from validation.reporting.figures import Panel, Series
from validation.reporting.results import Result
from validation.reporting.statistics import normalised_error
from validation.studies.finite_width import (
    kernel_concentration,
    layer_drift,
    spectral_bias,
    width_study,
)

_TITLE = "dim 5, depth 4, width {0.width}, {0.runs} runs"


def _simulation(quick: bool, seed: int, device: str) -> Simulation:
    return Simulation(
        width=256 if quick else 1000, runs=6 if quick else 20, seed=seed, device=device
    )


def _problem(target: str, seed: int) -> Problem:
    return Problem(as_target(target, dim=5, seed=seed))


def _observed(label: str, runs: Runs, record: str = "squared_error", colour: int = 0) -> Series:
    return observed_series(label, runs.steps, normalised_error(runs.records[record]), colour)


def _exact(label: str, problem: Problem, colour: int = 1) -> Series:
    prediction = predict(problem, checkpoints=100)
    return Series(label, prediction.steps, prediction.error, "exact", colour)


def _rate_curves(problem: Problem, degree: int) -> list[Series]:
    """Draw (1 - ηλ)^t for one degree's eigenvalue of Φ, and of the last layer's kernel."""
    steps, curves = np.linspace(0, problem.steps, 101, dtype=int), []
    kernels = {"all layers": problem.whole_kernel, "last layer": problem.training_kernel}
    for (name, kernel), style, colour in zip(
        kernels.items(), ("guide", "bound"), (3, 2), strict=True
    ):
        rate = spectrum(kernel, dim=problem.dim, max_degree=degree).eigenvalues[degree]
        decay = problem.step_sizes.contraction(rate, steps)[:, 0]
        curves.append(Series(f"λ{degree + 1} of {name}", steps, decay, style, colour))
    return curves


def _result(kind: str, title: str, runs: Runs, panels: list[Panel]) -> Result:
    """Bundle panels, with each curve's last value as the findings."""
    final = [
        {"panel": p.title, "curve": s.label, "last_value": s.y[-1]}
        for p in panels
        for s in p.series
    ]
    return Result(kind, title, run_settings(runs), panels, {"final": final})


def demo(quick: bool, seed: int, device: str) -> Result:
    """The paper's network under symmetric and mirrored initialisation, side by side."""
    simulation, problem = _simulation(quick, seed, device), Problem("sqrt(5)*x1")
    halves = {
        init: validate(replace(problem, init=init), simulation)
        for init in ("symmetric", "mirrored")
    }
    return Result(
        "demo",
        "Target √5·x1, lr 0.3, noise 0.1, " + _TITLE.format(simulation),
        halves["symmetric"].settings | {"init": list(halves)},
        [half.panels[0] for half in halves.values()],
        {"rates": [{"init": init} | half.findings["rates"][0] for init, half in halves.items()]},
        [f"[{init}] {note}" for init, half in halves.items() for note in half.notes],
        [{"init": init} | row for init, half in halves.items() for row in half.table.rows()],
    )


class _TestError(Probe):
    """The error over the whole sphere, for a network that trains on a sample of it."""

    def __init__(self, population: Problem) -> None:
        self.population = population

    def attach(
        self, network: Model, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        read = ErrorProbe().attach(
            network, self.population, replace(simulation, test_points=1000), rng
        )
        return lambda: {"test_error": read()["squared_error"]}


def figure1(quick: bool, seed: int, device: str) -> Result:
    """Batch gradient descent and one-pass SGD on a linear target."""
    simulation, problem = (
        _simulation(quick, seed, device),
        replace(_problem("linear", seed), lr=0.2),
    )
    rng, size = np.random.default_rng([seed, 1]), 100 if quick else 500
    points, labels = problem.target.draw(size, rng)
    sample = Dataset(points, labels + problem.noise * rng.standard_normal(size))
    batch = Problem(sample, lr=problem.lr, batch_size=None)
    descent = train(batch, replace(simulation, runs=2), probes=[_TestError(problem)])
    stream, rates = train(problem, simulation), _rate_curves(problem, 1)
    panels = [
        Panel(
            f"Gradient descent on {size} points, 2 runs",
            "step",
            ERROR_LABEL,
            [_observed("test error", descent, "test_error"), *rates],
        ),
        Panel("One-pass SGD", "step", ERROR_LABEL, [_observed("test error", stream), *rates]),
    ]
    return _result(
        "figure1", "Figure 1: linear target, lr 0.2, " + _TITLE.format(simulation), stream, panels
    )


def figure3(quick: bool, seed: int, device: str) -> Result:
    """The error of SGD on four targets."""
    simulation, series = _simulation(quick, seed, device), []
    for colour, name in enumerate(("linear", "quadratic", "teacher", "random_labels")):
        runs = train(_problem(name, seed), simulation)
        series.append(_observed(name.replace("_", " "), runs, colour=colour))
    target = runs.problem.domain.require_degrees()
    floor = [(target.residual_energy / target.energy) ** 0.5] * 2
    series.append(Series("floor for random labels", runs.steps[[0, -1]], floor, "bound", colour))
    panel = Panel("symmetric initialisation", "step", ERROR_LABEL, series, yscale="linear")
    return _result("figure3", "Figure 3: " + _TITLE.format(simulation), runs, [panel])


def figure4(quick: bool, seed: int, device: str) -> Result:
    """The runs of Figure 3 against single eigenvalues of the whole and the last layer's kernel."""
    simulation, panels = _simulation(quick, seed, device), []
    for degree, name in enumerate(("linear", "quadratic", "teacher"), start=1):
        runs = train(problem := _problem(name, seed), simulation)
        series = [_observed("SGD", runs), _exact("exact curve, last layer", problem)]
        panels.append(Panel(name, "step", ERROR_LABEL, series + _rate_curves(problem, degree)))
    return _result("figure4", "Figure 4: " + _TITLE.format(simulation), runs, panels)


def figure5(quick: bool, seed: int, device: str) -> Result:
    """Weight movement, sign flips and kernel drift by layer, on the teacher target."""
    simulation = replace(_simulation(quick, seed, device), checkpoints=10)
    result = layer_drift(_problem("teacher", seed), simulation)
    return replace(result, kind="figure5", title="Figure 5: teacher, " + _TITLE.format(simulation))


def figure6(quick: bool, seed: int, device: str, data: Dataset | None) -> Result:
    """MNIST 0 against 1 with mini-batches, against Theorem 3 from the Gram spectrum."""
    if data is None:
        raise InputError(
            "figure6 needs MNIST: give its images as data, with labels and classes 0,1."
        )
    points, labels = data.labelled()
    rng = np.random.default_rng([seed, 1])
    kept = np.concatenate(
        [rng.permutation(np.flatnonzero(labels == y))[:1500] for y in np.unique(labels)]
    )
    problem = Problem(Dataset(points[kept], labels[kept], name=data.name), lr=0.7, batch_size=100)
    simulation = Simulation(width=500 if quick else 10_000, runs=1, seed=seed, device=device)
    runs = train(problem, simulation)
    own, whole = (
        predict(replace(problem, init=init), checkpoints=200) for init in ("symmetric", "mirrored")
    )
    series = [
        _observed("SGD", runs),
        Series("predicted curve, last layer", own.steps, own.error, "exact", 1),
        Series("Theorem 3, last layer", own.steps, own.theorem3.bound, "bound", 2),
        Series("Theorem 3, all layers", whole.steps, whole.theorem3.bound, "guide", 3),
    ]
    panel = Panel("batch size 100, lr 0.7, symmetric", "step", ERROR_LABEL, series)
    return _result(
        "figure6", f"Figure 6: {len(kept)} points, width {simulation.width}", runs, [panel]
    )


def theorem1(quick: bool, seed: int) -> Result:
    """The empirical NTK's distance from its limit, against width."""
    widths = [125 * 2**i for i in range(4 if quick else 7)]
    return kernel_concentration(
        Architecture(), dim=5, widths=widths, runs=4 if quick else 10, seed=seed
    )


def by_degree(quick: bool, seed: int, device: str) -> Result:
    """Each degree of a target falling at its own rate."""
    problem = Problem(as_target("zonal(0, 1, 1.7, 2.5)", dim=5, seed=seed), init="mirrored")
    return spectral_bias(problem, replace(_simulation(quick, seed, device), test_points=500))


def by_width(quick: bool, seed: int, device: str) -> Result:
    """The gap between finite networks and the exact curve, closing with width."""
    widths = [250 * 2**i for i in range(3 if quick else 5)]
    simulation = replace(_simulation(quick, seed, device), runs=4 if quick else 10, checkpoints=5)
    return width_study(Problem("sqrt(5)*x1", steps=500), simulation, widths=widths)
