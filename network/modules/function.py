"""A user's module as a pure function of its weights and of points."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from network.models.base import Points
from network.steps.devices import summary, without_cudnn
from spectral import InputError, limits
from spectral.arrays import Array
from spectral.errors import require_type

type Weights = Mapping[str, Tensor]
"""Tensors by the names that `named_parameters` gives them."""

_POINTS_AT_ONCE = 512


def trained_layers(module: nn.Module) -> list[str]:
    """Name the layers of a module, in the order of `empirical_ntk`'s first axis.

    A layer is a submodule that itself holds a parameter with `requires_grad`. A shared parameter
    belongs to the first layer that holds it.

    Args:
        module: Any torch module.

    Returns:
        The names that `named_modules` gives them. The module itself is "".

    >>> trained_layers(nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 1)))
    ['0', '2']
    """
    require_type("module", module, nn.Module)
    names = (name for name, weight in module.named_parameters() if weight.requires_grad)
    return list(dict.fromkeys(map(_owner, names)))


def _owner(name: str) -> str:
    """Name the submodule that holds a parameter, even if torch has reparametrised it."""
    path = name.split(".")[:-1]
    if "parametrizations" in path:
        path = path[: path.index("parametrizations")]
    return ".".join(path)


class ModuleFunction:
    """Calls a module on stand-ins for its weights and buffers, so that its own never change.

    Attributes:
        weights: The trained parameters, detached. They share the module's memory.
        buffers: Copies of the module's buffers.
        layer_of: Each trained parameter's place in `trained_layers`.
    """

    def __init__(self, module: nn.Module, output: int | None = None) -> None:
        """`output` chooses one of several outputs."""
        _require_plain(module)
        self.module, self.output = module, output
        parameters = dict(module.named_parameters())
        self.weights = {name: p.detach() for name, p in parameters.items() if p.requires_grad}
        self._frozen = {name: p for name, p in parameters.items() if not p.requires_grad}
        self.buffers = {name: buffer.detach().clone() for name, buffer in module.named_buffers()}
        self.layers = trained_layers(module)
        places = {layer: index for index, layer in enumerate(self.layers)}
        self.layer_of = {name: places[_owner(name)] for name in self.weights}
        floats = [
            p for p in (*self.weights.values(), *parameters.values()) if p.real.is_floating_point()
        ]
        self.dtype = floats[0].real.dtype if floats else torch.get_default_dtype()
        self.device = floats[0].device if floats else torch.device("cpu")
        if self.dtype not in (torch.float32, torch.float64):
            raise InputError(
                f"The module's weights are {self.dtype}, which has too few digits. "
                "Give it as module.float()."
            )

    def __call__(self, points: Tensor, weights: Weights | None = None) -> Tensor:
        """Give one value for each point. `weights` may replace some of the trained ones."""
        return self._chosen(self.rows(points, weights))

    def rows(self, points: Tensor, weights: Weights | None = None) -> Tensor:
        """Give all the outputs, with a row for each point."""
        tensors = {**self._frozen, **self.buffers, **self.weights, **(weights or {})}
        with _attributes_restored(self.module), without_cudnn(self.device):
            # A first layer that works in place would change the caller's points.
            outputs = functional_call(self.module, tensors, (points.clone(),))
        return as_rows(outputs, len(points))

    @torch.no_grad()
    def many_rows(self, points: Points) -> Tensor:
        """Do what `rows` does at any number of points, a few at a time."""
        return torch.cat([self.rows(lot) for lot in self.as_inputs(points).split(_POINTS_AT_ONCE)])

    def on_array(self, points: Points) -> Array:
        """Give one value for each of any number of points, as float64."""
        return self._chosen(self.many_rows(points)).double().cpu().numpy()

    def _chosen(self, rows: Tensor) -> Tensor:
        if self.output is None and rows.shape[1] != 1:
            raise InputError(f"The module has {rows.shape[1]} outputs. Choose one, as by output=0.")
        return rows[:, limits.require_integer("output", self.output or 0, 0, rows.shape[1] - 1)]

    def as_inputs(self, points: Points) -> Tensor:
        """Convert points to the module's precision and device. Tokens stay whole numbers."""
        if not isinstance(points, Tensor):
            try:
                points = torch.from_numpy(np.array(points, order="C"))
            except (TypeError, ValueError) as error:
                raise InputError(f"The points must be an array of numbers: {error}") from None
        if points.ndim == 0 or len(points) == 0:
            raise InputError(f"Points need one row each, not shape {tuple(points.shape)}.")
        if not torch.isfinite(points).all():
            raise InputError("The points hold NaN or infinity.")
        embeds = any(isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in self.module.modules())
        are_tokens = embeds and not points.is_floating_point()
        return points.detach().to(self.device, points.dtype if are_tokens else self.dtype)


def private_copy(module: nn.Module) -> nn.Module:
    """Copy a module, so that nothing that is done to either reaches the other."""
    _require_plain(module)
    # Torch refuses to copy a derived tensor, such as the weight that `weight_norm` stores.
    stored = (value for layer in module.modules() for value in vars(layer).values())
    derived = [value for value in stored if isinstance(value, Tensor) and not value.is_leaf]
    try:
        return deepcopy(module, {id(value): value.detach().clone() for value in derived})
    except (RuntimeError, TypeError) as error:
        raise InputError(f"The module cannot be copied, because of {summary(error)}") from error


def in_precision(module: nn.Module, dtype: torch.dtype) -> nn.Module:
    """Convert a module in place to float32 or float64. Its own `to` would drop imaginary parts."""
    for tensor in (*module.parameters(), *module.buffers()):
        if tensor.is_complex():
            tensor.data = tensor.data.to(dtype.to_complex())
    return module.double() if dtype == torch.float64 else module.float()


def as_rows(outputs: object, count: int) -> Tensor:
    """Read what a module returned for `count` points as a tensor of shape (count, outputs)."""
    if not isinstance(outputs, Tensor) or not outputs.is_floating_point():
        kind = outputs.dtype if isinstance(outputs, Tensor) else type(outputs).__name__
        raise InputError(
            f"The module must return a tensor of real numbers, not {kind}. "
            "Wrap it in a module that returns the output that you want."
        )
    # For one point, `squeeze()` may have dropped the points' axis.
    if count > 1 and outputs.shape[:1] != (count,):
        raise InputError(
            f"The module must return one row for each point, but {count} points gave the shape "
            f"{tuple(outputs.shape)}. Points lie along the first axis."
        )
    return outputs.reshape(count, -1)


def _require_plain(module: nn.Module) -> None:
    if isinstance(module, torch.jit.ScriptModule | nn.DataParallel):
        raise InputError(f"Give the plain module, not its {type(module).__name__} wrapper.")
    if any(map(nn.parameter.is_lazy, module.parameters())):
        raise InputError("The module's lazy layers have no weights yet. Call it once on an input.")


@contextmanager
def _attributes_restored(module: nn.Module) -> Iterator[None]:
    """Undo what `forward` stores on its layers, as `weight_norm` does with a derived weight."""
    saved = [(vars(layer), vars(layer).copy()) for layer in module.modules()]
    try:
        yield
    finally:
        for attributes, before in saved:
            for name in attributes.keys() - before.keys():
                del attributes[name]
            attributes.update(before)
