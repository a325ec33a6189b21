"""Targets made of functions g(⟨v, x⟩), whose energies come from the eigenvalues of g.

As a function of the cosine, g = Σ β_k N_k P_k. So its energy in degree k is N_k·β_k², and the
eigenvalue methods give that at any degree and dimension.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.eigen.spectra import Spectrum, spectrum
from spectral.errors import AccuracyWarning, InputError
from spectral.formulas.formula import Formula, apply, variable
from spectral.formulas.linear_form import substituted
from spectral.kernels.named import FormulaKernel
from spectral.numerics.arithmetic import precision
from spectral.numerics.sphere import multiplicities
from spectral.targets.base import LISTED_DEGREE, Target, require_energy
from spectral.targets.tails import NEGLIGIBLE, NOTHING, PARITIES, Split, rest_beyond
from spectral.targets.zonal import overlaps_by_degree, zonal_coefficients, zonal_components

_ACCURACY = 1e-11
"""The error allowed in any degree's amplitude, as a share of the target's norm."""
_ROUGH_ACCURACY = 1e-6
"""The same in float64, as a share of the highest degrees' amplitudes."""
_HIGH_DEGREE, _HIGH_DEGREE_ACCURACY = 4096, 2e-5
"""From this cut on, high precision is out of reach, and predictions settle for this."""
_ABOVE_NOISE = 10
"""An amplitude in float64 counts as 0 unless it is this many times its error."""
_PAST_NOISE = 1.5
"""Amplitudes that sink into rounding at one degree are often negligible at this times that."""
_ROUNDING = 1e-13
"""The error of a sum of energies, as a share of the whole."""


class ProfileTarget(Target):
    """Σ_i g_i(⟨directions[i], x⟩), for unit directions and formulas g_i in t."""

    is_polynomial = False

    def __init__(
        self,
        function: Callable[[Array], Array],
        directions: Array,
        profiles: Sequence[Formula],
        name: str,
    ) -> None:
        self.function, self.directions, self.name = function, directions, name
        self.dim = directions.shape[1]
        self.profiles = [FormulaKernel(profile, name) for profile in profiles]
        self._splits: dict[int, Split] = {}
        # The overlap of two profiles would need a double integral.
        self._totals = self._parity_totals(profiles[0]) if len(profiles) == 1 else (None, None)
        spectra = [self._spectrum(profile, LISTED_DEGREE) for profile in self.profiles]
        self._coefficients = np.nan_to_num([found.traces for found in spectra])
        listed = self._splits[LISTED_DEGREE] = self._split_from(list(map(_amplitudes, spectra)))
        self.energies = {k: energy for k, energy in enumerate(listed.values.tolist()) if energy}
        self.unlisted_energy = sum(rest.middle for rest in listed.rests)
        require_energy(self.energy)

    def __call__(self, points: Array) -> Array:
        return self.function(points)

    def components(self, points: Array, degrees: Iterable[int]) -> dict[int, Array]:
        return zonal_components(points, degrees, self.directions, self._coefficients)

    def split(self, cut: int) -> Split:
        if cut == LISTED_DEGREE:
            return self._splits[cut]
        spectra = (self._spectrum(profile, cut) for profile in self.profiles)
        return self._split_from(list(map(_amplitudes, spectra)))

    def split_for_prediction(self, cut: int) -> Split:
        """Avoid high precision at high degrees, where a prediction does not need it."""
        if cut not in self._splits:
            self._splits[cut] = self._padded(cut) or self._quickest_split(cut)
        return self._splits[cut]

    def _padded(self, cut: int) -> Split | None:
        """Lengthen a lower split with zeros, if a negligible share of the energy lies beyond it."""
        for lower, known in sorted(self._splits.items()):
            if lower < cut and sum(rest.high for rest in known.rests) < NEGLIGIBLE * self.energy:
                return Split(np.pad(known.values, (0, cut - lower)))
        return None

    def _quickest_split(self, cut: int) -> Split:
        """Use float64 if it resolves the highest degrees, or else stop where they have died out."""
        rough = [_rough_amplitudes(profile, self.dim, cut) for profile in self.profiles]
        if all(found.is_enough for found in rough):
            return self._split_from([found.amplitudes for found in rough])
        shorter = math.ceil(_PAST_NOISE * max(found.reach for found in rough))
        if LISTED_DEGREE < shorter < cut:
            self._splits[shorter] = self.split(shorter)
        return self._padded(cut) or self.split(cut)

    def _spectrum(self, profile: FormulaKernel, cut: int) -> Spectrum:
        # An eigenvalue that is 0 by coincidence has no correct digit, and needs none here.
        with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
            return spectrum(profile, dim=self.dim, max_degree=cut, method="quadrature")

    def _parity_totals(self, profile: Formula) -> tuple[float, float]:
        """Give the mean squares of g's even and odd parts.

        Either may be 0, which no method can confirm, so they come from two that never are.
        """
        mirrored = substituted(profile, {"t": -variable("t")})
        means = []
        for formula in (profile**2, (profile + 2 * mirrored) ** 2):
            found = self._spectrum(FormulaKernel(formula, self.name), 0)
            if not found.relative_errors[0] <= _ACCURACY:
                raise InputError(f"The norm of {self.name} cannot be computed exactly.")
            means.append(float(found.eigenvalues[0]))
        whole, tilted = means  # These are even + odd, and 9·even + odd.
        even = (tilted - whole) / 8
        return even, whole - even

    def _split_from(self, amplitudes: list[Array]) -> Split:
        """Combine the profiles' amplitudes by the addition theorem."""
        overlaps = list(islice(overlaps_by_degree(self.directions), len(amplitudes[0])))
        values = np.einsum("ik,kij,jk->k", amplitudes, overlaps, amplitudes)
        whole = sum(total for total in self._totals if total is not None)
        rests = [
            NOTHING
            if all(profile.support[parity] < len(values) for profile in self.profiles)
            else rest_beyond(values[parity::2], self._totals[parity], _ROUNDING * whole)
            for parity in PARITIES
        ]
        return Split(values, tuple(rests))


