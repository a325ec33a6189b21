"""Read a user's module and optimiser, and say how to train with them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from network.execution import Execution, choose_execution, module_execution
from network.models.base import Model
from network.modules.checks import TRIAL_POINTS
from network.modules.function import ModuleFunction, in_precision, private_copy
from network.modules.makers import Maker, fresh_module, module_name
from network.modules.model import ModuleModel
from network.modules.tangent import Tangent
from network.own.optimisers import (
    OptimiserMaker,
    describe_optimiser,
    make_optimiser,
    plain_momentum,
)
from network.problem_model import initial_model, outline
from network.sampling import Stream, batch_size, streams
from network.simulation import Simulation
from network.steps.devices import chosen_card
from spectral import Architecture, InputError, Problem
from spectral.errors import require_type

_WEIGHT_ARRAYS = 6
"""Beside the weights there are the gradient, the optimiser's memory and its temporary arrays."""


@dataclass(frozen=True)
class Modules:
    """Where each run's module comes from.

    Attributes:
        maker: Gives the modules, of which copies are trained.
        name: How reports call it.
        dtype: The precision in which it trains.
        device: Where it trains.
        weight_bytes: The size of its parameters.
        run_bytes: About how much memory one run needs.
    """

    maker: Maker
    name: str
    dtype: str
    device: str
    weight_bytes: int
    run_bytes: int

    def initial(self, seed: int, run: int) -> nn.Module:
        """Make the module that this run starts with."""
        [rng] = streams(seed, [run], Stream.WEIGHTS)
        # The maker may hand out weights that the user keeps, as for fine-tuning.
        module = private_copy(fresh_module(self.maker, rng))
        return in_precision(module, getattr(torch, self.dtype)).to(self.device)


@dataclass(frozen=True)
class OwnTraining:
    """What `train` does differently for a user's module or optimiser.

    Attributes:
        modules: The user's modules, or None for the built-in network.
        optimiser: Makes each run's optimiser.
        optimiser_name: How reports call it.
        is_sgd: Whether it is the problem's own SGD, to which the theory applies.
    """

    modules: Modules | None
    optimiser: OptimiserMaker
    optimiser_name: str
    is_sgd: bool

    def execution(self, problem: Problem, simulation: Simulation, extra_bytes: float) -> Execution:
        """Choose how to run. An optimiser may couple its weights, so runs are never grouped."""
        if modules := self.modules:
            needed = modules.run_bytes + extra_bytes
            return module_execution(problem, simulation, modules.dtype, modules.device, needed)
        extra_bytes += _WEIGHT_ARRAYS * 8 * outline(problem, simulation).weights
        return replace(choose_execution(problem, simulation, extra_bytes=extra_bytes), group=1)

    def initial_model(
        self, problem: Problem, simulation: Simulation, runs: Iterable[int], dtype: str, device: str
    ) -> Model:
        """Draw the one run with this number, as it is at step 0."""
        if self.modules is None:
            return initial_model(problem, simulation, runs, dtype, device)
        [run] = runs
        return ModuleModel(self.modules.initial(simulation.seed, run))


def read_own(
    problem: Problem,
    simulation: Simulation,
    model: Maker | nn.Module | None,
    optimiser: OptimiserMaker | None,
) -> tuple[Problem, OwnTraining | None]:
    """Try a user's module and optimiser, before any training.

    Returns:
        The problem with the optimiser's own step size and momentum, and what else differs. That
        is None if the problem now says it all.
    """
    require_type("problem", problem, Problem)
    require_type("simulation", simulation, Simulation)
    if model is None and optimiser is None:
        return problem, None
    if model is None:
        modules, parameters = None, _built_in_parameters(problem)
    else:
        modules = _read_modules(problem, simulation, model)
        parameters, _ = ModuleModel(modules.initial(simulation.seed, 0)).for_optimiser()
    optimiser = optimiser or partial(torch.optim.SGD, momentum=problem.momentum)
    # The problem's lr is about to become the optimiser's, so the maker keeps the one it got now.
    optimiser = partial(make_optimiser, optimiser, lr=problem.lr)
    trial = optimiser(parameters)
    name, momentum = describe_optimiser(trial, parameters), plain_momentum(trial, parameters)
    if problem.momentum and momentum != problem.momentum:
        raise InputError(
            f"The problem has momentum {problem.momentum:g}, but the optimiser is {name}. "
            "Leave one of them out."
        )
    if isinstance(trial, torch.optim.Rprop) and not problem.step_sizes.is_constant:
        raise InputError("Rprop reads its step size only once, so leave the schedule out.")
    problem = replace(problem, lr=float(trial.param_groups[0]["lr"]), momentum=momentum or 0)
    if modules is None and momentum is not None:
        return problem, None
    return problem, OwnTraining(modules, optimiser, name, is_sgd=momentum is not None)


def _built_in_parameters(problem: Problem) -> list[Tensor]:
    """Give the layers of a very narrow network, on which to try an optimiser."""
    return initial_model(problem, Simulation(width=2), [0], "float32").for_optimiser()[0]


def _read_modules(problem: Problem, simulation: Simulation, model: Maker | nn.Module) -> Modules:
    _require_no_built_in_settings(problem, simulation)
    rng = np.random.default_rng(simulation.seed)
    maker = (lambda: model) if isinstance(model, nn.Module) else model
    example = private_copy(fresh_module(maker, rng))
    function = ModuleFunction(example, output=0)
    points, _ = problem.domain.draw(TRIAL_POINTS, rng)
    tangent = Tangent(function, function.as_inputs(points))
    found, wanted = function.many_rows(points).shape[1], problem.domain.outputs
    if found != wanted:
        raise InputError(
            f"The labels need {wanted} output(s) at each point, and the module has {found}. "
            f"End it with nn.Linear(..., {wanted})."
        )

    dtype = str(function.dtype).removeprefix("torch.")
    dtype = dtype if simulation.dtype == "auto" else simulation.dtype
    device = str(function.device) if simulation.device == "auto" else simulation.device
    growth = np.dtype(dtype).itemsize / function.dtype.itemsize
    weight_bytes = int(growth * sum(weight.nbytes for weight in example.parameters()))
    pass_bytes = int(growth * tangent.pass_bytes * batch_size(problem))
    return Modules(
        maker=maker,
        name=module_name(example),
        dtype=dtype,
        device=chosen_card(device) if device.startswith("cuda") else device,
        weight_bytes=weight_bytes,
        run_bytes=_WEIGHT_ARRAYS * weight_bytes + pass_bytes,
    )


def _require_no_built_in_settings(problem: Problem, simulation: Simulation) -> None:
    """Refuse settings that a module would silently ignore."""
    settings = {
        "architecture": problem.architecture != Architecture(),
        "init": problem.init != Problem("1").init,
        "kernel": problem.kernel is not None,
        "width": simulation.width != Simulation.width,
    }
    for name, is_given in settings.items():
        if is_given:
            raise InputError(f"A module has its own {name}, so leave {name} out.")
