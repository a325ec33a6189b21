"""Refuse a module whose output is not a fixed function of one point, and say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from network.modules.function import ModuleFunction
from network.steps.devices import summary
from spectral import InputError

TRIAL_POINTS = 5
_ROUNDING = 1000
"""Outputs within this many units of rounding count as equal."""
_USE_EVAL = "Call module.eval() first."


@contextmanager
def with_gradients() -> Iterator[None]:
    """Let autograd work, even if the caller has turned it off."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def trial_points(points: Tensor) -> Tensor:
    """Take a few of the points, spread over them all. With too few, some are repeated."""
    return points[torch.linspace(0, len(points) - 1, TRIAL_POINTS).round().long()]


@with_gradients()
def require_fixed_function(function: ModuleFunction, points: Tensor) -> None:
    """Try the module on a few of the points.

    Torch's own layers are known by their class. Any others are judged by how they behave.
    """
    for name, layer in function.module.named_modules():
        _require_fixed_layer(f"Layer {name!r} ({type(layer).__name__})", layer)
    trial = trial_points(points)
    with torch.random.fork_rng(devices=[]):
        outputs = _first_call(function, trial)
        again = function(trial)
        among_copies = function(trial[:1].expand_as(trial))
    if not torch.isfinite(outputs).all():
        raise InputError("The module's output is NaN or infinite at some of the points.")
    for name, buffer in function.module.named_buffers():
        if not torch.allclose(buffer, function.buffers[name], rtol=0, atol=0, equal_nan=True):
            raise InputError(f"The module changes its buffer {name!r} when called. {_USE_EVAL}")
    rounding = _ROUNDING * torch.finfo(outputs.dtype).eps * outputs.abs().max()
    if (outputs - again).abs().max() > rounding:
        raise InputError(
            "The module gives other outputs each time that it is called, so it has no tangent "
            "kernel. Call module.eval() first, or remove its randomness."
        )
    if (outputs[0] - among_copies[0]).abs() > rounding:
        raise InputError(
            "The module's output at a point depends on the other points in the batch, so it has "
            "no tangent kernel. Call module.eval() first, or normalise each point by itself. "
            "Sequence layers need batch_first=True."
        )
    # The stand-ins need no gradient, so this one comes from a weight that went round them.
    if outputs.requires_grad:
        _refuse_hidden_weights(function, outputs)


def _require_fixed_layer(label: str, layer: nn.Module) -> None:
    if isinstance(layer, _DropoutNd) and layer.training and layer.p > 0:
        raise InputError(
            f"{label} drops units at random in training mode, so the module has no tangent "
            f"kernel. {_USE_EVAL}"
        )
    if isinstance(layer, _BatchNorm) and (layer.training or layer.running_mean is None):
        remedy = _USE_EVAL
        if layer.running_mean is None:
            remedy = "Use track_running_stats=True and module.eval(), or LayerNorm."
        raise InputError(
            f"{label} uses the statistics of the batch, so the module has no tangent kernel. "
            f"{remedy}"
        )


def _first_call(function: ModuleFunction, points: Tensor) -> Tensor:
    try:
        return function(points)
    except (InputError, torch.OutOfMemoryError):
        raise
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
        shape = ", ".join(["n", *map(str, points.shape[1:])])
        first = next((m for m in function.module.modules() if list(m.parameters(False))), None)
        if isinstance(first, nn.Linear) and first.in_features != points.shape[-1]:
            remedy = (
                f"Its first layer takes {first.in_features} coordinates: give it that dim, or "
                "points of that size."
            )
        else:
            remedy = "Check the size of its input. nn.Unflatten turns rows into images."
        raise InputError(
            f"The module cannot take points of shape ({shape}). {remedy} It raised {summary(error)}"
        ) from error


def _refuse_hidden_weights(function: ModuleFunction, outputs: Tensor) -> None:
    """Look through the outputs' graph for a parameter, whose gradient would be missed."""
    names = {id(weight): f" {name!r}" for name, weight in function.module.named_parameters()}
    waiting, seen = [outputs.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is None or node in seen:
            continue
        seen.add(node)
        waiting += [earlier for earlier, _ in node.next_functions]
        if isinstance(weight := getattr(node, "variable", None), nn.Parameter):
            raise InputError(
                f"The module reads a parameter{names.get(id(weight), '')} through a plain list or "
                "a closure. Read it as an attribute, or keep it in an nn.ModuleList or an "
                "nn.ParameterList."
            )
