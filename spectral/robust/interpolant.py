"""A polynomial that fits labelled points and everything within a radius of them.

The domain is X = {‖x‖ = 1, x_d = 1/2}. Its points are x = (√3·u/2, 1/2) for unit directions u,
so data and targets live on the sphere of u, and distances are measured between the x.
"""

import math

import numpy as np
lazy from scipy.spatial import KDTree

from spectral import limits
from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.errors import InputError
from spectral.robust.sign import sign_polynomial
from spectral.targets.zonal import ZonalTarget, zonal_coefficients

_DIAMETER = math.sqrt(3)
"""The distance between the points of two opposite directions."""
_TOUCHING = 1e-12
"""Two neighbourhoods that are closer than this count as touching."""
_LEAST_GRID = 20_001
_GRID_POINTS_PER_DEGREE = 8


def lift(directions: Array) -> Array:
    """Map unit directions u to the points (√3·u/2, 1/2) of the domain.

    Args:
        directions: Unit vectors along the last axis.

    Returns:
        Unit vectors with one more coordinate.

    >>> lift(np.array([1.0, 0.0])).round(3).tolist()
    [0.866, 0.0, 0.5]
    """
    heights = np.full_like(directions[..., :1], 0.5)
    return np.concatenate([_DIAMETER / 2 * directions, heights], axis=-1)


def cap_angle(radius: float) -> float:
    """Give the angle between two directions whose points are `radius` apart."""
    if limits.require_positive("radius", radius, or_zero=True) >= math.sqrt(1.5):
        raise InputError(f"radius must be below 1.22, which is half the domain, not {radius:g}.")
    return 2 * math.asin(radius / _DIAMETER)


class RobustInterpolant(ZonalTarget):
    """f*(x) = Σ y_i q(⟨x_i, x⟩), where q steps from 0 to 1 between other points and one's own.

    With δ the least distance and γ = δ(δ - 2·radius), q(t) = (1 + p((t - α)/2))/2 for the sign
    polynomial p of gap γ/8 and tolerance/3n, and α = 1 - (radius² + (δ - radius)²)/4.

    Args:
        data: The directions u_i, with their labels y_i.
        radius: How far each point may be moved. It must be below δ/2.
        tolerance: The largest error allowed within that radius, for labels of size 1.

    Attributes:
        separation: δ.
        sign: The sign polynomial p.
        threshold: α.

    >>> data = Dataset([[1, 0, 0], [0, 1, 0]], [1, -1])
    >>> RobustInterpolant(data, radius=0.1)(data.points).round(2).tolist()
    [1.0, -1.0]
    """

    _resolved_share = 1e-26

    def __init__(self, data: Dataset, *, radius: float, tolerance: float = 0.1) -> None:
        directions, self.labels = data.single_output()
        cap_angle(radius)
        self.radius, self.separation = radius, _separation(lift(directions), radius)
        margin = self.separation * (self.separation - 2 * radius)
        self.sign = sign_polynomial(margin / 8, tolerance / (3 * len(directions)))
        self.threshold = 1 - (radius**2 + (self.separation - radius) ** 2) / 4
        profile = zonal_coefficients(self.profile, dim=data.dim, max_degree=self.sign.degree)
        super().__init__(directions, np.outer(self.labels, profile), "robust interpolant")
        if len(profile) <= self.sign.degree:
            raise InputError(f"Degree {self.sign.degree} at dim {data.dim} leaves float64's range.")

    @property
    def degree(self) -> int:
        """The degree of q. The top degrees hold too little energy for float64 to list."""
        return self.sign.degree

    def step(self, inner_products: Array) -> Array:
        """Evaluate q.

        Args:
            inner_products: Values of t = ⟨x, x'⟩ between points of the domain.

        Returns:
            q(t), in the same shape.
        """
        return (1 + self.sign((inner_products - self.threshold) / 2)) / 2

    def profile(self, cosines: Array) -> Array:
        """Evaluate q as a function on the sphere of directions.

        Args:
            cosines: Values of s = ⟨u, u'⟩.

        Returns:
            q(t) at t = (3s + 1)/4, in the same shape.
        """
        return self.step((3 * cosines + 1) / 4)

    def __call__(self, points: Array) -> Array:
        return np.asarray(self.profile(points @ self.directions.T) @ self.labels)

    @property
    def error_bound(self) -> float:
        """Bound |f* - y_i| within the radius of x_i, from q's extremes on fine grids."""
        size = max(_LEAST_GRID, _GRID_POINTS_PER_DEGREE * self.degree)
        own = np.abs(self.step(np.linspace(1 - self.radius**2 / 2, 1, size)) - 1).max()
        farthest = 1 - (self.separation - self.radius) ** 2 / 2
        # No two points of the domain have an inner product below -1/2.
        others = np.abs(self.step(np.linspace(-0.5, farthest, size))).max()
        return float(np.abs(self.labels).max() * (own + (len(self.labels) - 1) * others))


def _separation(points: Array, radius: float) -> float:
    """Give the least distance between two points, and refuse it if their neighbourhoods meet."""
    if len(points) == 1:
        return _DIAMETER
    distances, neighbours = KDTree(points).query(points, k=2)
    closest = int(distances[:, 1].argmin())
    first, second = sorted(neighbours[closest] + 1)
    separation = float(distances[closest, 1])
    if separation <= 2 * radius + _TOUCHING:
        raise InputError(
            f"Points {first} and {second} are only {separation:.4g} apart, so the radius must be "
            f"below {separation / 2:.4g}, not {radius:g}."
        )
    return separation
