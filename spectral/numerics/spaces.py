"""The two spaces on which every kernel of the cosine has one eigenvalue for each degree."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Array
from spectral.errors import require_choice
from spectral.numerics import cube, sphere


@dataclass(frozen=True)
class Space(ABC):
    """Uniform unit vectors, in any dimension."""

    name: ClassVar[str]

    @abstractmethod
    def sample(self, size: int, dim: int, rng: np.random.Generator) -> Array:
        """Draw points in rows."""

    @abstractmethod
    def multiplicities(self, max_degree: int, dim: int) -> list[int]:
        """Count the independent functions of each degree from 0."""

    @abstractmethod
    def polynomials(self, cosines: ArrayLike, max_degree: int, dim: int) -> Iterator[Array]:
        """Yield each degree's polynomial, with P_k(1) = 1, at cosines between points."""


class Sphere(Space):
    """S^(dim-1)."""

    name = "sphere"

    def sample(self, size: int, dim: int, rng: np.random.Generator) -> Array:
        return sphere.sample_sphere(size, dim=dim, rng=rng)

    def multiplicities(self, max_degree: int, dim: int) -> list[int]:
        return sphere.multiplicities(max_degree, dim=dim)

    def polynomials(self, cosines: ArrayLike, max_degree: int, dim: int) -> Iterator[Array]:
        sequence = sphere.gegenbauer_sequence(np.asarray(cosines, dtype=float), dim=dim)
        return islice(sequence, max_degree + 1)


class Cube(Space):
    """{±1/√dim}^dim."""

    name = "cube"

    def sample(self, size: int, dim: int, rng: np.random.Generator) -> Array:
        return cube.sample_cube(size, dim=dim, rng=rng)

    def multiplicities(self, max_degree: int, dim: int) -> list[int]:
        return cube.multiplicities(max_degree, dim=dim)

    def polynomials(self, cosines: ArrayLike, max_degree: int, dim: int) -> Iterator[Array]:
        return cube.krawtchouk_sequence(cosines, max_degree, dim=dim)


SPHERE, CUBE = Sphere(), Cube()
_BY_NAME = {space.name: space for space in (SPHERE, CUBE)}


def read_space(name: str) -> Space:
    """Look up "sphere" or "cube"."""
    require_choice("domain", name, _BY_NAME)
    return _BY_NAME[name]
