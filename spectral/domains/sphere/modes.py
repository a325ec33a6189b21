"""The modes of a problem on the sphere, up to a cut on which the answer no longer depends.

At each cut the degrees beyond it are modelled in two ways, and the cut is accepted when both give
the same answer. The first pair of models brackets the truth: the tail stands still, or it moves
as fast as it possibly could. In low dimension that would need millions of degrees, so the second
pair carries the tail on as a power law, fitted at the cut and at half of it.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.dynamics.modes import Modes, joined, require_definite
from spectral.eigen.spectra import Spectrum, spectrum
from spectral.errors import AccuracyWarning, InputError
from spectral.kernels.base import Kernel
from spectral.numerics.spaces import SPHERE, Space
from spectral.numerics.sphere import multiplicity
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.targets.energies import Energies, ListedEnergies
from spectral.targets.tails import (
    NEGLIGIBLE,
    NOTHING,
    PARITIES,
    Split,
    carried_on,
    fit_power_law,
    rest_beyond,
)

CUTS = (24, 96, 384, 1536, 4096)
_FURTHEST_CUT = 16_384
"""One more, for kernels whose eigenvalues take a time that is only linear in the degree."""
_TOLERANCE = 1e-6
"""How far the two models may differ, relative to the squared error that is left."""
_LAST_TOLERANCE = 5e-5
_REGRESSION_TOLERANCE = 1e-3
"""Enough where nothing better can be had, as the formula for regression is itself an estimate."""
_LEAST_FITTED_CUT = 384
_FITTED_DEGREES_PER_DIM = 16
"""A power law sets in only at degrees well above the dimension."""
_CELL_RATIO = 1.002
"""A power-law tail is cut into cells, each of which ends this many times later than it starts."""
_ABRUPT_END = 1e-6
"""A sampled kernel is taken for a polynomial if its last degree holds this share of the trace."""
_TRACE_ROUNDING = 1e-15
_TIMES_COMPARED = 12
"""Two models are compared at the horizon, at a quarter of it, and so on."""
_STILL = 1e-9
"""A power-law tail is followed until eigenvalue·horizon is this small."""


class Use(NamedTuple):
    """How the kernel's trace in slow modes reaches an answer."""

    noise_share: float | None
    """τ²/(τ² + starting energy) under SGD. It is None in gradient descent, which has no noise."""
    is_regression: bool = False
    """That trace is the effective ridge of regression, so it counts however small it is."""


class _Lean(IntEnum):
    """Which way a model errs in everything that is not known exactly."""

    SLOW = -1
    NEITHER = 0
    FAST = 1

    def choose(self, slow: float, fast: float) -> float:
        """Give the value that makes learning slowest, the fastest one, or the one in between."""
        if self is _Lean.NEITHER:
            return (slow + fast) / 2
        return slow if self is _Lean.SLOW else fast


class Spectra:
    """A kernel's spectra in one dimension, each computed once."""

    space: Space = SPHERE

    def __init__(self, kernel: Kernel, dim: int) -> None:
        self.kernel, self.dim = kernel, dim
        self._found: dict[int, Spectrum] = {}

    def up_to(self, cut: int) -> Spectrum:
        """Give the spectrum. Its errors are carried by the caller, so they need no warning."""
        if cut not in self._found:
            with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
                self._found[cut] = self._computed(cut)
            require_definite(self.kernel, self._found[cut].indefinite)
        return self._found[cut]

    def _computed(self, cut: int) -> Spectrum:
        return spectrum(self.kernel, dim=self.dim, max_degree=cut, domain=self.space.name)

    def covering(self, degree: int) -> Spectrum:
        """Give a spectrum that holds this degree, and compute one only if none does yet."""
        return self.up_to(min((cut for cut in self._found if cut >= degree), default=degree))

    def ends_by(self, cut: int, parity: int) -> bool:
        """Say whether every eigenvalue of this parity beyond the cut is exactly 0."""
        return bool(self.kernel.support[parity] <= cut)

    def split(self, cut: int) -> Split:
        """Share the trace out by degree. The parities' totals are (h(1) ± h(-1))/2."""
        found, trace = self.up_to(cut), self.kernel.trace
        traces, opposite = np.nan_to_num(found.traces), float(self.kernel(-1.0))
        rounding = float(np.nansum(traces * found.relative_errors)) + _TRACE_ROUNDING * trace
        totals = (trace + opposite) / 2, (trace - opposite) / 2
        rests = [
            NOTHING
            if self.ends_by(cut, parity)
            else rest_beyond(traces[parity::2], totals[parity], rounding)
            for parity in PARITIES
        ]
        return Split(traces, tuple(rests))

    def ceiling(self, cut: int, parity: int, rest: float) -> float:
        """Bound the eigenvalues of one parity beyond the cut, which hold `rest` of the trace."""
        if rest == 0:
            return 0.0
        bound = math.exp(math.log(rest) - math.log(multiplicity(cut + 1, dim=self.dim)))
        if not self.kernel.hints.definite:
            return bound
        # With Taylor coefficients of one sign, each parity's eigenvalues only fall.
        found, last = self.up_to(cut), cut - (cut - parity) % 2
        return min(bound, float(np.nan_to_num(found.eigenvalues[last]) + found.errors[last]))


