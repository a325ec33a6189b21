"""Functions to learn, each with its energy by harmonic degree."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError
from spectral.formulas.polynomials import Polynomial, harmonic_parts
from spectral.numerics.spaces import SPHERE, Space
from spectral.tables import Table, Tabular
from spectral.targets.energies import Energies

LISTED_DEGREE = 24
"""A target that is not a polynomial lists its energies up to this degree."""
_VISIBLE = 1e-9
"""A table gives the energy above its degrees as a number if it is at least this share."""


class Target(Energies, Tabular):
    """A function f* of points in rows. `energies[k]` is the mean square of its degree-k part.

    Build one with `as_target`.

    Attributes:
        name: How tables and reports call the target.
        dim: The ambient dimension.
        space: The sphere or the cube, over which its points are uniform.
        energies: The mean square of each degree that is present. A target that is not a
            polynomial lists only its low degrees, and `split` reaches further.
        unlisted_energy: The energy in all the degrees that `energies` leaves out.
        is_polynomial: Whether its degrees come to an end.
    """

    name: str
    dim: int
    space: Space = SPHERE
    unlisted_energy = 0.0
    is_polynomial = True

    @abstractmethod
    def __call__(self, points: Array) -> Array:
        """Evaluate the function.

        Args:
            points: Unit vectors, in the shape (n, dim).

        Returns:
            The n values.
        """

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        """Evaluate the parts of these degrees, where they are known as functions.

        Args:
            points: Unit vectors, in the shape (n, dim).
            degrees: Some of the degrees that `energies` lists.

        Returns:
            The n values of each part, by degree. It is empty if the energies are estimates.
        """
        return {}

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw points and their labels, before any label noise.

        Args:
            size: The number of points.
            rng: The source of randomness.

        Returns:
            Uniform points in the shape (size, dim), and their labels.
        """
        points = self.space.sample(size, self.dim, rng)
        return points, self(points)

    @property
    def degree(self) -> int | None:
        """The polynomial's degree on its space, or None for any other function."""
        return max(self.energies) if self.is_polynomial else None

    @property
    def faint_degrees(self) -> list[int]:
        """A polynomial's top even and odd degrees, if their energy is too small to be listed."""
        return []

    @cached_property
    def energy(self) -> float:
        """‖f*‖², the mean square."""
        return float(sum(self.energies.values())) + self.unlisted_energy + self.residual_energy

    def table(self, *, max_degree: int | None = None) -> Table:
        """Lay out the split by degree.

        Args:
            max_degree: The highest degree to show. By default, those that `energies` lists.

        Returns:
            One row for each degree that is present, with its energy and its share of the whole.
        """
        if max_degree is not None:
            max_degree = limits.require_integer("max_degree", max_degree, 0, limits.DEGREE)
        heading = (
            f"{self.name}, dim {self.dim}. Energy is the mean square over the {self.space.name}."
        )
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
        if self.faint_degrees:
            remarks.append(f"Degrees up to {self.degree} are present too, but too faint to list.")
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
        raise InputError("The target is 0 at every point: there is nothing to learn.")
    if not 1e-200 < energy < 1e200:
        raise InputError("The target's norm must lie between 1e-100 and 1e100.")


class PolynomialTarget(Target):
    """A polynomial, with exact rational energies."""

    def __init__(self, polynomial: Polynomial, dim: int, name: str) -> None:
        self.polynomial, self.dim, self.name = polynomial, dim, name
        self.parts = self._split()
        self.energies = {degree: energy for degree, (_, energy) in self.parts.items()}
        require_energy(sum(self.energies.values()))

    def _split(self) -> dict[int, tuple[Polynomial, Fraction]]:
        return harmonic_parts(self.polynomial, self.dim)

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

    def __init__(self, dim: int, space: Space = SPHERE) -> None:
        self.dim, self.space, self.energies = dim, space, {0: Fraction(1, 4)}

    def __call__(self, points: Array) -> Array:
        return np.full(len(points), 0.5)

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        return {degree: self(points) for degree in degrees}

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.space.sample(size, self.dim, rng), rng.integers(2, size=size).astype(float)


PointFunction = Callable[[Array], Array]
