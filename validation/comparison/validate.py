"""Train the real network, and hold it against every prediction."""

from dataclasses import replace

import numpy as np
from torch import nn

from network import Simulation, train
from network.execution import choose_execution
from network.modules.makers import Maker
from network.own.optimisers import OptimiserMaker
from network.own.setup import OwnTraining, read_own
from network.probes.degrees import usual_degrees
from spectral import InputError, ListedSpectrum, Problem, Spectrum, as_kernel, predict
from spectral.dynamics.schedule import checkpoint_steps
from spectral.errors import require_choice
from spectral.kernels.named import KernelLike
from spectral.predictions.curve import thinned
from spectral.runtime.progress import obeys_progress
from validation.comparison.figure import AXES, decay_panel, positions
from validation.comparison.judging import compare, needed_steps
from validation.comparison.own.evidence import gather
from validation.comparison.own.report import own_result
from validation.comparison.pairing import require_room_for_twins
from validation.comparison.scores import score_panels
from validation.comparison.tables import comparison_findings, curve_rows
from validation.comparison.words import comparison_notes
from validation.forecasting.curves import forecast_beside
from validation.reporting.results import Result
from validation.reporting.runs import run_settings, run_title

_SMOOTH_STRIDES = 100
"""The figure's predicted curves are drawn through this many even strides."""
_EARLY_CHECKPOINTS = 8


@obeys_progress
def validate(
    problem: Problem,
    simulation: Simulation | None = None,
    *,
    model: Maker | nn.Module | None = None,
    optimiser: OptimiserMaker | None = None,
    kernel: KernelLike | Spectrum | None = None,
    forecast: bool | None = None,
    axis: str = "step",
    progress: bool = True,
) -> Result:
    """Compare SGD on finite networks with the exact curve, the bounds and the eigenvalues.

    Args:
        problem: What to learn, with which network and steps.
        simulation: The networks to train. The default is 20 runs at width 1000.
        model: A maker of torch modules, as `train` takes it. Under SGD the prediction then comes
            from their measured spectrum, and linearised modules show why the runs leave it.
        optimiser: One of torch's, as `train` takes it. Only plain SGD has a prediction.
        kernel: Another kernel to put to the test, in place of the network's own. A `Spectrum`
            stands for its kernel.
        forecast: Whether to hold the runs against the forecast for their width too. By default
            that is done wherever it costs no more than they do, unless `kernel` is given.
        axis: "step", or "lr-sum" to plot against Σ η.
        progress: Whether to show a progress bar.

    Returns:
        The table, figure and findings. `findings["verdict"]` is "agrees", "agrees early",
        "disagrees" or "inconclusive", for infinite width. `findings["forecast"]` is None, or has
        the `verdict` on the whole curve and the `cause` of its gap to the exact one. With a
        `model` or another optimiser than SGD, `findings["degrees"]` has the error by degree, and
        the verdict is None if nothing is predicted.
    """
    simulation = simulation or Simulation()
    require_choice("axis", axis, AXES)
    problem, own = read_own(problem, simulation, model, optimiser)
    if own is not None:
        if kernel is not None or forecast:
            raise InputError("kernel and forecast apply only to the built-in network under SGD.")
        return _validate_own(problem, simulation, own, axis, progress)
    if isinstance(kernel, ListedSpectrum):
        raise InputError(
            "validate needs a kernel's values, which a list of eigenvalues lacks. To test a "
            "module's measured spectrum, give the module as `model=`."
        )
    # A job that cannot run is refused before any other work.
    choose_execution(problem, simulation)
    shown = checkpoint_steps(problem.steps, simulation.checkpoints)
    steps = np.union1d(shown, needed_steps(problem, simulation))
    require_room_for_twins(problem, simulation, steps)
    theory = problem if kernel is None else _with_kernel(problem, kernel)
    smooth = checkpoint_steps(problem.steps, _SMOOTH_STRIDES)
    prediction = predict(theory, checkpoints=np.union1d(steps, smooth))
    # The forecast goes first, so that a refusal cannot cost the runs.
    foreseen = None
    if kernel is None:
        foreseen = forecast_beside(thinned(prediction, shown), simulation, forecast, progress)
    elif forecast:
        foreseen = forecast_beside(predict(problem, checkpoints=shown), simulation, True, progress)
    runs = train(problem, replace(simulation, checkpoints=steps), progress=progress)
    comparison = compare(runs, prediction, foreseen)
    title, decay = run_title(runs), decay_panel(comparison, axis)
    scores = score_panels(runs, prediction, positions(problem, axis), AXES[axis])
    if scores:
        # Beside other panels this one needs a name, so the verdict joins the figure's heading.
        title, decay = f"{title}\n{decay.title}", replace(decay, title="Training error")
    return Result(
        kind="validate",
        title=title,
        settings=run_settings(runs),
        panels=[decay, *scores],
        findings=comparison_findings(comparison),
        notes=comparison_notes(comparison),
        rows=curve_rows(comparison, shown),
    )


def _validate_own(
    problem: Problem, simulation: Simulation, own: OwnTraining, axis: str, progress: bool
) -> Result:
    shown = checkpoint_steps(problem.steps, simulation.checkpoints)
    # A verdict needs early checkpoints too, whichever are shown.
    early = np.geomspace(1, problem.steps, _EARLY_CHECKPOINTS).round().astype(int)
    simulation = replace(simulation, checkpoints=np.union1d(shown, early))
    degrees = [] if problem.domain.harmonic_target is None else usual_degrees(problem)
    evidence = gather(problem, simulation, own, degrees, always_linearise=True, progress=progress)
    return own_result(evidence, shown, positions(problem, axis), AXES[axis])


def _with_kernel(problem: Problem, kernel: KernelLike | Spectrum) -> Problem:
    return replace(
        problem, kernel=kernel.kernel if isinstance(kernel, Spectrum) else as_kernel(kernel)
    )
