"""β_k = (1/2πi)∮ h(z) Q_k(z) dz in float64, with Q_k(z) = E[P_k(t)/(z - t)].

The contour hugs the kernel's two branch cuts and closes with a circle. Little cancels along
the cuts, so tiny eigenvalues keep their relative accuracy.
"""

import math
from typing import NamedTuple

import numpy as np

from spectral.arithmetic import ComplexFloats
from spectral.cosine import Cosine
from spectral.methods.estimate import EPS, Estimate, Request
from spectral.methods.rules import float_gauss_legendre
from spectral.methods.second_kind import common_scale, cut_values, far_values
from spectral.sphere import Array
from spectral.wide import Wide

_STEP = 0.068
_RADII = (1.55, 1.13, 1.03)
"""Each is tried when the larger circle is found to enclose a branch point."""


class _Path(NamedTuple):
    """Nodes, with a row of weights for the better rule and a row for the one that checks it."""

    nodes: Array
    weights: Array


def contour(request: Request) -> Estimate:
    """Integrate around the cuts of a kernel that has a `branch_offset`."""
    with np.errstate(all="ignore"):
        for radius in _RADII:
            if estimate := _integrate(request, radius):
                return estimate
    return Estimate.nothing(request.max_degree)


def _integrate(request: Request, radius: float) -> Estimate | None:
    kernel, dim, top = request.kernel, request.dim, request.max_degree
    offset = kernel.branch_offset or 0.0
    # Past this degree the circle's share has shrunk by 1e-20.
    arc_top = min(top, math.ceil(46 / math.log(radius)))
    cut = _cut(top, radius, 1 + offset)
    arc = _arc(radius, arc_top)
    circle = (1 + offset) * arc.nodes - offset
    right, left = cut.nodes, cut.nodes + 2 * offset

    # The tiny imaginary parts put the nodes on the upper side of each cut.
    gap = np.concatenate([-right * (1 + 1e-200j), -left * (1 - 1e-200j), 1 - circle])
    pole = np.repeat([1.0, -1.0, 1.0], [len(right), len(left), len(circle)])
    points = pole * (1 - gap)
    values = kernel.evaluate(Cosine(points, pole, gap), ComplexFloats())
    terms = np.hstack([cut.weights, cut.weights, (1 + offset) * arc.weights]) * values / math.pi
    if not _cauchy_holds(terms[0], (points + offset) / (1 + offset)):
        return None
    right_terms, left_terms, arc_terms = np.split(terms, [len(right), 2 * len(right)], axis=1)

    on_right = cut_values(right, dim, top)
    on_left = cut_values(left, dim, top) if offset else on_right
    on_arc = far_values(circle, dim, arc_top, radius)
    signs = np.where(np.arange(top + 1) % 2, 1.0, -1.0)[:, None]
    sums = on_right @ right_terms.imag.T + signs * (on_left @ left_terms.imag.T)
    sums[: arc_top + 1] += (on_arc @ arc_terms.T).imag

    arc_size = np.abs(on_arc) @ np.abs(arc_terms[0])
    size = on_right @ np.abs(right_terms[0].imag) + on_left @ np.abs(left_terms[0].imag)
    size[: arc_top + 1] += arc_size
    rounding = EPS * (24 + kernel.cost / 2 + 4 * np.sqrt(np.arange(top + 1)))
    errors = np.abs(sums[:, 0] - sums[:, 1]) + rounding * size
    errors[arc_top + 1 :] += arc_size[-1] * radius ** -np.arange(1.0, top - arc_top + 1)
    errors += 1e-300  # Terms this small may have underflowed.
    scale = common_scale(dim, top)
    return Estimate.of_floats(Wide.of(sums[:, 0]) * scale, np.log(errors) + scale.log())


def _cauchy_holds(terms: Array, points: Array) -> bool:
    """Check that ∮ h(z) z^n dz vanishes, as it must if no singularity is enclosed."""
    moments = np.abs([terms.imag.sum(), (terms * points).imag.sum()])
    return bool(np.all(moments <= 1e-13 * np.abs(terms).sum()))


def _cut(top: int, radius: float, stretch: float) -> _Path:
    """Place nodes x - 1 = stretch·(cosh u - 1), evenly in log u and thinning at both ends."""
    low, reach = -math.log((top + 8) * math.sqrt(stretch)) - 1, math.acosh(radius)
    grid = low - 3.1 + _STEP * np.arange((7.8 - low) / _STEP)
    fall, rise = np.exp(low - grid), np.exp(grid - 1)
    odds = np.exp(fall - grid - rise)
    u = reach / (1 + odds)
    weights = _STEP * stretch * np.sinh(u) * u * odds / (1 + odds) * (1 + fall + rise)
    every_other = 2 * (np.arange(len(grid)) % 2)
    return _Path(2 * stretch * np.sinh(u / 2) ** 2, np.array([weights, weights * every_other]))


def _arc(radius: float, arc_top: int) -> _Path:
    """Cover the upper half circle with two Gauss rules."""
    count = 16 * math.ceil((0.5 * arc_top + 24 / math.sqrt(radius - 1)) / 16)
    (fine, fine_weights), (coarse, coarse_weights) = map(float_gauss_legendre, (count + 16, count))
    nodes = radius * np.exp(1j * math.pi * np.concatenate([fine, coarse]))
    weights = np.zeros((2, len(nodes)))
    weights[0, : len(fine)], weights[1, len(fine) :] = fine_weights, coarse_weights
    return _Path(nodes, 1j * math.pi * nodes * weights)
