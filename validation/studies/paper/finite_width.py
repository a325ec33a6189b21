"""The general studies of finite networks, at the paper's settings."""

from dataclasses import replace

from spectral import Architecture, Problem, as_target
from validation.reporting.results import Result
from validation.studies.concentration import kernel_concentration
from validation.studies.degrees import spectral_bias
from validation.studies.drift import layer_drift
from validation.studies.paper.common import DIM, describe, paper_problem, paper_simulation
from validation.studies.widths import width_study


def figure5(quick: bool, seed: int, device: str) -> Result:
    """Weight movement, sign flips and kernel drift by layer, on the teacher target."""
    simulation = replace(paper_simulation(quick, seed, device), checkpoints=10)
    result = layer_drift(paper_problem("teacher", seed), simulation)
    return replace(result, kind="figure5", title=f"Figure 5: teacher, {describe(simulation)}")


def theorem1(quick: bool, seed: int) -> Result:
    """The empirical NTK's distance from its limit, against width."""
    widths = [125, 250, 500, 1000] if quick else [125, 250, 500, 1000, 2000, 4000, 8000]
    runs = 4 if quick else 10
    return kernel_concentration(Architecture(), dim=DIM, widths=widths, runs=runs, seed=seed)


def by_degree(quick: bool, seed: int, device: str) -> Result:
    """Each degree of a target falling at its own rate."""
    problem = Problem(as_target("zonal(0, 1, 1.7, 2.5)", dim=DIM, seed=seed), init="mirrored")
    return spectral_bias(problem, replace(paper_simulation(quick, seed, device), test_points=500))


def by_width(quick: bool, seed: int, device: str) -> Result:
    """The gap between finite networks and the exact curve, closing with width."""
    widths = [250, 500, 1000] if quick else [250, 500, 1000, 2000, 4000]
    runs = 4 if quick else 10
    simulation = replace(paper_simulation(quick, seed, device), runs=runs, checkpoints=5)
    return width_study(Problem("sqrt(5)*x1", steps=500), simulation, widths=widths)
