"""The two-layer network of the adversarial-training paper, and its pseudo-network."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
lazy from scipy.special import beta, betainc

from spectral import InputError, limits, spectrum
from spectral.arrays import Array
from spectral.numerics.sphere import gegenbauer_sequence
from spectral.targets.zonal import ZonalTarget

_BOTH_ACTIVE = "(pi - acos((3t + 5)/8))/(2pi)"
"""The chance that a unit is active at two points of the domain, in their directions' cosine."""
_BYTES_PER_WEIGHT = 48
"""Training holds about six float64 arrays as large as the weights."""
_UNITS_AT_ONCE = 2**20
"""Points are evaluated in chunks with about this many pre-activations."""


@dataclass(frozen=True)
class TwoLayer:
    """f(x) = Σ a_r relu(⟨W⁰_r + ΔW_r, x⟩ + b_r), in float64. Only ΔW, `change`, is trained.

    Points are rows of the domain, as `spectral.lift` makes them. Column r belongs to unit r.
    `TwoLayer.draw` gives a fresh network.

    Args:
        start: W⁰, with shape (dim, width).
        bias: b, with shape (width,).
        readout: a, with shape (width,).
        change: ΔW, with shape (dim, width).

    >>> network = TwoLayer.draw(dim=4, width=1000)
    >>> network.radius, network.pseudo(np.full((1, 4), 0.5)).tolist()
    (0.0, [0.0])
    """

    start: Array
    bias: Array
    readout: Array
    change: Array

    @classmethod
    def draw(cls, *, dim: int, width: int, seed: int | np.random.Generator = 0) -> TwoLayer:
        """Draw W⁰ and b from N(0, 1/m), and a = ±m^(-1/3).

        Args:
            dim: The number of coordinates of x, which is one more than its direction has.
            width: The number of units, m.
            seed: A number or a generator.

        Returns:
            A network with ΔW = 0.
        """
        dim = limits.require_integer("dim", dim, 3, limits.DIM)
        width = limits.require_integer("width", width, 1, limits.WIDTH)
        limits.require_memory("This network", _BYTES_PER_WEIGHT * dim * width)
        rng = np.random.default_rng(seed)
        weights = rng.standard_normal((dim + 1, width)) / math.sqrt(width)
        readout = rng.choice([-1.0, 1.0], width) * width ** (-1 / 3)
        return cls(weights[:-1], weights[-1], readout, np.zeros((dim, width)))

    def moved(self, change: Array) -> TwoLayer:
        """Give the same network with another ΔW.

        Args:
            change: The new ΔW, with shape (dim, width).

        Returns:
            A network that shares this one's W⁰, b and a.
        """
        return replace(self, change=change)

    def before(self, points: Array, *, at_start: bool = False) -> Array:
        """Give the pre-activations.

        Args:
            points: Rows of the domain.
            at_start: Whether to leave ΔW out.

        Returns:
            An array of shape (points, units).
        """
        values = points @ (self.start if at_start else self.start + self.change)
        values += self.bias
        return np.asarray(values)

    def _chunks(self, points: Array) -> list[Array]:
        return np.array_split(points, 1 + len(points) * len(self.bias) // _UNITS_AT_ONCE)

    def __call__(self, points: Array) -> Array:
        """Give f at rows of the domain."""
        return np.concatenate(
            [np.maximum(self.before(x), 0) @ self.readout for x in self._chunks(points)]
        )

    def pseudo(self, points: Array) -> Array:
        """Evaluate g(x) = Σ a_r ⟨ΔW_r, x⟩·[unit r was active at the start].

        Args:
            points: Rows of the domain.

        Returns:
            The pseudo-network's output at each.
        """
        parts = [
            (x @ self.change) * (self.before(x, at_start=True) >= 0) for x in self._chunks(points)
        ]
        return np.concatenate([part @ self.readout for part in parts])

    def gradient(self, points: Array, derivatives: Array, *, pseudo: bool = False) -> Array:
        """Give the gradient in ΔW of a mean loss.

        Args:
            points: Rows of the domain.
            derivatives: The loss's derivative in the output, at each point.
            pseudo: Whether to differentiate the pseudo-network instead.

        Returns:
            An array of shape (dim, width).
        """
        active = (self.before(points, at_start=pseudo) >= 0).astype(float)
        return np.asarray((points.T * derivatives / len(points)) @ active * self.readout)

    @property
    def radius(self) -> float:
        """R = m^(2/3) times the largest unit's ‖ΔW_r‖."""
        return float(len(self.bias) ** (2 / 3) * np.linalg.norm(self.change, axis=0).max())


def approximate(network: TwoLayer, target: ZonalTarget, *, max_degree: int) -> TwoLayer:
    """Set ΔW so that the pseudo-network's mean over initialisations is the target, truncated.

    Unit r is active on a cap {⟨ω, u⟩ >= κ}. With λ_k(κ) the cap's eigenvalues and μ_k their mean
    squares, Funk-Hecke gives the weight h_r = Σ_i Σ_k c_ik λ_k(κ) P_k(⟨ω, u_i⟩)/μ_k.

    Args:
        network: Gives W⁰, b and a. Its dim is one more than the target's.
        target: A sum of functions of ⟨u, u_i⟩, such as a `RobustInterpolant`.
        max_degree: The last harmonic degree to keep.

    Returns:
        The network with that ΔW.
    """
    dim = target.dim
    if len(network.start) != dim + 1:
        raise InputError(f"A target in dim {dim} needs a network with dim {dim + 1}.")
    lengths = np.linalg.norm(network.start[:-1], axis=0)
    edges = np.clip(-(network.start[-1] + 2 * network.bias) / (math.sqrt(3) * lengths), -1, 1)
    squares = spectrum(_BOTH_ACTIVE, dim=dim, max_degree=max_degree).eigenvalues
    overlaps = gegenbauer_sequence(target.directions @ network.start[:-1] / lengths, dim=dim)
    caps = _cap_eigenvalues(edges, dim)
    terms = zip(squares, target.coefficients.T, caps, overlaps, strict=False)
    change = np.zeros_like(network.start)
    change[-1] = sum(cap * (column @ overlap) / square for square, column, cap, overlap in terms)
    # The last coordinate of every point is 1/2.
    return network.moved(2 * change / (len(network.bias) * network.readout))


def _cap_eigenvalues(edges: Array, dim: int) -> Iterator[Array]:
    """Yield λ_k(κ) for k = 0, 1, ...: the eigenvalues of the kernel that is 1 where t >= κ.

    λ_0 is the cap's share of the sphere. By Rodrigues' formula, each later one is a multiple of
    P_(k-1)(κ) in dim + 2.
    """
    half = (dim - 1) / 2
    share = betainc(half, half, (1 - edges) / 2)
    rim = (1 - edges**2) ** half / ((dim - 1) * beta(0.5, half))
    return chain([share], gegenbauer_sequence(edges, dim=dim + 2, scale=rim))
