"""How far each layer moves from its initialisation during training."""

from dataclasses import dataclass

from network import DriftProbe, Runs, Simulation, train
from spectral import Problem
from spectral.runtime.progress import obeys_progress
from validation.reporting.figures import Panel
from validation.reporting.results import Result, as_rows
from validation.reporting.runs import observed_series, run_settings, run_title
from validation.reporting.statistics import mean

# The title and the axis label of each of the probe's records.
_PANELS = {
    "weight_movement": ("Weight movement (Lemma 10)", "‖W(t) − W(0)‖₂ / ‖W(0)‖₂"),
    "sign_flips": ("Sign flips (Lemma 11)", "share of units"),
    "kernel_drift": ("Kernel drift (Proposition 9)", "max |H(t) − H(0)| / Φ(1)"),
    "kernel_size": ("Each layer's kernel", "mean H(t)(x, x) / Φ(1)"),
}


@dataclass(frozen=True)
class LayerDrift:
    """One layer at the last step, as means over the runs. Layers count from 1."""

    layer: int
    weight_movement: float
    sign_flips: float
    kernel_drift: float
    kernel_size: float


@obeys_progress
def layer_drift(
    problem: Problem, simulation: Simulation | None = None, *, progress: bool = True
) -> Result:
    """Follow each layer's weight movement, sign flips and kernel through training.

    Args:
        problem: What to learn, with which network and steps.
        simulation: The networks to train. The default is 20 runs at width 1000.
        progress: Whether to show a progress bar.

    Returns:
        A panel for each quantity. `findings["final"]` has a row for each `layer`, with its
        `weight_movement`, `sign_flips`, `kernel_drift` and `kernel_size` at the last step.
    """
    runs = train(problem, simulation, probes=[DriftProbe()], progress=progress)
    final = [_final_drift(runs, index) for index in range(problem.architecture.depth)]
    return Result(
        kind="layer-drift",
        title=run_title(runs),
        settings=run_settings(runs),
        panels=[_panel(runs, record) for record in _PANELS],
        findings={"final": as_rows(final)},
    )


def _panel(runs: Runs, record: str) -> Panel:
    title, label = _PANELS[record]
    values = runs.records[record]
    series = [
        observed_series(f"layer {index + 1}", runs.steps, mean(values[:, :, index]), index)
        for index in range(runs.problem.architecture.depth)
    ]
    return Panel(title, "step", label, series, yscale="linear")


def _final_drift(runs: Runs, index: int) -> LayerDrift:
    means = {record: runs.records[record][:, -1, index].mean() for record in _PANELS}
    return LayerDrift(layer=index + 1, **means)