@dataclass(frozen=True)
class SphereModes:
    """A kernel's eigenspaces, with the energy that a target and a random start put in them."""

    spectra: Spectra
    target: Energies = ListedEnergies({})
    start: Spectra | None = None
    """The covariance of a random initial output."""

    def resolve(self, horizon: float, *, use: Use, least: int = 0) -> Modes:
        """Give every degree up to a cut of at least `least`, and then stand-ins for the tail.

        Args:
            horizon: The sum of step sizes up to which the modes must serve.
            use: What they are for, which decides how well the tail's trace must be known.
            least: A degree that must be among them.
        """
        lowest = max(least, self.first_cut())
        cheap = self.spectra.kernel.hints.branch_offset is not None
        higher = (*CUTS, _FURTHEST_CUT) if cheap else CUTS
        cuts = [lowest, *(cut for cut in higher if cut > lowest)]
        earlier = math.inf
        for cut in cuts:
            stop_if_cancelled()
            attempt = _Cut(self, cut)
            for modes, first, second in attempt.models(horizon):
                doubt = _difference(first, second, horizon, use)
                if doubt <= (_LAST_TOLERANCE if cut == cuts[-1] else _TOLERANCE):
                    return modes
            # A sampled kernel's eigenvalues have errors that no higher cut removes.
            if attempt.ends_in_rounding and doubt > earlier / 2:
                if doubt <= (_REGRESSION_TOLERANCE if use.is_regression else _LAST_TOLERANCE):
                    return modes
                raise InputError(
                    f"The answer depends on eigenvalues of {self.spectra.kernel} that are too "
                    "small to find from its float64 values. Give it as a formula in t, or use "
                    "fewer steps or samples."
                )
            earlier = doubt
        raise InputError(
            f"The answer depends on eigenvalues of {self.spectra.kernel}, or energies of the "
            f"target, that could not be resolved by degree {cut:,}. Use fewer steps or samples."
        )

    def never_learned(self) -> float:
        """Give the energy in degrees whose eigenvalue is exactly 0, and in no degree at all."""
        cut = self.first_cut()
        zero = self.spectra.up_to(cut).log_eigenvalues == -math.inf
        energy = self.target.residual_energy
        for part in self.target.unplaced:
            # Unplaced energy is stuck for certain, or at its slowest pace possibly.
            reach = cut if part.pace == 0 else part.first_degree - 1
            if self.spectra.ends_by(reach, part.first_degree % 2):
                energy += part.energy
        for split in _Cut(self, cut).energies:
            energy += float(split.values @ zero[: len(split.values)])
            for parity in PARITIES:
                if self.spectra.ends_by(cut, parity):
                    energy += split.rests[parity].middle
        return max(energy, 0.0)

    def first_cut(self) -> int:
        """Give a cut above every degree at which the target's list or a polynomial kernel ends."""
        ends = [int(top) for top in self.spectra.kernel.support if 0 <= top <= CUTS[-1]]
        return max(CUTS[0], self.target.least_cut, *ends)

    @property
    def listed_energy(self) -> float:
        """The target's energy in the degrees that it lists, which gives its scale."""
        return float(sum(self.target.energies.values()))


