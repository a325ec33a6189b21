"""Each point's gradient with respect to a module's weights, in the cheapest form that is exact."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.func import grad, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

from network.modules.checks import trial_points, with_gradients
from network.modules.function import ModuleFunction, Weights
from network.modules.products import Operand, Product, ProductWatcher
from network.steps.devices import without_cudnn
from spectral import InputError
from spectral.runtime.cancellation import stop_if_cancelled

_ALWAYS_FACTORED = 2
"""With up to this many terms, factors are cheap enough whatever the size of the weight."""


class Gradients(NamedTuple):
    """For some weights of one layer, each point's gradient Σ_t left[t] ⊗ right[t].

    Both factors have the shape (points, terms, size). A gradient that is written out has one
    term, and no right factor.
    """

    layer: int
    left: Tensor
    right: Tensor | None = None


class IrregularPassError(Exception):
    """A forward pass used its weights in another way than the trial did."""


class _Use(NamedTuple):
    product: int
    """Its place in the forward pass."""
    operand: Operand
    is_bias: bool


class GradientPlan:
    """Decides on a few points which gradients are factored, and then computes them on any.

    Attributes:
        factored: The weights whose gradients come in factors.
        kept_bytes: The size of one point's gradients.
        pass_bytes: About how much one point takes in a forward pass.
        most_terms: The most terms in any factored gradient.
    """

    @with_gradients()
    def __init__(self, function: ModuleFunction, points: Tensor, *, factor: bool = True) -> None:
        if not function.weights:
            raise InputError(
                "The module has no parameter with requires_grad, so it has no tangent kernel. "
                "Call module.requires_grad_() first."
            )
        self.function = function
        trial = _trial_pass(function, trial_points(points))
        self.factored = trial.worth_factoring() if factor else []
        self._written_out = [name for name in function.weights if name not in self.factored]
        self._terms = {name: trial.terms(name) for name in self.factored}
        self.most_terms = max(map(sum, self._terms.values()), default=1)
        floats: float = sum(_as_real(function.weights[name]).numel() for name in self._written_out)
        for name, terms in self._terms.items():
            floats += sum(terms) * sum(function.weights[name].shape)
        self.kept_bytes = int(floats) * function.dtype.itemsize
        self.pass_bytes = trial.bytes // trial.count
        self._can_vmap = True

    @with_gradients()
    def gradients(self, points: Tensor) -> list[Gradients]:
        """Give the gradients at these points, in parts whose order never changes."""
        with without_cudnn(self.function.device):
            return self._parts(points)

    def _parts(self, points: Tensor) -> list[Gradients]:
        parts = []
        if self.factored:
            found = _Pass(self.function, self.factored, points)
            terms = {name: found.terms(name) for name in self.factored}
            if found.used_otherwise or terms != self._terms:
                raise IrregularPassError
            parts += found.factors()
        if self._written_out:
            for name, rows in self._one_by_one(points).items():
                flat = _as_real(rows).reshape(len(points), 1, -1)
                parts.append(Gradients(self.function.layer_of[name], flat))
        return parts

    def _one_by_one(self, points: Tensor) -> Weights:
        """Write out each point's gradient: by `vmap`, or in a loop where that cannot follow."""
        weights = {name: self.function.weights[name] for name in self._written_out}

        def output(weights: Weights, point: Tensor) -> Tensor:
            return self.function(point[None], weights)[0]

        if self._can_vmap:
            try:
                # Of the ways to compute attention, only this one has a rule for `vmap`.
                with sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "There is a performance drop")
                    return dict(vmap(grad(output), in_dims=(None, 0))(weights, points))
            except torch.OutOfMemoryError:
                raise
            except RuntimeError:  # Such as a branch on a value, or a recurrent layer.
                self._can_vmap = False
        leaves = {name: weight.detach().requires_grad_() for name, weight in weights.items()}
        rows = {name: own.new_zeros(len(points), *own.shape) for name, own in weights.items()}
        for index, point in enumerate(points):
            stop_if_cancelled()
            found = _backward(output(leaves, point), list(leaves.values()))
            for name, gradient in zip(leaves, found, strict=True):
                if gradient is not None:
                    rows[name][index] = gradient.to_dense()
        return rows


