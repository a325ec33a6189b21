"""Train a user's module or optimiser, and gather every prediction that applies to it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from torch import nn

from network import DegreeProbe, Runs, Simulation, train
from network.modules.function import private_copy
from network.own.linearised import Linearised
from network.own.setup import Modules, OwnTraining
from spectral import DivergenceError, InputError, Prediction, Problem, predict
from spectral.domains.sphere.domain import SphereDomain
from spectral.dynamics.schedule import checkpoint_steps
from validation.comparison.own.measured_theory import measured_problem
from validation.reporting.statistics import Measured, normalised_error

_SMOOTH_STRIDES = 100


@dataclass(frozen=True)
class Evidence:
    """Trained runs, beside what their starting kernel says. Under other optimisers it says nothing.

    Attributes:
        runs: The real runs.
        own: What they trained, and with which optimiser.
        degrees: The degrees whose error was recorded.
        prediction: The curves of the measured spectrum, which take in the runs' steps.
        linearised: The same runs on the same samples, with each kernel held as it was at step 0.
        remarks: Why there is no prediction, if there is none.
    """

    runs: Runs
    own: OwnTraining
    degrees: list[int]
    prediction: Prediction | None
    linearised: Runs | None
    remarks: list[str]


def gather(
    problem: Problem,
    simulation: Simulation,
    own: OwnTraining,
    degrees: list[int],
    *,
    always_linearise: bool,
    progress: bool,
) -> Evidence:
    """Predict first, so that a step that diverges costs no training, and then train.

    Args:
        problem: What is learned, as `read_own` gave it.
        simulation: The runs.
        own: The user's module and optimiser.
        degrees: The degrees to record. There are none on data.
        always_linearise: Whether to train linearised modules even if the spectrum predicts.
        progress: Whether to show progress bars.
    """
    probes = [DegreeProbe(max(degrees))] if degrees else []
    trained = partial(train, problem, optimiser=own.optimiser, probes=probes, progress=progress)
    modules = own.modules
    if modules is None or not own.is_sgd:
        runs = trained(simulation, model=modules.maker if modules else None)
        remark = f"No theory applies to {own.optimiser_name}, so these are measurements alone."
        return Evidence(runs, own, degrees, None, None, [remark])

    prediction, remarks = None, []
    try:
        if type(problem.domain) is not SphereDomain:
            raise InputError("A module's spectrum by degree is measured only on the sphere.")
        theory = measured_problem(problem, simulation, modules, degrees, progress)
        recorded = checkpoint_steps(problem.steps, simulation.checkpoints)
        smooth = checkpoint_steps(problem.steps, _SMOOTH_STRIDES)
        prediction = predict(theory, checkpoints=np.union1d(recorded, smooth))
        prediction.of_degrees(degrees).require_resolved()
    except DivergenceError:
        raise
    except InputError as error:
        prediction = None
        remarks.append(f"The prediction is the linearised modules' error. {error}")

    linearised = None
    if always_linearise or prediction is None:
        try:
            twins = partial(_linearised, modules)
            linearised = trained(replace(simulation, dtype="float64"), model=twins)
        except DivergenceError:
            raise DivergenceError(
                f"lr {problem.lr:g} diverges on the modules' starting kernels. Lower lr."
            ) from None
    runs = trained(simulation, model=modules.maker)
    return Evidence(runs, own, degrees, prediction, linearised, remarks)


def error_of_degree(runs: Runs, degree: int) -> Measured:
    """Give the runs' error in one degree, over their whole error at step 0."""
    records = runs.records
    return normalised_error(records["degree_energy"][:, :, degree], records["squared_error"][:, 0])


def _linearised(modules: Modules) -> nn.Module:
    return Linearised(private_copy(modules.maker()).to(modules.device))
