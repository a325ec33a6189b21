"""Exact results, as SymPy expressions. SymPy is slow to import, so each function does it."""

from functools import cache
from typing import Any

lazy import sympy

from spectral import limits
from spectral.errors import InputError
from spectral.kernels.named import KernelLike, as_kernel
from spectral.numerics.arithmetic import Symbols
from spectral.numerics.cosine import Cosine
from spectral.tables import Mathematics, Table

_DEEPEST_FORMULA = 6
_MOST_OPERATIONS = 50_000
_HIGHEST_DEGREE = 1_000


def kernel_formula(kernel: KernelLike) -> sympy.Expr:
    """Give the kernel as an expression in the symbol t.

    Args:
        kernel: A kernel with a closed form, and a depth of at most 6.

    Returns:
        A SymPy expression with exact constants.

    >>> kernel_formula("polynomial(2, 3)")
    (t + 3)**2
    """
    kernel = as_kernel(kernel)
    if kernel.hints.cost > _DEEPEST_FORMULA:
        raise InputError(
            f"A formula grows exponentially with depth. The limit is {_DEEPEST_FORMULA}."
        )
    return sympy.S(0) + kernel.evaluate(Cosine.of(sympy.Symbol("t")), Symbols())


def taylor_coefficients(kernel: KernelLike, *, max_order: int) -> list[sympy.Expr]:
    """Give the exact Taylor coefficients at t = 0.

    Args:
        kernel: A kernel with a closed form that is smooth at t = 0.
        max_order: The highest power of t.

    Returns:
        The coefficients of t^0 to t^max_order, as SymPy expressions.

    >>> taylor_coefficients("arc_cosine(0)", max_order=3)
    [1/2, 1/pi, 0, 1/(6*pi)]
    """
    kernel, t = as_kernel(kernel), sympy.Dummy(real=True)
    singular = InputError("The kernel is not smooth at t = 0, so it has no Taylor series there.")
    if any(abs(kink) < 1e-12 for kink in kernel.kinks()):
        raise singular
    derivative, coefficients = kernel_formula(kernel).xreplace({sympy.Symbol("t"): t}), []
    for order in range(limits.require_integer("max_order", max_order, 0, _HIGHEST_DEGREE) + 1):
        if order:
            if sympy.count_ops(derivative) > _MOST_OPERATIONS:
                raise InputError(f"The exact coefficients are too long from order {order}.")
            derivative = derivative.diff(t) / order
        coefficients.append(derivative.xreplace({t: sympy.S(0)}))
        if coefficients[-1].has(sympy.nan, sympy.zoo, sympy.oo):
            raise singular
    return coefficients


def exact_eigenvalues(
    kernel: KernelLike, *, max_degree: int, dim: int | sympy.Symbol | None = None
) -> list[sympy.Expr]:
    """Give β_0 to β_max_degree exactly, in the symbol d unless `dim` is given.

    This covers p(t) + q(t)·arccos t + r(t)·√(1-t²) for polynomials p, q and r.

    Args:
        kernel: A polynomial, an arc-cosine kernel, or a depth-1 network with relu, leaky_relu or
            abs and no bias.
        max_degree: The highest degree.
        dim: The ambient dimension, or a SymPy symbol to stand for it.

    Returns:
        One SymPy expression for each degree.

    >>> exact_eigenvalues("t^2", max_degree=2)
    [1/d, 0, 2/(d*(d + 2))]
    """
    max_degree = limits.require_integer("max_degree", max_degree, 0, _HIGHEST_DEGREE)
    if isinstance(dim, sympy.Symbol):
        d = dim
    else:
        d = sympy.Symbol("d") if dim is None else sympy.Integer(limits.require_dim(dim))
    terms = _arc_cosine_terms(kernel)
    half, gamma = sympy.Rational(1, 2), sympy.gamma

    def ramp(order: int, k: int) -> Any:
        """β_k of max(t, 0)^order."""
        below = 2 ** (order + 1) * gamma(half * (order - k) + 1) * gamma(half * (order + k + d))
        return gamma(d / 2) / below

    @cache
    def eigenvalue(power: int, base: tuple[int, int], k: int) -> Any:
        """β_k of t^power times 1, κ0 or κ1, by the three-term recurrence of t·P_k."""
        if power == 0:
            closed_forms = {(1, 0): 2 * ramp(0, k) ** 2, (0, 1): 2 * d * ramp(1, k) ** 2}
            return closed_forms.get(base, sympy.Integer(k == 0))
        above = eigenvalue(power - 1, base, k + 1)
        if k == 0:
            return above
        below = eigenvalue(power - 1, base, k - 1)
        return sympy.factor((k * below + (k + d - 2) * above) / (2 * k + d - 2))

    sums = [
        sum(c * eigenvalue(n, (i, j), k) for (n, i, j), c in terms) for k in range(max_degree + 1)
    ]
    return [sympy.factor(sympy.expand_func(value)) for value in sums]


def _arc_cosine_terms(kernel: KernelLike) -> list[Any]:
    """Write the kernel as a polynomial in t, κ0 and κ1 that is linear in the last two."""
    kernel = as_kernel(kernel)
    refusal = InputError(
        f"No exact eigenvalues are known for {kernel}. They are for polynomials up to degree "
        f"{limits.POLYNOMIAL_DEGREE}, arc-cosine kernels, and depth 1 with relu, leaky_relu or "
        "abs and no bias."
    )
    if kernel.hints.cost > 1 and kernel.hints.decay_excess is not None:
        raise refusal
    t, step, ramp = sympy.symbols("t kappa0 kappa1")
    replacements = {
        sympy.acos(t): sympy.pi * (1 - step),
        sympy.asin(t): sympy.pi * (step - sympy.Rational(1, 2)),
        sympy.sqrt(1 - t**2): sympy.pi * (ramp - t * step),
    }
    formula = kernel_formula(kernel).xreplace(replacements)
    if not formula.is_polynomial(t, step, ramp):
        raise refusal
    terms = sympy.Poly(formula, t, step, ramp).terms()
    if any(i + j > 1 or n > limits.POLYNOMIAL_DEGREE for (n, i, j), _ in terms):
        raise refusal
    return list(terms)


def exact_table(
    kernel: KernelLike, *, max_degree: int, dim: int | sympy.Symbol | None = None
) -> Table:
    """Lay out `exact_eigenvalues`."""
    values = exact_eigenvalues(kernel, max_degree=max_degree, dim=dim)
    cells = [Mathematics.of(str(value), sympy.latex(value)) for value in values]
    columns = {"degree": range(len(values)), "eigenvalue": cells}
    return Table.of(columns, f"{as_kernel(kernel)}, dim {dim or 'd'}: eigenvalue = E[h(t) P_k(t)].")
