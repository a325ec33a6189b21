"""β_k = (1/2πi)∮ h(z) Q_k(z) dz in float64, with Q_k(z) = E[P_k(t)/(z - t)].

The contour hugs the kernel's two branch cuts and closes with a circle. Little cancels along
the cuts, so tiny eigenvalues keep their relative accuracy.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.eigen.methods.estimate import EPS, Estimate, Request
from spectral.eigen.methods.second_kind import common_scale, cut_values, far_values
from spectral.kernels.base import Kernel
from spectral.numerics.arithmetic import ComplexFloats
from spectral.numerics.cosine import Cosine
from spectral.numerics.quadrature_rules import float_gauss_legendre
from spectral.numerics.unbounded_floats import UnboundedFloats

_RADII = (1.55, 1.13, 1.03)
"""Each is tried when the larger circle is found to enclose a branch point."""
_STEP = 0.068
"""The step of the trapezoid rule along a cut."""
_ARC_REACH = 46
"""The circle's share of β_k falls as radius^-k. It is left out below e^-46, which is 1e-20."""
_ARC_BLOCK = 16
"""Node counts on the circle are multiples of this, so that cached rules are used again."""
_JUST_ABOVE = 1e-200j
"""A relative imaginary part that puts a node on the upper side of a cut."""
_CAUCHY_TOLERANCE = 1e-13
_UNDERFLOW = 1e-300
"""Terms this small may have been lost."""


class _Path(NamedTuple):
    """Nodes, with a row of weights for the better rule and a row for the one that checks it."""

    nodes: Array
    weights: Array


class _Terms(NamedTuple):
    """Weights times h(z)/π on each part of the contour, with one row for each rule."""

    right: Array
    left: Array
    arc: Array


def contour(request: Request) -> Estimate:
    """Integrate around the cuts of a kernel that has a `branch_offset`."""
    with np.errstate(all="ignore"):
        for radius in _RADII:
            if estimate := _integrate(request, radius):
                return estimate
    return Estimate.nothing(request.max_degree)


def _integrate(request: Request, radius: float) -> Estimate | None:
    """Integrate over the contour's upper half, or give None if it encloses a singularity.

    The cuts start at 1 and at -1 - 2·offset. The circle is centred between them, and `radius` is
    in units of half their distance.
    """
    kernel, dim, top = request.kernel, request.dim, request.max_degree
    offset = kernel.hints.branch_offset or 0.0
    arc_top, cut, arc = _paths(top, radius, offset)
    terms = _sample(kernel, cut, arc, offset)
    if terms is None:
        return None

    on_right, on_left, on_arc = _second_kind(dim, top, radius, offset)
    # The left cut is mirrored onto the right, by Q_k(-x) = (-1)^(k+1) Q_k(x).
    signs = np.where(np.arange(top + 1) % 2, 1.0, -1.0)[:, None]
    sums = on_right @ terms.right.imag.T + signs * (on_left @ terms.left.imag.T)
    sums[: arc_top + 1] += (on_arc @ terms.arc.T).imag
    better, check = sums.T

    # Rounding is in proportion to the sum of the terms' sizes.
    arc_size = np.abs(on_arc) @ np.abs(terms.arc[0])
    size = on_right @ np.abs(terms.right[0].imag) + on_left @ np.abs(terms.left[0].imag)
    size[: arc_top + 1] += arc_size
    errors = np.abs(better - check) + _relative_rounding(kernel, top) * size
    # Above arc_top the circle's share was left out, so it counts as an error.
    errors[arc_top + 1 :] += arc_size[-1] * radius ** -np.arange(1.0, top - arc_top + 1)
    errors += _UNDERFLOW
    scale = common_scale(dim, top)
    return Estimate.of_floats(UnboundedFloats.of(better) * scale, np.log(errors) + scale.log())


@lru_cache(maxsize=len(_RADII))
def _paths(top: int, radius: float, offset: float) -> tuple[int, _Path, _Path]:
    """Give the highest degree that the circle counts for, a cut, and the circle."""
    arc_top = min(top, math.ceil(_ARC_REACH / math.log(radius)))
    return arc_top, _cut(top, radius, 1 + offset), _arc(radius, arc_top)


