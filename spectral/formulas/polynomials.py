"""Sparse polynomials with rational coefficients, and their exact split by harmonic degree."""

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError
from spectral.formulas.formula import Formula
from spectral.numerics.arithmetic import FLOATS, as_typed

Monomial = tuple[tuple[int, int], ...]
"""Sorted pairs of a coordinate's index and its power."""
Term = tuple[Monomial, fmpq]

_VALUES_AT_ONCE = 2**18
_MERGED = 4
"""A product is tried if its terms would be few enough after merging in groups of this size."""


class Polynomial:
    """A sum of monomials. Only the coordinates that occur cost anything.

    FLINT's `fmpq_mpoly` stores every coordinate's power in every term, which is slower in the
    thousands of dimensions that targets can have.
    """

    def __init__(self, terms: Iterable[Term] = ()) -> None:
        sums: dict[Monomial, fmpq] = defaultdict(fmpq)
        for monomial, coefficient in terms:
            sums[monomial] += coefficient
            _require_few(len(sums))
        self.terms = {monomial: c for monomial, c in sums.items() if c}

    @property
    def degree(self) -> int:
        """The largest total power."""
        return max(map(_order, self.terms), default=0)

    def scaled(self, factor: fmpq | int) -> Iterable[Term]:
        """Give the terms times a number."""
        return ((monomial, c * factor) for monomial, c in self.terms.items())

    def add(self, other: Polynomial, sign: int) -> Polynomial:
        """Return self + sign·other."""
        total = Polynomial()
        total.terms = self.terms.copy()
        for monomial, coefficient in other.scaled(sign):
            total.terms[monomial] = total.terms.get(monomial, 0) + coefficient
        _require_few(len(total.terms))
        return total

    def __mul__(self, other: Polynomial) -> Polynomial:
        _require_low(self.degree + other.degree)
        _require_few(len(self.terms) * len(other.terms) // _MERGED)
        pairs = ((m, c, n, e) for m, c in self.terms.items() for n, e in other.terms.items())
        return Polynomial((_multiply(m, n), c * e) for m, c, n, e in pairs)

    def __pow__(self, exponent: int) -> Polynomial:
        _require_low(self.degree * exponent)
        coordinates = len({index for monomial in self.terms for index, _ in monomial})
        possible = math.comb(coordinates + self.degree * exponent, coordinates)
        _require_few(min(possible, math.comb(max(len(self.terms), 1) + exponent - 1, exponent)))
        result = Polynomial([((), 1)])
        for _ in range(exponent):
            result = result * self
        return result

    def laplacian(self) -> Polynomial:
        """Return Σ ∂²/∂x_i²."""
        return Polynomial(
            (_multiply(monomial, ((index, -2),)), c * power * (power - 1))
            for monomial, c in self.terms.items()
            for index, power in monomial
            if power >= 2
        )

    def fischer_norm(self) -> fmpq:
        """Return Σ c_α² α!, the norm in which multiplying by ‖x‖² is adjoint to the Laplacian."""
        weights = (math.prod(math.factorial(p) for _, p in monomial) for monomial in self.terms)
        return sum((c * c * w for c, w in zip(self.terms.values(), weights, strict=True)), fmpq())

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """The distinct powers, each monomial as indices into them, and the coefficients."""
        factors = {(0, 0): 0}
        rows = np.zeros((len(self.terms), max(map(len, self.terms), default=0)), dtype=int)
        for row, monomial in zip(rows, self.terms, strict=True):
            row[: len(monomial)] = [factors.setdefault(f, len(factors)) for f in monomial]
        return np.array(list(factors)), rows, np.array([float(c) for c in self.terms.values()])

    def __call__(self, points: Array) -> Array:
        factors, rows, coefficients = self._layout
        powers = points.T[factors[:, 0]] ** factors[:, 1:]
        total = np.zeros(len(points))
        chunk = max(1, _VALUES_AT_ONCE // max(1, len(points)))
        for start in range(0, len(rows), chunk):
            monomials = powers[rows[start : start + chunk]].prod(axis=1)
            total += np.einsum("m,mp->p", coefficients[start : start + chunk], monomials)
        return total


def _order(monomial: Monomial) -> int:
    return sum(power for _, power in monomial)


def _multiply(first: Monomial, second: Monomial) -> Monomial:
    powers = dict(first)
    for index, power in second:
        powers[index] = powers.get(index, 0) + power
    return tuple(sorted(item for item in powers.items() if item[1]))


def _require_few(terms: int) -> None:
    if terms > limits.POLYNOMIAL_TERMS:
        raise InputError(f"The polynomial expands to more than {limits.POLYNOMIAL_TERMS:,} terms.")


def _require_low(degree: int) -> None:
    if degree > limits.POLYNOMIAL_DEGREE:
        raise InputError(
            f"The polynomial's degree is above the limit of {limits.POLYNOMIAL_DEGREE}."
        )


def expand(formula: Formula) -> Polynomial | None:
    """Multiply out a formula in x1, x2, ... Give None if it is not a polynomial.

    An irrational constant is rounded to float64.
    """

    def constant(value: Fraction) -> Polynomial:
        return Polynomial([((), fmpq(value.numerator, value.denominator))])

    varying: set[Formula] = set()

    def visit(node: Formula, parts: list[Any]) -> Polynomial | None:
        if node.kind == "variable" or varying.intersection(node.operands):
            varying.add(node)
        if node not in varying:
            with np.errstate(all="ignore"):
                value = node.value if node.kind == "number" else node.evaluate({}, FLOATS)
            if not math.isfinite(value):
                raise InputError("A constant in the formula has no finite real value.")
            return constant(as_typed(value))
        match node.kind:
            case _ if None in parts:
                return None
            case "variable":
                return Polynomial([(((int(node.value[1:]) - 1, 1),), 1)])
            case "+" | "-":
                return parts[0].add(parts[1], 1 if node.kind == "+" else -1)
            case "*":
                return parts[0] * parts[1]
            case "/" if node.operands[1] not in varying and parts[1].terms:
                return Polynomial(parts[0].scaled(1 / parts[1].terms[()]))
            case "^" if node.operands[1].integer is not None:
                return parts[0] ** node.operands[1].integer
        return None

    return formula.fold(visit)


def harmonic_parts(polynomial: Polynomial, dim: int) -> dict[int, tuple[Polynomial, Fraction]]:
    """Split a polynomial on the sphere. Give each degree present, with its mean square.

    A homogeneous f of degree k + 2j has the degree-k part H Δ^j f / (4^j j! (d/2+k)_j), where
    H g = Σ_i (-1)^i ‖x‖^2i Δ^i g / (4^i i! (d/2+k-1-i)_i). On the sphere ‖x‖ = 1, so it is
    never multiplied out, and the work does not depend on the dimension.
    """
    half = fmpq(dim, 2)
    parts = {}
    for degree, seed in sorted(_seeds(polynomial, half).items()):
        current, energy = Polynomial(seed), fmpq()
        terms: list[Term] = []
        for i in range(degree // 2 + 1):
            weight = (-1) ** i / (4**i * math.factorial(i) * _rising(half + degree - 1 - i, i))
            terms += current.scaled(weight)
            energy += weight * current.fischer_norm()
            current = current.laplacian()
        # This factor turns a harmonic's Fischer norm into its mean square on the sphere.
        energy /= 2**degree * _rising(half, degree)
        if energy != 0:
            parts[degree] = Polynomial(terms), Fraction(int(energy.p), int(energy.q))
    return parts


def _seeds(polynomial: Polynomial, half: fmpq) -> dict[int, list[Term]]:
    """Give, for each degree k, the terms to which H is applied. `half` is d/2."""
    homogeneous = defaultdict(list)
    for monomial, coefficient in polynomial.terms.items():
        homogeneous[_order(monomial)].append((monomial, coefficient))
    seeds: dict[int, list[Term]] = defaultdict(list)
    expected_terms = 0
    for order, terms in homogeneous.items():
        current = Polynomial(terms)
        for j in range(order // 2 + 1):
            degree = order - 2 * j
            weight = 1 / (4**j * math.factorial(j) * _rising(half + degree, j))
            seeds[degree] += current.scaled(weight)
            # H will add several Laplacians of each term, so too large a result is refused now.
            expected_terms += len(current.terms) * (1 + degree // 4)
            _require_few(expected_terms)
            current = current.laplacian()
    return seeds


def _rising(start: fmpq, count: int) -> fmpq:
    return math.prod((start + step for step in range(count)), start=fmpq(1))
