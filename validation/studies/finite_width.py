"""Measurements that explain why a finite network leaves its infinite-width curve."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from network import DegreeProbe, DriftProbe, Simulation, empirical_ntk, initialise, train
from spectral import (
    Architecture,
    InputError,
    Problem,
    gram_matrix,
    limits,
    ntk,
    predict,
    sample_sphere,
)
from spectral.runtime.progress import progress_bar
from validation.comparison.validate import ERROR_LABEL, observed_series, run_settings, run_title
from validation.reporting.figures import Panel, Series
from validation.reporting.results import Result
from validation.reporting.statistics import mean, normalised_error, power_law


def spectral_bias(
    problem: Problem,
    simulation: Simulation | None = None,
    *,
    degrees: Sequence[int] | None = None,
    progress: bool = True,
) -> Result:
    """Follow the error in each degree against its prediction. By default, the target's degrees."""
    target = problem.domain.require_degrees()
    degrees = list(degrees or [k for k in target.energies if k <= 6] or [0])
    probe = DegreeProbe(max(limits.require_integer("A degree", k, 0, 16) for k in degrees))
    runs = train(problem, simulation, probes=[probe], progress=progress)
    fine = predict(
        problem, checkpoints=np.union1d(runs.steps, np.linspace(0, problem.steps, 100, dtype=int))
    )
    energies = runs.records["degree_energy"]
    start = np.full(len(energies), fine.start)
    series, rows = [], []
    for colour, degree in enumerate(degrees):
        observed, exact = (
            normalised_error(energies[:, :, degree], start),
            fine.error_of_degree(degree),
        )
        series.append(observed_series(f"degree {degree}", runs.steps, observed, colour))
        series.append(Series(f"degree {degree}, predicted", fine.steps, exact, "exact", colour))
        rows.append(
            {"degree": degree, "eigenvalue": fine.modes.eigenvalues[degree], "start": exact[0]}
            | {
                "final": observed.value[-1],
                "final_stderr": observed.stderr[-1],
                "predicted_final": exact[-1],
            }
        )
    panel = Panel(f"{problem.init}: error by degree", "step", ERROR_LABEL, series)
    return Result("spectral-bias", run_title(runs), run_settings(runs), [panel], {"degrees": rows})


_DRIFTS = {
    "weight_movement": ("Weight movement (Lemma 10)", "‖W(t) − W(0)‖₂ / ‖W(0)‖₂"),
    "sign_flips": ("Sign flips (Lemma 11)", "share of units"),
    "kernel_drift": ("Kernel drift (Proposition 9)", "max |H(t) − H(0)| / Φ(1)"),
    "kernel_size": ("Each layer's kernel", "mean H(t)(x, x) / Φ(1)"),
}


def layer_drift(
    problem: Problem, simulation: Simulation | None = None, *, progress: bool = True
) -> Result:
    """Follow each layer's weight movement, sign flips and kernel through training."""
    runs = train(problem, simulation, probes=[DriftProbe()], progress=progress)
    layers, panels = range(problem.architecture.depth), []
    for name, (title, label) in _DRIFTS.items():
        values = runs.records[name]
        series = [
            observed_series(f"layer {i + 1}", runs.steps, mean(values[:, :, i]), i) for i in layers
        ]
        panels.append(Panel(title, "step", label, series, yscale="linear"))
    final = [
        {"layer": i + 1} | {name: runs.records[name][:, -1, i].mean() for name in _DRIFTS}
        for i in layers
    ]
    return Result("layer-drift", run_title(runs), run_settings(runs), panels, {"final": final})


def require_widths(widths: Sequence[int]) -> list[int]:
    """Check the widths that an exponent is to be fitted over."""
    if np.ndim(widths) != 1 or len(widths) < 2:
        raise InputError("widths must be a list of at least two widths.")
    return [limits.require_integer("width", width, 1, limits.WIDTH) for width in widths]


def width_study(
    problem: Problem,
    simulation: Simulation | None = None,
    *,
    widths: Sequence[int],
    progress: bool = True,
) -> Result:
    """Fit how the gap to the exact curve, at the last step, closes with width."""
    simulation, fine = simulation or Simulation(), predict(problem, checkpoints=100)
    curves, rows = [Series("exact curve", fine.steps, fine.error, "bound", 1)], []
    widths = require_widths(widths)
    for index, width in enumerate(widths):
        runs = train(problem, replace(simulation, width=width), progress=progress)
        observed = normalised_error(runs.records["squared_error"])
        curves.append(observed_series(f"width {width}", runs.steps, observed, index + (index > 0)))
        gap = abs(observed.value[-1] - fine.error[-1])
        rows.append({"width": width, "gap": gap, "margin_95": observed.margin()[-1]})
    gaps, margins = (np.array([row[name] for row in rows]) for name in ("gap", "margin_95"))
    exponent, stderr = power_law(widths, np.where(gaps > margins, gaps, 0))
    fit = Series(f"exponent {exponent:.2f} ± {stderr:.2f}", widths, gaps, band=margins)
    panels = [
        Panel(problem.init, "step", ERROR_LABEL, curves),
        Panel(f"Gap at step {problem.steps}", "width", "|observed − exact|", [fit], xscale="log"),
    ]
    return Result(
        "width",
        f"Target {problem.target.name}, dim {problem.dim}, {problem.architecture}",
        run_settings(runs) | {"width": widths},
        panels,
        {"gaps": rows, "exponent": exponent, "exponent_stderr": stderr},
        [f"Where it exceeds its margin, the gap scales as width^({exponent:.2f} ± {stderr:.2f})."],
    )


def kernel_concentration(
    architecture: Architecture,
    *,
    dim: int,
    widths: Sequence[int],
    runs: int = 10,
    points: int = 200,
    seed: int = 0,
    progress: bool = True,
) -> Result:
    """Measure max|H^(l) - Φ^(l)| at Gaussian initialisation against width (Theorem 1)."""
    widths = require_widths(widths)
    rng = np.random.default_rng(limits.require_seed(seed))
    size = limits.require_integer("points", points, 1, limits.POINTS)
    sample = sample_sphere(size, dim=limits.require_dim(dim), rng=rng)
    layers = architecture.trained_layers
    exact = np.array([gram_matrix(ntk(architecture, layers=[layer]), sample) for layer in layers])
    runs = limits.require_integer("runs", runs, 1, limits.RUNS)
    distances = np.empty((runs, len(widths), len(layers)))
    for run, index in progress_bar(list(np.ndindex(runs, len(widths))), shown=progress):
        network = initialise(
            architecture, dim=dim, width=widths[index], init="gaussian", seed=[rng]
        )
        distances[run, index] = np.abs(empirical_ntk(network, sample) - exact).max(axis=(1, 2))
    series, rows = [], []
    for index, layer in enumerate(layers):
        distance = mean(distances[:, :, index])
        exponent, stderr = power_law(widths, distance.value)
        series.append(
            observed_series(f"layer {layer}: exponent {exponent:.2f}", widths, distance, index)
        )
        rows.append(
            {
                "layer": layer,
                "exponent": exponent,
                "stderr": stderr,
                "at_largest_width": distance.value[np.argmax(widths)],
            }
        )
    panel = Panel(
        "Empirical NTK against its limit", "width", "max |H − Φ| by layer", series, xscale="log"
    )
    settings = {"dim": dim, "width": widths, "runs": runs, "points": points, "seed": seed}
    title = f"{architecture}, dim {dim}, {points} points, {runs} runs"
    return Result(
        "concentration", title, architecture.settings() | settings, [panel], {"layers": rows}
    )
