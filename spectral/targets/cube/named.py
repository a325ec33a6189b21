"""The named targets on the cube, and the choice of a split for any other function."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.formulas.formula import Formula
from spectral.formulas.linear_form import as_profile
from spectral.numerics import cube
from spectral.targets.base import Target
from spectral.targets.cube.estimated import CubeFunction
from spectral.targets.cube.exact import (
    MOST_TABULATED,
    CubeProfile,
    CubeZonal,
    Parity,
    Tabulated,
    counts_up_to,
)
from spectral.targets.cube.ties import values_with_ties
from spectral.targets.function_target import checked_values

Rng = np.random.Generator


def zonal(*coefficients: float | Fraction, dim: int, rng: Rng, name: str) -> Target:
    """Build Σ c_k Q_k about a random point of the cube."""
    row = np.array(coefficients or (0,), dtype=float)
    return CubeZonal(rng.choice([-1.0, 1.0], dim), row, name)


def harmonic(degree: int, *, dim: int, rng: Rng, name: str) -> Target:
    """Build the one of a single degree, with norm 1."""
    degree = limits.require_integer("degree", degree, 0, limits.DEGREE)
    size = math.sqrt(counts_up_to(degree, dim)[-1])
    return zonal(*[0] * degree, size, dim=dim, rng=rng, name=name)


def linear(*, dim: int, rng: Rng, name: str) -> Target:
    """Build the one of degree 1."""
    return harmonic(1, dim=dim, rng=rng, name=name)


def parity(degree: int, *, dim: int, rng: Rng, name: str) -> Target:
    """Build the product of the first coordinates' signs."""
    return Parity(limits.require_integer("degree", degree, 0, min(dim, limits.DEGREE)), dim, name)


def of_profile(formula: Formula, dim: int, name: str) -> Target | None:
    """Split a formula in one sum of coordinates whose weights differ only in sign, if it is one."""
    if (found := as_profile(formula, dim)) is None:
        return None
    direction, profile = found
    sizes = np.abs(direction[direction != 0])
    if np.ptp(sizes):
        return None
    # Counting, unlike adding up the coordinates, makes a tie exactly 0.
    along = cube.cosines(len(sizes)) * math.sqrt(len(sizes) / dim)
    with np.errstate(all="ignore"):
        values = np.broadcast_to(values_with_ties(profile, {"t": along}), along.shape)
    return CubeProfile(np.sign(direction), values, name)


def of_function(
    function: Callable[[Array], ArrayLike],
    dim: int,
    name: str,
    seed: int,
    axes: Sequence[int] | None = None,
) -> Target:
    """Split a function of all coordinates, or of those in `axes`: exactly, if they are few."""
    used = axes or range(dim)
    if len(used) > MOST_TABULATED:
        return CubeFunction(function, dim, name, seed, axes)
    return Tabulated(partial(checked_values, function, name), used, dim, name)
