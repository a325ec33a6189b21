"""Training by any of torch's optimisers."""

import inspect
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import mse_loss
from torch.optim import SGD, Optimizer

from network.models.base import Model
from network.steps.devices import summary, without_cudnn
from spectral import InputError
from spectral.arrays import Array
from spectral.runtime.cancellation import stop_if_cancelled

type OptimiserMaker = Callable[..., Optimizer]
"""A class such as `torch.optim.Adam`, or any function from a list of parameters to an optimiser."""

_BEYOND_THEORY = ("weight_decay", "dampening", "nesterov", "maximize")


def make_optimiser(maker: OptimiserMaker, parameters: list[Tensor], lr: float) -> Optimizer:
    """Build an optimiser. It gets this step size, unless the maker sets its own."""
    if not callable(maker):
        raise InputError(
            "Each run needs a new optimiser, so give a class such as torch.optim.Adam, or a "
            f"function of the parameters, not an object of type {type(maker).__name__}."
        )
    try:
        optimiser = maker(parameters, lr=lr) if _takes_lr(maker) else maker(parameters)
    except (TypeError, ValueError) as error:
        raise InputError(f"Making the optimiser raised {summary(error)}") from error
    if not isinstance(optimiser, Optimizer):
        raise InputError(
            f"The optimiser's maker must return a torch optimiser, not {type(optimiser).__name__}."
        )
    own = {id(weight) for weight in parameters}
    if any(id(weight) not in own for weight in _parameters(optimiser)):
        raise InputError("The optimiser must train the parameters that its maker is given.")
    return optimiser


def _takes_lr(maker: OptimiserMaker) -> bool:
    """Say whether a maker leaves `lr` to its caller, by name or through `**options`."""
    if isinstance(maker, partial) and "lr" in maker.keywords:
        return False
    arguments = inspect.signature(maker).parameters.values()
    return any(own.name == "lr" or own.kind == own.VAR_KEYWORD for own in arguments)


def plain_momentum(optimiser: Optimizer, parameters: list[Tensor]) -> float | None:
    """Give the momentum of SGD that treats all the parameters alike, or None for anything else."""
    groups = optimiser.param_groups
    if type(optimiser) is not SGD or len(_parameters(optimiser)) != len(parameters):
        return None
    if any(group[option] for group in groups for option in _BEYOND_THEORY):
        return None
    settings = {(float(group["lr"]), group["momentum"]) for group in groups}
    return float(groups[0]["momentum"]) if len(settings) == 1 else None


def describe_optimiser(optimiser: Optimizer, parameters: list[Tensor]) -> str:
    """Name an optimiser, with the options that are not its defaults, other than a single lr."""
    defaults = inspect.signature(type(optimiser)).parameters
    options = []
    for name in optimiser.defaults:
        values = list(dict.fromkeys(repr(group[name]) for group in optimiser.param_groups))
        first = optimiser.param_groups[0][name]
        is_usual = name not in defaults or first == defaults[name].default
        if len(values) > 1 or not (is_usual or name == "lr"):
            options.append(f"{name}={' or '.join(values)}")
    if len(_parameters(optimiser)) != len(parameters):
        options.append("on some of the weights")
    return type(optimiser).__name__ + (f"({', '.join(options)})" if options else "")


def _parameters(optimiser: Optimizer) -> list[Tensor]:
    return [weight for group in optimiser.param_groups for weight in group["params"]]


class OptimiserStep:
    """Advances one run as a `Step` does, by a torch optimiser."""

    def __init__(self, model: Model, maker: OptimiserMaker, lr: float) -> None:
        """The rates that `advance` gets are `lr` times the schedule's factors."""
        self._parameters, self._outputs = model.for_optimiser()
        self._optimiser = make_optimiser(maker, self._parameters, lr)
        self._shares = [float(group["lr"]) / lr for group in self._optimiser.param_groups]

    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        """Take one step for each rate. The arrays are those of `Step.advance`."""
        for step, rate in enumerate(rates.tolist()):
            stop_if_cancelled()
            for group, share in zip(self._optimiser.param_groups, self._shares, strict=True):
                group["lr"] = rate * share
            with without_cudnn(self._parameters[0].device):
                self._optimiser.step(partial(self._loss, points[:, step], labels[:, step]))
        self._forget_gradients()

    @torch.enable_grad()
    def _loss(self, points: Array, labels: Array) -> float:
        """Find the batch's gradient. An optimiser such as L-BFGS asks several times in a step."""
        self._forget_gradients()
        outputs = self._outputs(points)
        loss = mse_loss(outputs, torch.as_tensor(labels).to(outputs), reduction="sum")
        loss = loss / (2 * labels.shape[1])
        loss.backward()
        return loss.item()

    def _forget_gradients(self) -> None:
        for weight in self._parameters:
            weight.grad = None
