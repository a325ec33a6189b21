"""Quadrature rules on [0, 1], as object arrays of balls at the current precision."""

import math
from functools import lru_cache

import numpy as np
from flint import arb

from spectral.arrays import Array
from spectral.numerics.arithmetic import EXTENDED, precision


def gauss_legendre(count: int) -> tuple[Array, Array]:
    """Give nodes and weights, for the next even count."""
    half = (count + 1) // 2
    pairs = [arb.legendre_p_root(2 * half, index, weight=True) for index in range(half)]
    roots, weights = np.array(pairs, dtype=object).T
    return np.concatenate([1 - roots, 1 + roots]) / 2, np.concatenate([weights, weights]) / 2


@lru_cache(maxsize=64)
def float_gauss_legendre(count: int) -> tuple[Array, Array]:
    """Give the same rule, correctly rounded to float64."""
    with precision(64):
        nodes, weights = gauss_legendre(count)
    return nodes.astype(float), weights.astype(float)


def on_panels(edges: Array, count: int) -> tuple[Array, Array]:
    """Give Gauss's rule between each two edges along the last axis, in the edges' kind of float."""
    nodes, weights = (part.astype(edges.dtype) for part in _extended_gauss_legendre(count))
    starts, lengths = edges[..., :-1, None], np.diff(edges)[..., None]
    shape = (*edges.shape[:-1], -1)
    return (starts + lengths * nodes).reshape(shape), (lengths * weights).reshape(shape)


@lru_cache(maxsize=64)
def _extended_gauss_legendre(count: int) -> tuple[Array, Array]:
    with precision(128):
        nodes, weights = gauss_legendre(count)
        return EXTENDED.of_balls(nodes), EXTENDED.of_balls(weights)


def angle_mass(dim: int) -> arb:
    """Return the integral of sin^(dim-2) θ from 0 to π."""
    return arb.pi().sqrt() * (arb(dim - 1) / 2).gamma() / (arb(dim) / 2).gamma()


def tanh_sinh(count: int, bits: int) -> tuple[Array, Array]:
    """Give nodes that crowd to within 2^-bits of both ends, for singularities there."""
    step = arb(2 * math.asinh(bits * math.log(2) / math.pi) / count)
    nodes, weights = [], []
    for index in range(count + 1):
        sinh, cosh = (step * (index - count / 2)).sinh_cosh()
        odds = (arb.pi() * sinh).exp()
        nodes.append(odds / (1 + odds))
        weights.append(step * arb.pi() * cosh * odds / (1 + odds) ** 2)
    return np.array(nodes, dtype=object), np.array(weights, dtype=object)