class _Cut:
    """The degrees up to one cut, and the models of those beyond it."""

    def __init__(self, source: SphereModes, cut: int) -> None:
        self.spectra, self.target, self.cut = source.spectra, source.target, cut
        self.traces = self.spectra.split(cut)
        self.energies = [source.target.split_for_prediction(cut)]
        if source.start is not None:
            self.energies.append(source.start.split(cut))
        found = self.spectra.up_to(cut)
        energies = sum((split.values for split in self.energies), np.zeros(cut + 1))
        self.errors = found.errors
        unknown = np.isnan(found.eigenvalues)
        is_sampled = self.spectra.kernel.hints.sampled
        self.ends_in_rounding = is_sampled and bool(unknown[cut // 2 :].all())
        doubtful = float(np.abs(energies[unknown]).sum())
        for parity in PARITIES:
            if unknown[parity::2][-1]:
                doubtful += sum(split.rests[parity].middle for split in self.energies)
        traces = self.traces.values
        faintest = traces[traces > 0].min(initial=math.inf)
        fades_out = self.ends_in_rounding and bool(faintest < _ABRUPT_END * traces.sum())
        eigenvalues = np.nan_to_num(found.eigenvalues)
        self.degrees = Modes(
            eigenvalues, traces, energies, found.multiplicities, doubtful, fades_out
        )

    def models(self, horizon: float) -> Iterator[tuple[Modes, Modes, Modes]]:
        """Yield the modes to use, with two versions whose difference measures their error."""
        yield self._bounded(_Lean.NEITHER), self._bounded(_Lean.SLOW), self._bounded(_Lean.FAST)
        least_fitted = max(_LEAST_FITTED_CUT, _FITTED_DEGREES_PER_DIM * self.spectra.dim)
        has_no_end = self.spectra.space == SPHERE
        if self.cut >= least_fitted and has_no_end and not self.ends_in_rounding:
            near, far = (self._extrapolated(horizon, from_half=half) for half in (False, True))
            if near and far:
                yield near, near, far

    def _bounded(self, lean: _Lean) -> Modes:
        """Model each parity's tail as one mode, between standing still and its top speed."""
        eigenvalues, traces, energies = [], [], []
        for parity in PARITIES:
            trace = self.traces.rests[parity]
            ceiling = self.spectra.ceiling(self.cut, parity, trace.high)
            eigenvalues.append(lean.choose(slow=0.0, fast=ceiling))
            traces.append(lean.choose(slow=trace.high, fast=trace.low))
            rests = [split.rests[parity] for split in self.energies]
            energies.append(sum(lean.choose(slow=rest.high, fast=rest.low) for rest in rests))
        shifted = self.degrees.eigenvalues
        if lean is not _Lean.NEITHER:
            shifted = np.clip(shifted + lean * self.errors, 0, self.spectra.kernel.trace)
        return joined(
            replace(self.degrees, eigenvalues=shifted),
            Modes(np.array(eigenvalues), np.array(traces), np.array(energies, dtype=float)),
            self._unplaced(),
        )

    def _extrapolated(self, horizon: float, *, from_half: bool) -> Modes | None:
        """Model the tail by power laws, fitted up to the cut or only up to half of it."""
        even, odd = (self._power_tail(parity, horizon, from_half) for parity in PARITIES)
        return joined(self.degrees, even, odd, self._unplaced()) if even and odd else None

    def _power_tail(self, parity: int, horizon: float, from_half: bool) -> Modes | None:
        """Cover one parity's degrees beyond the cut with narrow cells, as far as any can move."""
        positions = np.arange(parity, self.cut + 1, 2) + self.spectra.dim / 2 - 1
        top, first = positions[-1] / (2 if from_half else 1), positions[-1] + 1
        speed = fit_power_law(positions, self.degrees.eigenvalues[parity::2], top)
        if speed is None:
            return None
        fall = max(float(speed.at(first)) * horizon / _STILL, 2.0)
        cells = math.ceil(math.log(fall) / speed.exponent / math.log(_CELL_RATIO))
        edges = first * _CELL_RATIO ** np.arange(cells + 1)
        amounts = []
        for split in (self.traces, *self.energies):
            values, rest = split.values[parity::2], split.rests[parity]
            if (own := carried_on(positions, values, rest, edges, from_half=from_half)) is None:
                return None
            amounts.append(own)
        traces, *energies = amounts
        return Modes(speed.at(edges * math.sqrt(_CELL_RATIO)), traces, np.sum(energies, axis=0))

    def _unplaced(self) -> Modes:
        """Give the target's energy that lies in no known degree, whatever the cut."""
        eigenvalues, energies = [0.0], [self.target.residual_energy]
        for part in self.target.unplaced:
            later = self.degrees.eigenvalues[part.first_degree :: 2]
            eigenvalues.append(part.pace * float(later.max()))
            energies.append(part.energy)
        return Modes(np.array(eigenvalues), np.zeros(len(energies)), np.array(energies))


def _difference(first: Modes, second: Modes, horizon: float, use: Use) -> float:
    """Compare what two models leave unlearned, and the trace that they leave unmoved.

    The second sets how much sampling noise gathers in slow modes.
    """
    if not all(np.isfinite(modes.energies).all() for modes in (first, second)):
        return math.inf
    times = horizon * 4.0 ** -np.arange(_TIMES_COMPARED)

    def unlearned(modes: Modes) -> Array:
        return np.asarray(np.exp(-2 * np.outer(times, modes.eigenvalues)) @ modes.energies)

    def unmoved(modes: Modes) -> Array:
        return np.asarray(1 / (1 + np.outer(times, modes.eigenvalues)) @ modes.traces)

    energy, trace, left = first.energies.sum(), first.traces.sum(), unlearned(first)
    gaps = [_gap(left, unlearned(second), NEGLIGIBLE * energy)]
    if use.is_regression:
        gaps.append(_gap(unmoved(first), unmoved(second), 0.0))
    elif use.noise_share is not None:
        # Label noise, and any error that is left, hide a small change in the noise gathered.
        hidden = use.noise_share + (np.maximum(left, 0) / energy if energy > 0 else 0.0)
        gaps.append(_gap(unmoved(first), unmoved(second), hidden * trace))
    return max(gaps)


def _gap(first: Array, second: Array, background: Array | float) -> float:
    scale = np.maximum(np.abs(first) + background, np.finfo(float).tiny)
    return float(np.max(np.abs(first - second) / scale))
