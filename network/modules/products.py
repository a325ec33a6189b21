"""Watch a forward pass for matrix products with a weight, whose gradients come in two factors.

Where h = W·o, the gradient of the output with respect to W is g·oᵀ, with g = ∂f/∂h. One backward
pass gives g for every point at once, so no point's gradient has to be written out.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

from network.modules.function import Weights

_MATMULS = {torch.matmul, torch.mm, Tensor.matmul, Tensor.mm, Tensor.__matmul__}
_TIMES = {torch.mul, Tensor.mul, Tensor.__mul__, Tensor.__rmul__}
_OVER = {torch.div, Tensor.div, Tensor.__truediv__}
_BACKWARD = {torch.autograd.grad, torch.autograd.backward, Tensor.backward}
_TRANSPOSES = {
    torch.t,
    Tensor.t,
    *(vars(torch._C.TensorBase)[name].__get__ for name in ("T", "mT")),
}


class Operand(NamedTuple):
    """A weight as a product meets it: perhaps scaled by a number, and perhaps transposed."""

    name: str
    scale: float = 1.0
    transposed: bool = False


class Product(NamedTuple):
    """One use h = o·Wᵀ + b. Either operand is None if it is not a watched weight."""

    weight: Operand | None
    bias: Operand | None
    inputs: Tensor
    tap: Tensor
    """Zeros that were added to h. Their gradient is g, even if h is later changed in place."""


class ProductWatcher(TorchFunctionMode):
    """Records the products, and cuts them off from the weights' gradients.

    So a watched weight that still gets a gradient from autograd is also used in some other way.

    Attributes:
        products: Those seen so far, in order.
        bytes: The size of all tensors that were computed, other than from the weights alone.
        differentiates: Whether the pass itself takes a derivative, as a physics-informed network
            does. The weights then act again inside autograd, where no product can be seen.
    """

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self._known: dict[int, tuple[Tensor, int, Operand]] = {}
        for name, tensor in weights.items():
            self._remember(tensor, Operand(name))
        self.products: list[Product] = []
        self.bytes = 0
        self.differentiates = False

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        self.differentiates |= func in _BACKWARD
        if func is linear:
            result = self._linear(*args, **kwargs or {})
        elif func in _MATMULS and not kwargs and self._operand(args[1]) and args[1].ndim <= 2:
            result = self._matmul(*args)
        else:
            result = func(*args, **kwargs or {})
            if not kwargs and (operand := self._derived(func, args)):
                self._remember(result, operand)
                return result
        if isinstance(result, Tensor):
            self.bytes += result.numel() * result.element_size()
        return result

    def _remember(self, tensor: Tensor, operand: Operand) -> None:
        # Holding the tensor keeps its id from being given to another.
        self._known[id(tensor)] = tensor, tensor._version, operand

    def _operand(self, value: object) -> Operand | None:
        """Recognise a weight, unless it has since been changed in place."""
        if id(value) not in self._known:
            return None
        tensor, version, operand = self._known[id(value)]
        return operand if tensor._version == version else None

    def _derived(self, func: Callable[..., Any], args: Sequence[Any]) -> Operand | None:
        """Follow a weight through a transpose, or through a product with a plain number."""
        operand = self._operand(args[0]) if args else None
        if operand is None or not torch.is_grad_enabled():
            return None
        if func in _TRANSPOSES and args[0].ndim == 2:
            return operand._replace(transposed=not operand.transposed)
        if func in _TIMES and isinstance(args[1], int | float):
            return operand._replace(scale=operand.scale * args[1])
        if func in _OVER and isinstance(args[1], int | float):
            return operand._replace(scale=operand.scale / args[1])
        return None

    def _linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        matrix = self._operand(weight)
        # A bias of any other shape is broadcast, which autograd must follow.
        offset = (
            self._operand(bias) if bias is not None and bias.shape == weight.shape[:1] else None
        )
        if weight.ndim != 2 or not (matrix or offset):
            return linear(input, weight, bias)
        result = linear(
            input,
            weight.detach() if matrix else weight,
            bias.detach() if offset and bias is not None else bias,
        )
        return self._tapped(result, matrix, offset, input)

    def _matmul(self, inputs: Tensor, weight: Tensor) -> Tensor:
        *_, operand = self._known[id(weight)]
        operand = operand._replace(transposed=not operand.transposed)
        result = inputs @ weight.detach()
        if weight.ndim == 1:
            return self._tapped(result[..., None], operand, None, inputs)[..., 0].clone()
        return self._tapped(result, operand, None, inputs)

    def _tapped(
        self, result: Tensor, weight: Operand | None, bias: Operand | None, inputs: Tensor
    ) -> Tensor:
        self.differentiates |= unpack_dual(result).tangent is not None
        tap = result.new_zeros(()).expand_as(result).requires_grad_()
        self.products.append(Product(weight, bias, inputs.detach().clone(), tap))
        return result + tap
