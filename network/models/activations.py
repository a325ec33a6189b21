"""Each activation's finite form: the function and its slope on torch tensors.

To train with a new activation, register its form here. The Numba step is an optional extra.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, singledispatch

import torch
from torch import Tensor

from spectral import InputError
from spectral.kernels.activations import (
    Activation,
    Cos,
    Elu,
    Erf,
    FormulaActivation,
    Gelu,
    LeakyRelu,
    ReluPower,
    Sin,
)
from spectral.numerics.arithmetic import Arithmetic


@dataclass(frozen=True)
class FiniteForm:
    """An activation as training needs it.

    Attributes:
        function: σ, written with torch's differentiable functions.
        leak: The slope below 0, if σ(h) is h above 0 and leak·h below. The fastest steps need it.
    """

    function: Callable[[Tensor], Tensor]
    leak: float | None = None

    def slope(self, before: Tensor) -> Tensor:
        """Return σ'(h) as a new tensor."""
        if self.leak is not None:
            is_positive = before.sign().clamp_(min=0)
            return is_positive.mul_(1 - self.leak).add_(self.leak)
        with torch.enable_grad():
            leaf = before.detach().requires_grad_()
            [slopes] = torch.autograd.grad(self.function(leaf).sum(), leaf)
        # A constant slope comes back as a broadcast view, which cannot be written to.
        return slopes.clone()


@singledispatch
def finite_form(activation: Activation) -> FiniteForm:
    """Give the form that is registered below for this kind of activation."""
    raise InputError(f"The activation {activation.name} has a kernel, but cannot be trained.")


@finite_form.register
def _leaky_relu(activation: LeakyRelu) -> FiniteForm:
    leak = float(activation.leak)
    return FiniteForm(lambda before: torch.nn.functional.leaky_relu(before, leak), leak)


@finite_form.register
def _erf(_: Erf) -> FiniteForm:
    return FiniteForm(torch.erf)


@finite_form.register
def _gelu(_: Gelu) -> FiniteForm:
    return FiniteForm(torch.nn.functional.gelu)


@finite_form.register
def _sin(_: Sin) -> FiniteForm:
    return FiniteForm(torch.sin)


@finite_form.register
def _cos(_: Cos) -> FiniteForm:
    return FiniteForm(torch.cos)


@finite_form.register
def _relu_power(activation: ReluPower) -> FiniteForm:
    power = float(activation.power)
    return FiniteForm(lambda before: torch.relu(before) ** power)


@finite_form.register
def _elu(activation: Elu) -> FiniteForm:
    alpha, scale = float(activation.alpha), float(activation.scale)
    return FiniteForm(lambda before: torch.nn.functional.elu(before, alpha) * scale)


_IN_TORCH: dict[str, Callable[[Tensor], Tensor]] = {
    "sigmoid": torch.sigmoid,
    "silu": torch.nn.functional.silu,
    # From the threshold on torch gives x, and from 40 that is right in float64.
    "softplus": partial(torch.nn.functional.softplus, threshold=40),
}


@finite_form.register
def _formula(activation: FormulaActivation) -> FiniteForm:
    if activation.name in _IN_TORCH:
        return FiniteForm(_IN_TORCH[activation.name])
    return FiniteForm(lambda before: activation.formula.evaluate({"x": before}, _Tensors()))


class _Tensors(Arithmetic):
    """Evaluates a formula with torch's functions, which go by the same names."""

    def call(self, name: str, x: Tensor | float) -> Tensor:
        tensor = x if isinstance(x, Tensor) else torch.tensor(x, dtype=torch.float64)
        return getattr(torch, name)(tensor)