class _Pass:
    """One forward and one backward pass, in which the products with some weights are watched."""

    def __init__(self, function: ModuleFunction, names: Sequence[str], points: Tensor) -> None:
        self._function, self.count = function, len(points)
        leaves = {name: function.weights[name].detach().requires_grad_() for name in names}
        with ProductWatcher(leaves) as watcher:
            self._outputs = function(points, leaves)
        self._products, self.bytes = watcher.products, watcher.bytes
        self._uses: dict[str, list[_Use]] = {name: [] for name in names}
        for index, product in enumerate(self._products):
            for operand, is_bias in ((product.weight, False), (product.bias, True)):
                if operand is not None:
                    self._uses[operand.name].append(_Use(index, operand, is_bias))
        taps = [product.tap for product in self._products]
        found = _backward(self._outputs.sum(), [*taps, *leaves.values()])
        self._slopes = list(map(_or_zeros, found, taps, strict=False))
        direct = zip(names, found[len(taps) :], strict=True)
        self.used_otherwise = {
            name for name, gradient in direct if gradient is not None or watcher.differentiates
        }

    def terms(self, name: str) -> list[float]:
        """Count the rows for each point in each of a weight's products, as on a sequence."""
        return [_rows(self._products[use.product]) / self.count for use in self._uses[name]]

    def worth_factoring(self) -> list[str]:
        """Choose the weights whose factors are exact, and cheaper than whole gradients."""
        sound = self._rows_follow_points()

        def qualifies(name: str) -> bool:
            uses, weight = self._uses[name], self._function.weights[name]
            if name in self.used_otherwise or len({use.is_bias for use in uses}) != 1:
                return False
            terms = sum(self.terms(name))
            cheaper = terms**2 * sum(weight.shape) <= weight.numel()
            is_cheap = cheaper or terms <= _ALWAYS_FACTORED or uses[0].is_bias
            return is_cheap and all(sound[use.product] for use in uses)

        return list(filter(qualifies, self._uses))

    def _rows_follow_points(self) -> list[bool]:
        """Say for each product whether its rows belong to the first point, then the second, ...

        If they do, then scaling one point's output scales the slopes in its own rows alone.
        """
        scales = 2.0 ** torch.arange(self.count).to(self._outputs)
        taps = [product.tap for product in self._products]
        scaled = map(_or_zeros, _backward(self._outputs @ scales, taps), taps, strict=True)

        def follows(product: Product, slopes: Tensor, scaled: Tensor) -> bool:
            if not _rows(product) or _rows(product) % self.count:
                return False
            if not slopes.any():  # As below a layer of zeros, where only the shape can tell.
                return product.tap.shape[:-1] == (self.count,)
            unscaled = scaled.reshape(self.count, -1) / scales[:, None]
            gap = (unscaled - slopes.reshape(self.count, -1)).abs().max()
            return bool(gap <= torch.finfo(slopes.dtype).eps ** 0.5 * slopes.abs().max())

        return list(map(follows, self._products, self._slopes, scaled, strict=True))

    def factors(self) -> list[Gradients]:
        """Give the watched weights' gradients. A bias joins its weight, as a further input of 1."""
        groups: dict[object, list[list[_Use]]] = defaultdict(list)
        for name, uses in self._uses.items():
            pattern = tuple((use.product, _is_flipped(use, uses)) for use in uses)
            groups[self._function.layer_of[name], pattern].append(uses)
        return [self._joined(members) for members in groups.values()]

    def _joined(self, members: list[list[_Use]]) -> Gradients:
        """Put side by side the inputs of weights that take part in the very same products."""
        lefts, rights = [], []
        for same_product in zip(*members, strict=True):
            first = same_product[0]
            slopes = self._by_point(self._slopes[first.product])
            inputs = torch.cat([self._inputs(use) for use in same_product], dim=2)
            left, right = (inputs, slopes) if _is_flipped(first, members[0]) else (slopes, inputs)
            lefts.append(left)
            rights.append(right)
        layer = self._function.layer_of[first.operand.name]
        left, right = torch.cat(lefts, dim=1), torch.cat(rights, dim=1)
        if right.shape[2] == 1:  # A bias by itself: its gradient is no larger than one term.
            return Gradients(layer, (left * right).sum(dim=1, keepdim=True))
        return Gradients(layer, left, right)

    def _inputs(self, use: _Use) -> Tensor:
        inputs = self._by_point(self._products[use.product].inputs)
        if use.is_bias:
            return torch.full_like(inputs[:, :, :1], use.operand.scale)
        return inputs if use.operand.scale == 1 else inputs * use.operand.scale

    def _by_point(self, rows: Tensor) -> Tensor:
        return rows.reshape(self.count, -1, rows.shape[-1])


def _trial_pass(function: ModuleFunction, points: Tensor) -> _Pass:
    """Watch all the real weights, or none if the module cannot bear it."""
    real = [name for name, weight in function.weights.items() if not weight.is_complex()]
    try:
        return _Pass(function, real, points)
    except torch.OutOfMemoryError:
        raise
    except RuntimeError:  # Such as a checkpoint, or a transform of `torch.func` in `forward`.
        return _Pass(function, [], points)


def _is_flipped(use: _Use, uses: Sequence[_Use]) -> bool:
    """Say whether a shared weight is transposed here, beside its first use."""
    return use.operand.transposed != uses[0].operand.transposed


def _as_real(tensor: Tensor) -> Tensor:
    """Count a complex weight as two real ones, as torch's optimisers do."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _rows(product: Product) -> int:
    return product.tap.shape[:-1].numel()


def _or_zeros(gradient: Tensor | None, like: Tensor) -> Tensor:
    return torch.zeros_like(like) if gradient is None else gradient


def _backward(output: Tensor, leaves: Sequence[Tensor]) -> Sequence[Tensor | None]:
    """Differentiate, with None for each leaf on which the output does not depend."""
    if not leaves or not output.requires_grad:
        return [None] * len(leaves)
    return torch.autograd.grad(output, leaves, allow_unused=True, retain_graph=True)
