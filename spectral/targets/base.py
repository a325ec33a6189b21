"""Functions to learn on the sphere, each with its energy by harmonic degree."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError
from spectral.formulas.polynomials import Polynomial, harmonic_parts
from spectral.numerics.sphere import sample_sphere
from spectral.tables import Table, Tabular
from spectral.targets.energies import Energies

LISTED_DEGREE = 24
"""A target that is not a polynomial lists its energies up to this degree."""
_VISIBLE = 1e-9


class Target(Energies, Tabular):
    """A function f* of points in rows. `energies[k]` is the mean square of its degree-k part."""

    name: str
    dim: int
    unlisted_energy = 0.0
    """The energy in all the degrees that `energies` leaves out."""
    is_polynomial = True

    @abstractmethod
    def __call__(self, points: Array) -> Array:
        """Evaluate at points of shape (n, dim)."""

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        """Evaluate the parts of these degrees, where they are known as functions."""
        return {}

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw points and their labels, before any label noise."""
        points = sample_sphere(size, dim=self.dim, rng=rng)
        return points, self(points)

    @property
    def degree(self) -> int | None:
        """The polynomial's degree on the sphere, or None for any other function."""
        return max(self.energies) if self.is_polynomial else None

    @cached_property
    def energy(self) -> float:
        """‖f*‖², the mean square."""
        return float(sum(self.energies.values())) + self.unlisted_energy + self.residual_energy

    def table(self, *, max_degree: int | None = None) -> Table:
        """Lay out the split by degree.

        Args:
            max_degree: The highest degree to show. By default, those that `energies` lists.
        """
        if max_degree is not None:
            max_degree = limits.require_integer("max_degree", max_degree, 0, limits.DEGREE)
        heading = f"{self.name}, dim {self.dim}. Energy is the mean square over the sphere."
        rows, remarks = self._rows(max_degree), self._remarks(max_degree)
        return Table.of_rows(rows, heading, *remarks, target=self.name, dim=self.dim)

    def _shown(self, max_degree: int | None) -> tuple[list[float], float]:
        """Give the energy of each degree that a table covers, and the energy above them."""
        top = self.least_cut if max_degree is None else max_degree
        split = self.split(max(top, self.least_cut, LISTED_DEGREE))
        above = split.values[top + 1 :].sum() + sum(rest.middle for rest in split.rests)
        return split.values[: top + 1].tolist(), float(above)

    def _rows(self, max_degree: int | None) -> list[dict[str, object]]:
        return [
            {"degree": degree, "energy": energy, "share": energy / self.energy}
            | self._details(degree)
            for degree, energy in enumerate(self._shown(max_degree)[0])
            if energy
        ]

    def _remarks(self, max_degree: int | None) -> list[str]:
        remarks, above = [], self._shown(max_degree)[1]
        if above > _VISIBLE * self.energy:
            remarks.append(f"A further energy of {above:.3g} lies in higher degrees.")
        elif above:
            remarks.append(f"Higher degrees hold less than {_VISIBLE:g} of the energy.")
        if self.residual_energy:
            remarks.append(f"A further energy of {self.residual_energy:.3g} is pure chance.")
        return remarks

    def _details(self, degree: int) -> dict[str, object]:
        return {}

    def __repr__(self) -> str:
        return self.name


def require_energy(energy: float | Fraction) -> None:
    """Refuse a target that cannot be normalised by."""
    if energy == 0:
        raise InputError("The target is 0 on the sphere: there is nothing to learn.")
    if not 1e-200 < energy < 1e200:
        raise InputError("The target's norm must lie between 1e-100 and 1e100.")


class PolynomialTarget(Target):
    """A polynomial, with exact rational energies."""

    def __init__(self, polynomial: Polynomial, dim: int, name: str) -> None:
        self.polynomial, self.dim, self.name = polynomial, dim, name
        self.parts = harmonic_parts(polynomial, dim)
        self.energies = {degree: energy for degree, (_, energy) in self.parts.items()}
        require_energy(sum(self.energies.values()))

    def __call__(self, points: Array) -> Array:
        return self.polynomial(np.asarray(points, dtype=float))

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        return {degree: self.parts[degree][0](points) for degree in degrees}

    def _details(self, degree: int) -> dict[str, object]:
        return {"exact_energy": self.energies[degree]}


class QuadraticTarget(Target):
    """xᵀAx + bᵀx, without a list of its d² monomials."""

    def __init__(self, matrix: Array, vector: Array, name: str) -> None:
        dim = self.dim = len(vector)
        self.name, self.vector, self.mean = name, vector, np.trace(matrix) / dim
        self.traceless = (matrix + matrix.T) / 2 - self.mean * np.eye(dim)
        quadratic = 2 * np.sum(self.traceless**2) / (dim * (dim + 2))
        self.energies = {0: self.mean**2, 1: vector @ vector / dim, 2: quadratic}

    def __call__(self, points: Array) -> Array:
        return np.asarray(sum(self.components(points, range(3)).values()))

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        quadratic = np.einsum("ij,ij->i", points @ self.traceless, points)
        parts = np.full(len(points), self.mean), points @ self.vector, quadratic
        return {degree: parts[degree] for degree in degrees}


class RandomLabels(Target):
    """A fair coin for each point: only its mean of 1/2 can be learned."""

    name = "random_labels"
    residual_energy = 0.25
    is_polynomial = False

    def __init__(self, dim: int) -> None:
        self.dim, self.energies = dim, {0: Fraction(1, 4)}

    def __call__(self, points: Array) -> Array:
        return np.full(len(points), 0.5)

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        return {degree: self(points) for degree in degrees}

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return sample_sphere(size, dim=self.dim, rng=rng), rng.integers(2, size=size).astype(float)


PointFunction = Callable[[Array], Array]
