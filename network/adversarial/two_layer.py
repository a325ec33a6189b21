"""The two-layer network of the adversarial-training paper, and its pseudo-network."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from spectral import InputError, limits, spectrum
from spectral.arrays import Array
from spectral.numerics.sphere import gegenbauer_sequence
from spectral.targets.zonal import ZonalTarget

_BOTH_ACTIVE = "(pi - acos((3t + 5)/8))/(2pi)"
"""The chance that a unit is active at two points of the domain, in their directions' cosine."""


@dataclass(frozen=True)
class TwoLayer:
    """f(x) = Σ a_r relu(⟨W⁰_r + ΔW_r, x⟩ + b_r), in float64. Only ΔW, `change`, is trained.

    Points are rows of the domain, as `spectral.lift` makes them. Column r belongs to unit r.
    """

    start: Array
    bias: Array
    readout: Array
    change: Array

    @classmethod
    def draw(cls, *, dim: int, width: int, seed: int | np.random.Generator = 0) -> TwoLayer:
        """Draw W⁰ and b from N(0, 1/m), and a = ±m^(-1/3). `dim` is that of x."""
        dim, width = (
            limits.require_integer("dim", dim, 3, limits.DIM),
            limits.require_integer("width", width, 1, limits.WIDTH),
        )
        limits.require_memory("This network", 48 * dim * width)
        rng = np.random.default_rng(seed)
        weights = rng.standard_normal((dim + 1, width)) / math.sqrt(width)
        readout = rng.choice([-1.0, 1.0], width) * width ** (-1 / 3)
        return cls(weights[:-1], weights[-1], readout, np.zeros((dim, width)))

    def moved(self, change: Array) -> TwoLayer:
        """Give the same network with another ΔW."""
        return replace(self, change=change)

    def before(self, points: Array, *, at_start: bool = False) -> Array:
        """Give the pre-activations, of shape (points, units)."""
        values = points @ (self.start if at_start else self.start + self.change)
        values += self.bias
        return np.asarray(values)

    def _chunks(self, points: Array) -> list[Array]:
        return np.array_split(points, 1 + len(points) * len(self.bias) // 2**20)

    def __call__(self, points: Array) -> Array:
        return np.concatenate(
            [np.maximum(self.before(x), 0) @ self.readout for x in self._chunks(points)]
        )

    def pseudo(self, points: Array) -> Array:
        """Evaluate g(x) = Σ a_r ⟨ΔW_r, x⟩·[unit r was active at the start]."""
        parts = [
            (x @ self.change) * (self.before(x, at_start=True) >= 0) for x in self._chunks(points)
        ]
        return np.concatenate([part @ self.readout for part in parts])

    def gradient(self, points: Array, derivatives: Array, *, pseudo: bool = False) -> Array:
        """Give the gradient in ΔW of a mean loss, from the loss's derivative at each point."""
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
    """
    from scipy.special import beta, betainc

    dim, half = target.dim, (target.dim - 1) / 2
    if len(network.start) != dim + 1:
        raise InputError(f"A target in dim {dim} needs a network with dim {dim + 1}.")
    lengths = np.linalg.norm(network.start[:-1], axis=0)
    edge = np.clip(-(network.start[-1] + 2 * network.bias) / (math.sqrt(3) * lengths), -1, 1)
    squares = spectrum(_BOTH_ACTIVE, dim=dim, max_degree=max_degree).eigenvalues
    overlaps = gegenbauer_sequence(target.directions @ network.start[:-1] / lengths, dim=dim)
    rim = (1 - edge**2) ** half / ((dim - 1) * beta(0.5, half))
    caps = chain(
        [betainc(half, half, (1 - edge) / 2)], gegenbauer_sequence(edge, dim=dim + 2, scale=rim)
    )
    terms = zip(squares, target.coefficients.T, caps, overlaps, strict=False)
    change = np.zeros_like(network.start)
    change[-1] = sum(cap * (column @ overlap) / square for square, column, cap, overlap in terms)
    # The last coordinate of every point is 1/2.
    return network.moved(2 * change / (len(network.bias) * network.readout))
