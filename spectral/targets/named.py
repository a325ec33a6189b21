"""Build a target from a name, a formula or a function."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError, refuse_module
from spectral.formulas.conversion import SympyExpression, describe, is_sympy, to_formula
from spectral.formulas.formula import Formula
from spectral.formulas.linear_form import as_profile
from spectral.formulas.parser import parse_call
from spectral.formulas.polynomials import expand
from spectral.numerics.arithmetic import BALLS, FLOATS, precision
from spectral.numerics.spaces import CUBE, SPHERE, Space, read_space
from spectral.numerics.sphere import multiplicity, sample_sphere
from spectral.targets.base import PolynomialTarget, QuadraticTarget, RandomLabels, Target
from spectral.targets.cube import named as cube
from spectral.targets.cube.exact import CubePolynomial, CubeQuadratic
from spectral.targets.cube.ties import values_with_ties
from spectral.targets.function_target import FunctionTarget
from spectral.targets.profiles import ProfileTarget, Sigmoids, teacher
from spectral.targets.zonal import LARGEST_MULTIPLICITY, ZonalTarget

type TargetLike = Target | str | SympyExpression | Callable[[Array], ArrayLike]
"""A `Target`, a name, text or a SymPy expression in x1, x2, ..., or a function of points."""
Rng = np.random.Generator

_PROBES = 32
_PROBE_BITS = 1024
"""A formula is tried at this many points, with this precision, to see if it is 0 in disguise."""
_VANISHED = 1e-100
"""A value that shrinks by this factor at that precision was only rounding."""


def _zonal(*coefficients: float | Fraction, dim: int, rng: Rng, name: str) -> Target:
    row = np.array([coefficients or (0,)], dtype=float)
    return ZonalTarget(sample_sphere(1, dim=dim, rng=rng), row, name)


def _harmonic(degree: int, *, dim: int, rng: Rng, name: str) -> Target:
    count = multiplicity(limits.require_integer("degree", degree, 0, limits.DEGREE), dim=dim)
    if count > LARGEST_MULTIPLICITY:
        raise InputError(f"A harmonic of degree {degree} at dim {dim} leaves float64's range.")
    lower_degrees = [0] * int(degree)
    return _zonal(*lower_degrees, math.sqrt(count), dim=dim, rng=rng, name=name)


def _linear(*, dim: int, rng: Rng, name: str) -> Target:
    return _harmonic(1, dim=dim, rng=rng, name=name)


def _quadratic(
    *, dim: int, rng: Rng, name: str, kind: type[QuadraticTarget] = QuadraticTarget
) -> Target:
    limits.require_memory("A dense quadratic target", 48 * dim**2)
    matrix, vector = rng.standard_normal((dim, dim)), rng.standard_normal(dim)
    norm = math.sqrt(kind(matrix, vector, name).energy)
    return kind(matrix / norm, vector / norm, name)


def _teacher(*, dim: int, rng: Rng, name: str) -> Target:
    return teacher(*_teacher_weights(dim, rng))


def _teacher_on_cube(*, dim: int, rng: Rng, name: str) -> Target:
    function = Sigmoids(*_teacher_weights(dim, rng))
    return cube.of_function(function, dim, "teacher", int(rng.integers(limits.SEED)))


def _teacher_weights(dim: int, rng: Rng) -> tuple[Array, Array]:
    return rng.standard_normal((3, dim)), rng.choice([-1.0, 1.0], size=3)


def _random_labels(*, dim: int, rng: Rng, name: str, space: Space = SPHERE) -> Target:
    return RandomLabels(dim, space)


def _parity(degree: int, *, dim: int, rng: Rng, name: str) -> Target:
    raise InputError(f"{name} is a target on the cube. Set the domain to cube.")


_NAMED: dict[str, Callable[..., Target]] = {
    "linear": _linear,
    "quadratic": _quadratic,
    "harmonic": _harmonic,
    "zonal": _zonal,
    "teacher": _teacher,
    "random_labels": _random_labels,
    "parity": _parity,
}
_NAMED_ON_CUBE: dict[str, Callable[..., Target]] = {
    "linear": cube.linear,
    "quadratic": partial(_quadratic, kind=CubeQuadratic),
    "harmonic": cube.harmonic,
    "zonal": cube.zonal,
    "teacher": _teacher_on_cube,
    "random_labels": partial(_random_labels, space=CUBE),
    "parity": cube.parity,
}


def as_target(source: TargetLike, *, dim: int, seed: int = 0, domain: str = "sphere") -> Target:
    """Build a function to learn on the sphere or the cube, and split it by degree.

    Args:
        source: A formula in x1, x2, ..., as text or in SymPy. Or a function that maps points of
            shape (n, dim) to n values. Or a name: linear, quadratic and harmonic(k), each of
            norm 1; zonal(c0, c1, ...); teacher; random_labels; or, on the cube, parity(k).
        dim: The ambient dimension.
        seed: Draws a named target's parameters, and the samples for estimated energies.
        domain: "sphere", or "cube" for the points {±1/√dim}^dim.

    Returns:
        The target. Its energies are exact for a name, a polynomial, or a formula in one linear
        form. For any other function they are estimates. On the cube they are exact for any
        function of up to 20 coordinates, and a linear form of more must weigh them equally.

    >>> as_target("x1^2", dim=5).energies
    {0: Fraction(1, 25), 2: Fraction(8, 175)}
    """
    dim, seed = limits.require_dim(dim), limits.require_seed(seed)
    space = read_space(domain)
    named = _NAMED_ON_CUBE if space == CUBE else _NAMED
    if isinstance(source, Target):
        if source.space != space:
            raise InputError(f"The target lives on the {source.space.name}, not the {space.name}.")
        if source.dim != dim:
            raise InputError(f"The target lives in dim {source.dim}, not {dim}.")
        return source
    if isinstance(source, str) and (call := parse_call(source, named)):
        name, arguments = call
        return named[name](*arguments, dim=dim, rng=np.random.default_rng(seed), name=source)
    refuse_module("The target", source)
    if callable(source) and not is_sympy(source):
        build = cube.of_function if space == CUBE else FunctionTarget
        return build(source, dim, describe(source), seed)
    return _of_formula(to_formula(source), dim, describe(source), seed, space)


def _of_formula(formula: Formula, dim: int, title: str, seed: int, space: Space) -> Target:
    """Build the most exact kind of target that the formula allows."""
    for name in sorted(formula.variables):
        if not re.fullmatch(r"x[1-9]\d*", name) or int(name[1:]) > dim:
            raise InputError(
                f"The target uses {name}, but at dim {dim} the variables are x1 to x{dim}."
            )
    if (polynomial := expand(formula)) is not None:
        return (CubePolynomial if space == CUBE else PolynomialTarget)(polynomial, dim, title)
    _require_more_than_rounding(formula, dim)
    axes = sorted(int(name[1:]) - 1 for name in formula.variables)
    if space == CUBE:
        symmetric = cube.of_profile(formula, dim, title)
        return symmetric or cube.of_function(_OnPoints(formula, axes, CUBE), dim, title, seed, axes)
    # A profile with a pole, or one that no method can integrate, can still be estimated.
    with suppress(InputError):
        if found := as_profile(formula, dim):
            direction, profile = found
            function = _OnPoints(formula, range(dim))
            return ProfileTarget(function, direction[None], [profile], title)
    return FunctionTarget(_OnPoints(formula, axes), dim, title, seed, axes)


def _require_more_than_rounding(formula: Formula, dim: int) -> None:
    """Refuse a formula such as sin(x1)^2 + cos(x1)^2 - 1, whose values are only rounding errors."""
    names = sorted(formula.variables)
    rng = np.random.default_rng(0)
    columns = sample_sphere(_PROBES, dim=dim, rng=rng).T[: len(names)]
    with np.errstate(all="ignore"):
        values = formula.evaluate(dict(zip(names, columns, strict=True)), FLOATS)
    nonzero = np.flatnonzero(np.isfinite(values) & (values != 0)).tolist()

    def is_rounding(probe: int) -> bool:
        point = map(arb, columns[:, probe].tolist())
        precise = formula.evaluate(dict(zip(names, point, strict=True)), BALLS)
        return bool(abs(precise) < _VANISHED * abs(arb(float(values[probe]))))

    with precision(_PROBE_BITS):
        if len(nonzero) and all(map(is_rounding, nonzero)):
            raise InputError("The target is 0 but for rounding errors: there is nothing to learn.")


class _OnPoints:
    """A formula in x1, x2, ... as a function of an array whose columns are these axes."""

    def __init__(self, formula: Formula, axes: Sequence[int], space: Space = SPHERE) -> None:
        self.formula, self.space = formula, space
        columns = {f"x{axis + 1}": column for column, axis in enumerate(axes)}
        self.columns = {name: columns[name] for name in formula.variables}

    def __call__(self, points: Array) -> Array:
        values = {name: points[:, column] for name, column in self.columns.items()}
        if self.space == CUBE:
            return values_with_ties(self.formula, values)
        return np.asarray(self.formula.evaluate(values, FLOATS))
