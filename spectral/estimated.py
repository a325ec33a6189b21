"""A user's own target function, with energies estimated along random great circles."""

import math
from itertools import takewhile
from typing import Any

import numpy as np
from flint import fmpq

from spectral.errors import InputError
from spectral.sphere import Array, onto_sphere, sample_sphere
from spectral.targets import PointFunction, Target, require_energy

_MAX_DEGREE = 24


class FunctionTarget(Target):
    """Any function of points. Only degrees whose energy stands out from its error are listed.

    Along a great circle the mean autocorrelation is Σ e_k P_k(cos θ), and also Σ p_n cos nθ with
    p the power spectrum. So each circle gives an estimate of every e_k.
    """

    is_polynomial = False

    def __init__(self, function: PointFunction, dim: int, name: str, seed: int) -> None:
        self.function, self.dim, self.name = function, dim, name
        powers = self._circle_powers(np.random.default_rng(seed))
        samples = powers @ _chebyshev_in_gegenbauer(powers.shape[1], dim)
        total = powers.sum(axis=1)
        require_energy(total.mean())

        if _stderr(total) > 0.1 * total.mean():
            raise InputError(
                f"The energy of {name} cannot be estimated: a few points hold most of it, "
                "as they do near a pole or a very sharp peak."
            )

        def stands_out(values: Array) -> bool:
            return bool(values.mean() > max(4 * _stderr(values), 1e-13 * total.mean()))

        # A rough function's high degrees drown in noise that can be far larger than the whole.
        usable = takewhile(lambda column: _stderr(column) < 0.1 * total.mean(), samples.T)
        kept = [degree for degree, column in enumerate(usable) if stands_out(column)]
        self.energies = {degree: float(samples[:, degree].mean()) for degree in kept}
        self.stderrs = {degree: _stderr(samples[:, degree]) for degree in kept}
        rest = total - samples[:, kept].sum(axis=1)
        self.residual_energy = float(rest.mean()) if stands_out(rest) else 0.0

    def __call__(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            try:
                values = np.asarray(self.function(points), dtype=float)
            except (TypeError, IndexError) as error:
                raise InputError(
                    f"The target failed on an array of shape (n, {self.dim}): {error}"
                ) from error
        if values.shape != (len(points),):
            raise InputError(
                f"The target must map points of shape (n, {self.dim}) to n values, "
                f"but {points.shape} gave {values.shape}."
            )
        if not np.isfinite(values).all():
            raise InputError(f"The target {self.name} is not finite everywhere on the sphere.")
        return values

    def _details(self, degree: int) -> dict[str, Any]:
        return {"stderr": self.stderrs[degree]}

    def _circle_powers(self, rng: np.random.Generator) -> Array:
        # Frequencies up to about 12√d still carry weight in the degrees up to 24.
        size = 2 * (12 * math.isqrt(self.dim) + 48)
        angles = 2 * np.pi * np.arange(size) / size
        circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        count, spectra = max(1, 2**20 // (size * self.dim)), []
        for _ in range(max(256, min(16_384, 2**27 // (size * self.dim))) // count + 1):
            first, second = (sample_sphere(count, dim=self.dim, rng=rng) for _ in range(2))
            second = onto_sphere(second - np.sum(first * second, axis=1, keepdims=True) * first)
            points = circle @ np.stack([first, second], axis=1)
            values = self(points.reshape(-1, self.dim)).reshape(count, size)
            spectra.append(np.abs(np.fft.rfft(values, norm="forward")) ** 2)
        powers = np.concatenate(spectra)
        powers[:, 1:-1] *= 2
        return powers


def _stderr(values: Array) -> float:
    return float(values.std(ddof=1) / math.sqrt(len(values)))


def _chebyshev_in_gegenbauer(count: int, dim: int) -> Array:
    """Give the coefficient of P_k in T_n at [n, k]. The recurrence cancels, so it is exact."""
    degrees = range(count + 1)
    down = np.array([fmpq(k, 2 * k + dim - 2) if k else fmpq(0) for k in degrees])
    previous, current = (np.array([fmpq(int(k == n)) for k in degrees]) for n in (0, 1))
    rows = []
    for _ in range(count):
        rows.append([float(c) for c in previous[: _MAX_DEGREE + 1]])
        times_t = np.roll(current * (1 - down), 1) + np.roll(current * down, -1)
        previous, current = current, 2 * times_t - previous
    return np.array(rows)