def _amplitudes(found: Spectrum) -> Array:
    """Give √N_k·β_k, whose square is the energy."""
    log_norms = _log_norms(found.max_degree, found.dim)
    sizes = np.exp(found.log_eigenvalues + log_norms)
    amplitudes = np.nan_to_num(np.sign(found.values.mantissa) * sizes)
    if not np.exp(found.log_errors + log_norms).max() <= _ACCURACY * np.linalg.norm(amplitudes):
        raise InputError(f"The energies of {found.kernel} cannot be computed exactly.")
    return np.asarray(amplitudes)


class _Rough(NamedTuple):
    """Amplitudes in float64. Those lost in its rounding are 0."""

    amplitudes: Array
    is_enough: bool
    """Whether even the highest degrees stand well clear of the rounding."""
    reach: int
    """The highest degree that is not known to be lost in it."""


def _rough_amplitudes(profile: FormulaKernel, dim: int, cut: int) -> _Rough:
    """Give the amplitudes a hundred times as fast. For a profile with a kink that is enough."""
    with precision(64):
        kinks = [float(place) for place in (*profile.kinks(), *profile.splits())]
    coarse, fine = (
        zonal_coefficients(profile, dim=dim, max_degree=cut, kinks=kinks, refinement=refinement)
        for refinement in (0.7, 1.0)
    )
    if len(fine) <= cut:
        return _Rough(np.zeros(cut + 1), False, cut)
    scales = np.exp(-_log_norms(cut, dim))
    amplitudes, noise = fine * scales, np.abs((fine - coarse) * scales).max()
    amplitudes = np.where(np.abs(amplitudes) > _ABOVE_NOISE * noise, amplitudes, 0)
    accuracy = _ROUGH_ACCURACY if cut < _HIGH_DEGREE else _HIGH_DEGREE_ACCURACY
    is_enough = bool(noise < accuracy * np.abs(amplitudes[cut // 2 :]).max())
    return _Rough(amplitudes, is_enough, int(max(np.flatnonzero(amplitudes), default=cut)))


def _log_norms(max_degree: int, dim: int) -> Array:
    return np.array([math.log(count) / 2 for count in multiplicities(max_degree, dim=dim)])


def teacher(vectors: Array, signs: Array) -> ProfileTarget:
    """Build Σ_i signs[i]·sigmoid(⟨vectors[i], x⟩)."""
    lengths = np.linalg.norm(vectors, axis=1)
    profiles = [
        sign * apply("sigmoid", length * variable("t"))
        for sign, length in zip(signs.tolist(), lengths.tolist(), strict=True)
    ]
    return ProfileTarget(Sigmoids(vectors, signs), vectors / lengths[:, None], profiles, "teacher")


class Sigmoids:
    """The teacher as a function of points."""

    def __init__(self, vectors: Array, signs: Array) -> None:
        self.vectors, self.signs = vectors, signs

    def __call__(self, points: Array) -> Array:
        return np.asarray((1 + np.tanh(points @ self.vectors.T / 2)) / 2 @ self.signs)
