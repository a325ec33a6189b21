"""Kernels that do not come from a network: the user's own, and the classical ones."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
from flint import arb

from spectral import limits
from spectral.errors import InputError, unknown
from spectral.formulas.conversion import FunctionLike, describe, function_of
from spectral.formulas.enclosures import is_root
from spectral.formulas.formula import Formula, apply, variable
from spectral.formulas.kinks import (
    find_kinks,
    find_poles,
    float_values,
    require_finite,
    without_idle_kinks,
)
from spectral.formulas.narrow_features import PLAIN_DEGREE, is_nonlinear, split_points
from spectral.formulas.parser import parse_call
from spectral.formulas.support import support_of
from spectral.kernels.activations import LeakyRelu
from spectral.kernels.architecture import Architecture
from spectral.kernels.base import Kernel
from spectral.kernels.classical import arc_cosine_kernel, laplace_kernel, matern_kernel
from spectral.kernels.hints import SolverHints
from spectral.numerics.arithmetic import FLOATS, Arithmetic, Floats, Value
from spectral.numerics.cosine import Cosine

type KernelLike = Kernel | FunctionLike
"""A `Kernel`; a name such as "laplace(0.5)"; or text, a SymPy expression or a function in t."""

_T = variable("t")
_NODES_PER_LAYER = 16
"""A formula of this many operations costs about as much as one layer of a network."""


class _Expression(Kernel):
    """A formula in t that is known to be real on [-1, 1]."""

    def __init__(self, formula: Formula, name: str, *, definite: bool = False) -> None:
        self.formula, self.name = formula, name
        self.support = support_of(formula)
        self.hints = SolverHints(
            definite=definite,
            entire=not any(map(_has_singularities, formula.nodes)),
            cost=1 + len(formula.nodes) // _NODES_PER_LAYER,
        )

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Value:
        if ops is FLOATS:
            return float_values(self.formula, "t", np.asarray(cosine.value))
        return self.formula.evaluate({"t": cosine.value}, ops)

    def kinks(self) -> list[arb]:
        return find_kinks(self.formula)

    def splits(self) -> list[arb]:
        return list(split_points(self.formula))

    def ingredients(self) -> list[Kernel]:
        return [
            _Expression(node, self.name)
            for node in self.formula.nodes[:-1]
            if is_nonlinear(node) and max(support_of(node)) > PLAIN_DEGREE
        ]


def _has_singularities(node: Formula) -> bool:
    """Say whether a node's own operation has poles or branch points in the complex plane."""
    if node.kind == "/":
        return bool(node.operands[1].variables)
    singular = node.kind in ("tan", "tanh", "log", "asin", "acos", "atan") or is_root(node)
    return singular and bool(node.operands[0].variables)


class FormulaKernel(_Expression):
    """A formula in t, which is refused unless it is real on [-1, 1], and integrable."""

    def __init__(self, formula: Formula, name: str, *, definite: bool = False) -> None:
        require_finite(formula, "t", but_for_poles=True)
        super().__init__(without_idle_kinks(formula), name, definite=definite)
        if self.poles:
            self.require_integrable(limits.DIM)

    def pole_places(self) -> list[arb]:
        return find_poles(self.formula)


class SampledKernel(Kernel):
    """A function that can only be called on floats."""

    hints = SolverHints(sampled=True)

    def __init__(self, function: Callable[[float], float]) -> None:
        self.function, self.name = np.vectorize(function, otypes=[float]), describe(function)
        if not np.isfinite(self(np.linspace(-1, 1, 65))).all():
            raise InputError(f"The kernel {self.name} is not finite on all of [-1, 1].")

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Value:
        if not isinstance(ops, Floats):
            raise InputError(f"{self.name} can only be sampled in float64. Give it as a formula.")
        return self.function(cosine.value)


def gaussian_kernel(scale: float = 1.0) -> Kernel:
    """Build the Gaussian kernel exp(-‖x - x'‖²/scale).

    Args:
        scale: The squared distance at which the kernel has fallen to 1/e.

    Returns:
        The kernel, as a function of the cosine.
    """
    scale = limits.require_positive("scale", scale)
    return FormulaKernel(apply("exp", (2 * _T - 2) / scale), f"gaussian({scale:g})", definite=True)


def polynomial_kernel(degree: int = 2, offset: float = 1.0) -> Kernel:
    """Build the polynomial kernel (offset + t)^degree.

    Args:
        degree: The power. Eigenvalues of higher degrees are exactly 0.
        offset: A number that is 0 or more.

    Returns:
        The kernel, as a function of the cosine t.

    >>> float(polynomial_kernel(3, offset=1)(1.0))
    8.0
    """
    degree = limits.require_integer("degree", degree, 0, limits.EXPONENT)
    offset = limits.require_positive("offset", offset, or_zero=True)
    base = _T + offset if offset else _T
    return FormulaKernel(base**degree, f"polynomial({degree}, {offset:g})", definite=True)


class _TwoLayer(Kernel):
    name = "two_layer"
    hints = SolverHints(definite=True, branch_offset=5 / 3, decay_excess=0)

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Value:
        both_active = LeakyRelu(Fraction(0)).dual(cosine.with_bias(3, 5), 1, ops).slope
        return cosine.with_bias(3, 1).value * both_active


def two_layer_kernel() -> Kernel:
    """Build the kernel of the adversarial-training network, as a function of s = ⟨u, u'⟩.

    Its inputs are x = (√3·u/2, 1/2), so `dim` is that of u. With t = ⟨x, x'⟩ = (3s + 1)/4,
    the kernel is t·(π - arccos((1 + t)/2))/2π.

    Returns:
        The kernel, as a function of s.
    """
    return _TwoLayer()


_NAMED: dict[str, Callable[..., Kernel]] = {
    "laplace": laplace_kernel,
    "matern": matern_kernel,
    "gaussian": gaussian_kernel,
    "polynomial": polynomial_kernel,
    "arc_cosine": arc_cosine_kernel,
    "two_layer": two_layer_kernel,
}


def as_kernel(source: KernelLike) -> Kernel:
    """Read a formula in t, a name such as "laplace(0.5)", a SymPy expression or a function.

    Args:
        source: The kernel in any of these forms. A function written with arithmetic and NumPy
            is traced to a formula. Any other can only be sampled in float64, so its small
            eigenvalues are lost and a narrow feature of it can be missed.

    Returns:
        The kernel. A `Kernel` is returned as it is.

    >>> float(as_kernel("(1 + t)^2")(0.5))
    2.25
    """
    if isinstance(source, Kernel):
        return source
    if isinstance(source, str) and (call := parse_call(source.lower().replace("é", "e"), _NAMED)):
        return _NAMED[call[0]](*call[1])
    if isinstance(source, Architecture):
        raise InputError(
            "An Architecture is not a kernel. Use ntk(architecture) or nngp(architecture)."
        )
    if isinstance(source, str) and source.isidentifier() and len(source) > 2:
        raise unknown("kernel", source, [*_NAMED, "a formula in t"])
    formula = function_of("t", source)
    if formula is not None:
        return FormulaKernel(formula, describe(source))
    assert callable(source)  # Anything else has a formula, or was refused.
    return SampledKernel(source)