@lru_cache(maxsize=1)
def _second_kind(dim: int, top: int, radius: float, offset: float) -> tuple[Array, Array, Array]:
    """Give Q_k on each part of the contour. The next depth or layer of a grid uses them again."""
    arc_top, cut, arc = _paths(top, radius, offset)
    on_right = cut_values(cut.nodes, dim, top)
    on_left = cut_values(cut.nodes + 2 * offset, dim, top) if offset else on_right
    return on_right, on_left, far_values((1 + offset) * arc.nodes - offset, dim, arc_top, radius)


def _sample(kernel: Kernel, cut: _Path, arc: _Path, offset: float) -> _Terms | None:
    """Evaluate the kernel on the whole contour, or give None if Cauchy's theorem fails."""
    right, left = cut.nodes, cut.nodes + 2 * offset
    circle = (1 + offset) * arc.nodes - offset
    # Each point is held by its gap from a pole, so that those near ±1 keep their digits.
    gap = np.concatenate([-right * (1 + _JUST_ABOVE), -left * (1 - _JUST_ABOVE), 1 - circle])
    pole = np.repeat([1.0, -1.0, 1.0], [len(right), len(left), len(circle)])
    points = pole * (1 - gap)
    values = kernel.evaluate(Cosine(points, pole, gap), ComplexFloats())
    terms = np.hstack([cut.weights, cut.weights, (1 + offset) * arc.weights]) * values / math.pi
    if not _cauchy_holds(terms[0], (points + offset) / (1 + offset)):
        return None
    return _Terms(*np.split(terms, [len(right), 2 * len(right)], axis=1))


def _relative_rounding(kernel: Kernel, top: int) -> Array:
    """Model a term's rounding: a fixed part, a part per layer, and a random walk over degrees."""
    return EPS * (24 + kernel.hints.cost / 2 + 4 * np.sqrt(np.arange(top + 1)))


def _cauchy_holds(terms: Array, points: Array) -> bool:
    """Check that ∮ h(z) z^n dz vanishes, as it must if no singularity is enclosed."""
    moments = np.abs([terms.imag.sum(), (terms * points).imag.sum()])
    return bool(np.all(moments <= _CAUCHY_TOLERANCE * np.abs(terms).sum()))


def _cut(top: int, radius: float, stretch: float) -> _Path:
    """Place nodes at the distances stretch·(cosh u - 1) from the start of a cut.

    Q_k falls on the scale u = 1/k, so every degree is served by nodes that are even in log u.
    A double-exponential map thins them out below the highest degree's scale and at the circle.
    """
    log_finest = -math.log((top + 8) * math.sqrt(stretch)) - 1
    # From 3.1 below the finest scale up to 4.7, the grid holds every weight that float64 sees.
    grid = log_finest - 3.1 + _STEP * np.arange((7.8 - log_finest) / _STEP)
    inner_thinning, outer_thinning = np.exp(log_finest - grid), np.exp(grid - 1)
    odds = np.exp(inner_thinning - grid - outer_thinning)
    u = math.acosh(radius) / (1 + odds)
    speed = 1 + inner_thinning + outer_thinning
    weights = _STEP * stretch * np.sinh(u) * u * odds / (1 + odds) * speed
    # The rule that checks this one has twice the step.
    every_other = 2 * (np.arange(len(grid)) % 2)
    return _Path(2 * stretch * np.sinh(u / 2) ** 2, np.array([weights, weights * every_other]))


def _arc(radius: float, arc_top: int) -> _Path:
    """Cover the upper half circle with two Gauss rules."""
    # Q_k turns k times, and the branch points come closer as the radius nears 1.
    needed = 0.5 * arc_top + 24 / math.sqrt(radius - 1)
    count = _ARC_BLOCK * math.ceil(needed / _ARC_BLOCK)
    fine, fine_weights = float_gauss_legendre(count + _ARC_BLOCK)
    coarse, coarse_weights = float_gauss_legendre(count)
    nodes = radius * np.exp(1j * math.pi * np.concatenate([fine, coarse]))
    weights = np.zeros((2, len(nodes)))
    weights[0, : len(fine)], weights[1, len(fine) :] = fine_weights, coarse_weights
    return _Path(nodes, 1j * math.pi * nodes * weights)
