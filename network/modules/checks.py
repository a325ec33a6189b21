"""Refuse a module whose output is not a fixed function of one point, and say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from network.modules.function import ModuleFunction, Weights
from network.steps.devices import summary
from spectral import InputError

TRIAL_POINTS = 5
_NUDGE = 0.1
_USE_EVAL = "Call module.eval() first."
_IS_RANDOM = (
    "The module gives other outputs each time that it is called, so it has no tangent kernel. "
    "Call module.eval() first, or remove its randomness."
)
_MIXES_POINTS = (
    "The module's output at a point depends on the other points in the batch, so it has no "
    "tangent kernel. Call module.eval() first, or normalise each point by itself. Sequence layers "
    "need batch_first=True."
)


@contextmanager
def with_gradients() -> Iterator[None]:
    """Let autograd work, even if the caller has turned it off."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def trial_points(points: Tensor) -> Tensor:
    """Take a few of the points, spread over them all, and then the first one again.

    The repeat shows if a point's place in the batch matters, and no sorting leaves it there.
    """
    places = torch.linspace(0, len(points) - 1, TRIAL_POINTS - 1).round().long()
    return points[[*places.tolist(), 0]]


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
        if not torch.isfinite(outputs).all():
            raise InputError("The module's output is NaN or infinite at some of the points.")
        for name, buffer in function.module.named_buffers():
            if not torch.allclose(buffer, function.buffers[name], rtol=0, atol=0, equal_nan=True):
                raise InputError(f"The module changes its buffer {name!r} when called. {_USE_EVAL}")
        _require_steady_outputs(function, trial, outputs)
    # The stand-ins need no gradient, so this one comes from a weight that went round them.
    if outputs.requires_grad:
        _refuse_hidden_weights(function, outputs)


def _require_steady_outputs(function: ModuleFunction, trial: Tensor, outputs: Tensor) -> None:
    """Refuse a module that is random, or that mixes the points of a batch."""

    def fault(moved: Weights) -> str | None:
        first = function(trial, moved) if moved else outputs
        # Rounding differs from row to row, so only the first half of the digits must agree.
        rounding = torch.finfo(first.dtype).eps ** 0.5 * first.abs().max()
        if (first - function(trial, moved)).abs().max() > rounding:
            return _IS_RANDOM
        among_copies = function(trial[:1].expand_as(trial), moved)
        # A recurrent layer that runs along the batch leaves its first output alone.
        gaps = first[0] - among_copies[0], first[0] - first[-1]
        return _MIXES_POINTS if max(map(torch.abs, gaps)) > rounding else None

    # A layer of zeros hides all below it from the outputs, though not from the gradients.
    weights = function.weights.items()
    zeros = {name: _nudged(weight) for name, weight in weights if not weight.flatten()[:1].any()}
    # Two halves that cancel can hide a fault too, or leave only rounding that looks like one.
    if not fault(zeros) and (outputs != outputs[0]).any():
        return
    if found := fault({name: _nudged(weight) for name, weight in weights}):
        raise InputError(found)


def _nudged(weight: Tensor) -> Tensor:
    """Move each entry by a little, in an irregular but fixed pattern."""
    pattern = _NUDGE * torch.arange(weight.numel()).cos().view(weight.shape).to(weight)
    return weight * (1 + pattern) if weight.any() else pattern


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
    except InputError, torch.OutOfMemoryError:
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
