"""Targets on the cube whose energies are exact, or exact but for float64's rounding."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np
from flint import fmpz

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.formulas.polynomials import Polynomial, Term
from spectral.numerics import cube
from spectral.numerics.spaces import CUBE
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.targets.base import (
    LISTED_DEGREE,
    PointFunction,
    PolynomialTarget,
    QuadraticTarget,
    Target,
    require_energy,
)
from spectral.targets.tails import NOTHING, PARITIES, Split, rest_beyond
from spectral.targets.zonal import LARGEST_MULTIPLICITY

MOST_TABULATED = 20
"""A function of up to this many coordinates is evaluated at all of their values."""
_ROUNDING = 1e-28
"""A share of the energy below this is the rounding of the function's values."""
_VALUE_BITS = 80
_CORNERS_AT_ONCE = 2**14


class CubePolynomial(PolynomialTarget):
    """A polynomial, which splits exactly once each x_i² is replaced by 1/dim."""

    space = CUBE

    def _split(self) -> dict[int, tuple[Polynomial, Fraction]]:
        terms: dict[int, list[Term]] = defaultdict(list)
        for monomial, coefficient in self.polynomial.terms.items():
            odd = tuple((index, 1) for index, power in monomial if power % 2)
            squares = sum(power // 2 for _, power in monomial)
            terms[len(odd)].append((odd, coefficient / self.dim**squares))
        parts = {}
        for degree in sorted(terms):
            part = Polynomial(terms[degree])
            if part.terms:
                energy = part.fischer_norm() / self.dim**degree
                parts[degree] = part, Fraction(int(energy.p), int(energy.q))
        return parts


class CubeQuadratic(QuadraticTarget):
    """xᵀAx + bᵀx, where all of A's diagonal is constant."""

    space = CUBE

    def __init__(self, matrix: Array, vector: Array, name: str) -> None:
        super().__init__(matrix, vector, name)
        np.fill_diagonal(self.traceless, 0)
        self.energies = {**self.energies, 2: 2 * np.sum(self.traceless**2) / self.dim**2}


class Parity(Target):
    """The product of the first `degree` coordinates' signs."""

    space = CUBE

    def __init__(self, degree: int, dim: int, name: str) -> None:
        self.dim, self.name, self.energies = dim, name, {degree: Fraction(1)}

    def __call__(self, points: Array) -> Array:
        return np.asarray(np.sign(np.asarray(points)[:, : self.degree]).prod(axis=1))

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        return {degree: self(points) for degree in degrees}


class Tabulated(Target):
    """Any function of a few coordinates, split by the Walsh transform of all its values."""

    space = CUBE

    def __init__(self, function: PointFunction, axes: Sequence[int], dim: int, name: str) -> None:
        """`function` is given only the coordinates in `axes`."""
        self.axes, self.dim, self.name = list(axes), dim, name
        corners, values = np.arange(2 ** len(axes)), []
        for first in range(0, len(corners), _CORNERS_AT_ONCE):
            stop_if_cancelled()
            bits = corners[first : first + _CORNERS_AT_ONCE, None] >> np.arange(len(axes)) & 1
            values.append(function((1 - 2 * bits) / math.sqrt(dim)))
        self._values, self._degrees = np.concatenate(values), np.bitwise_count(corners)
        self._coefficients = cube.walsh_transform(self._values) / len(corners)
        self.energies = _listed(np.bincount(self._degrees, weights=self._coefficients**2))
        require_energy(self.energy)

    def __call__(self, points: Array) -> Array:
        return np.asarray(self._values[self._corners(points)])

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        corners, parts = self._corners(points), {}
        for degree in degrees:
            parts[degree] = cube.walsh_transform(self._coefficients * (self._degrees == degree))
        return {degree: part[corners] for degree, part in parts.items()}

    def _corners(self, points: Array) -> Array:
        return np.asarray((np.asarray(points)[:, self.axes] < 0) @ 2 ** np.arange(len(self.axes)))


def _listed(energies: Array, total: float | None = None) -> dict[int, float]:
    faintest = _ROUNDING * (total or energies.sum())
    return {degree: energy for degree, energy in enumerate(energies.tolist()) if energy > faintest}


class _Symmetric(Target):
    """A function of how many coordinates differ from `signs`, among those where that is not 0."""

    space = CUBE
    _coefficients: Array
    """The factor on each degree's Krawtchouk polynomial."""

    def __init__(self, signs: Array, values: Array, name: str) -> None:
        self.signs, self.values, self.dim, self.name = signs, values, len(signs), name
        self.count = len(values) - 1

    def __call__(self, points: Array) -> Array:
        return np.asarray(self.values[self._distances(points)])

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        table = cube.krawtchouk_table(len(self._coefficients) - 1, dim=self.count)
        apart = self._distances(points)
        return {degree: self._coefficients[degree] * table[degree, apart] for degree in degrees}

    def _distances(self, points: Array) -> Array:
        return np.asarray(np.count_nonzero(np.asarray(points) * self.signs < 0, axis=1))


class CubeZonal(_Symmetric):
    """Σ_k coefficients[k]·Q_k(⟨v, x⟩), for a point v of the cube with these signs."""

    def __init__(self, signs: Array, coefficients: Array, name: str) -> None:
        dim, degree = len(signs), len(coefficients) - 1
        counts = counts_up_to(degree, dim)
        super().__init__(signs, coefficients @ cube.krawtchouk_table(degree, dim=dim), name)
        self._coefficients = coefficients
        energies = (coefficients / np.sqrt(counts)) ** 2
        self.energies = {k: energy for k, energy in enumerate(energies.tolist()) if energy}
        require_energy(self.energy)


def counts_up_to(degree: int, dim: int) -> Array:
    """Give the multiplicities as floats, or refuse a degree that is absent or out of range."""
    if degree > dim:
        raise InputError(f"The cube at dim {dim} has no degree {degree}.")
    counts = cube.multiplicities(degree, dim=dim)
    if max(counts) > LARGEST_MULTIPLICITY:
        raise InputError(
            f"A zonal function of degree {degree} at dim {dim} leaves float64's range."
        )
    return np.array(counts, dtype=float)


class CubeProfile(_Symmetric):
    """Any such function, given by its `values` at each distance. The majority is one."""

    def __init__(self, signs: Array, values: Array, name: str) -> None:
        if not np.isfinite(values).all():
            raise InputError(f"The target {name} is not finite everywhere on the cube.")
        super().__init__(signs, values, name)
        roots = np.exp(cube.log_shares(self.count) / 2)
        halves = (values + values[::-1]) / 2, (values - values[::-1]) / 2
        self._totals = [float(np.sum((roots * half) ** 2) / np.sum(roots**2)) for half in halves]
        require_energy(sum(self._totals))
        amplitudes = self._amplitudes(min(LISTED_DEGREE, self.count))
        self._coefficients = amplitudes * np.sqrt(counts_up_to(len(amplitudes) - 1, self.count))
        self.energies = _listed(amplitudes**2, sum(self._totals))
        self.unlisted_energy = sum(rest.middle for rest in self.split(LISTED_DEGREE).rests)
        self.is_polynomial = self.count <= LISTED_DEGREE

    def split(self, cut: int) -> Split:
        total, energies = sum(self._totals), np.zeros(cut + 1)
        for degree, energy in _listed(self._amplitudes(min(cut, self.count)) ** 2, total).items():
            energies[degree] = energy
        if cut >= self.count:
            return Split(energies, (NOTHING, NOTHING))
        rounding = 1e-15 * self.count * total
        rests = (rest_beyond(energies[p::2], self._totals[p], rounding) for p in PARITIES)
        return Split(energies, tuple(rests))

    def _amplitudes(self, max_degree: int) -> Array:
        """Give the signed root of each degree's energy, by sums over whole numbers."""
        unit = Fraction(math.sqrt(sum(self._totals))) / 2**_VALUE_BITS
        counts = cube.multiplicities(self.count, dim=self.count)
        wholes = [
            fmpz(count) * round(Fraction(value) / unit)
            for count, value in zip(counts, self.values.tolist(), strict=True)
        ]
        sums = map(int, cube.krawtchouk_sums(wholes, 0, max_degree, dim=self.count))
        roots = [
            (-1 if own < 0 else 1) * math.sqrt(own**2 / (count * 4**self.count))
            for own, count in zip(sums, counts, strict=False)
        ]
        return np.array(roots) * float(unit)
