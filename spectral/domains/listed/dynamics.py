"""Training on a list of eigenvalues, between the extremes that its unlisted part allows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.domains.listed.spectrum import ListedSpectrum
from spectral.domains.listed.stand_ins import ListedTarget
from spectral.dynamics.base import Dynamics
from spectral.dynamics.eigenspaces import EigenspaceDynamics
from spectral.dynamics.modes import Modes, joined
from spectral.dynamics.optimiser import Optimiser, sgd
from spectral.dynamics.uncertainty import uncertain
from spectral.errors import InputError
from spectral.numerics.sphere import multiplicities
from spectral.targets.base import LISTED_DEGREE
from spectral.targets.energies import Energies

_USUAL_PACE = 0.25
_ROUNDING = 1e-12


@dataclass(frozen=True)
class ListedModes:
    """One version of a list: one measurement of it, and one pace for what it leaves out."""

    listed: ListedSpectrum
    target: Energies
    start: ListedSpectrum | None
    redraw: int | None = None
    noise_pace: float = _USUAL_PACE
    """The unlisted trace has this share of the largest eigenvalue that it could have."""
    learning_pace: float = _USUAL_PACE
    """The same for the unlisted energy. The two raise and lower the error, so they vary apart."""

    def resolve(self, least: int = 0) -> Modes:
        """Give the listed eigenspaces, the target's further degrees, and then stand-ins."""
        eigenvalues, traces, rest = _version(self.listed, self.redraw)
        started = len(self.start.eigenvalues) if self.start else 0
        cut = max(len(eigenvalues) - 1, started - 1, least)
        if not isinstance(self.target, ListedTarget):
            cut = max(cut, self.target.least_cut, LISTED_DEGREE)
        split = self.target.split_for_prediction(cut)
        energies = np.append(split.values, sum(part.middle for part in split.rests))
        ceilings = self._ceilings(eigenvalues, rest, cut)
        speeds = np.append(eigenvalues, self.learning_pace * ceilings)
        # Each stand-in is an eigenvalue, a trace and an energy.
        others = [(self.noise_pace * ceilings[0], rest, 0.0), (0, 0, self.target.residual_energy)]
        for part in self.target.unplaced:
            others.append((part.pace * speeds[part.first_degree :: 2].max(), 0.0, part.energy))
        if self.start is not None:
            _, variances, unlisted = _version(self.start, self.redraw, shuffled=True)
            energies[: len(variances)] += variances
            fastest = np.append(eigenvalues, ceilings)[len(variances) :].max()
            others.append((self.learning_pace * fastest, 0.0, unlisted))
        traces = np.append(traces, np.zeros(len(ceilings)))
        known = Modes(speeds, traces, energies, self.listed.multiplicities)
        return joined(known, Modes(*np.array(others).T))

    def _ceilings(self, eigenvalues: Array, rest: float, cut: int) -> Array:
        """Bound the eigenvalue of each unlisted degree up to the cut, and then of all others."""
        if self.listed.dim is None:
            return np.full(
                cut + 2 - len(eigenvalues), eigenvalues[eigenvalues > 0].min(initial=rest)
            )
        counts = multiplicities(cut + 1, dim=self.listed.dim)[len(eigenvalues) :]
        return np.array([rest * math.exp(-math.log(count)) for count in counts])


def _version(
    listed: ListedSpectrum, redraw: int | None, *, shuffled: bool = False
) -> tuple[Array, Array, float]:
    """Give one redraw of a list. Shuffling keeps its errors independent of another list's."""
    rows = listed.deviations
    if redraw is None or not len(rows):
        return listed.version(np.zeros(rows.shape[1]))
    if shuffled:
        rows = np.random.default_rng(0).permutation(rows)
    return listed.version(rows[redraw % len(rows)])


class ListedDynamics(EigenspaceDynamics):
    """The exact curve of one version of a list."""

    unremarkable_error = 0.0

    def __init__(self, source: ListedModes, optimiser: Optimiser, noise: float) -> None:
        super().__init__(optimiser, noise)
        self.source = source

    @cached_property
    def modes(self) -> Modes:
        return self.source.resolve()

    @property
    def _trace(self) -> float:
        return self.source.listed.trace

    def resampled(self, batch_size: int, noise: float) -> Dynamics:
        return ListedDynamics(self.source, sgd(batch_size, self.optimiser.momentum), noise)

    def regression_modes(self, horizon: float) -> Modes:
        # Within one version the stand-ins are true eigenspaces too, which samples can use up.
        stand_ins = len(self.modes.eigenvalues) - len(self.modes.counts)
        return replace(self.modes, counts=[*self.modes.counts, *[0] * stand_ins])

    def _modes_with(self, degrees: Sequence[int], horizon: float) -> Modes:
        limits.require_integer("The number of degrees", len(degrees), 1, limits.DEGREE)
        for degree in degrees:
            if math.isnan(self.eigenvalue(degree)) and degree not in self.source.target.energies:
                raise InputError(f"The list of eigenvalues ends before degree {degree}.")
        return self.source.resolve(least=max(degrees))

    def eigenvalue(self, degree: int) -> float:
        listed = self.source.listed
        if degree < len(listed.eigenvalues):
            return float(self.modes.eigenvalues[degree])
        return 0.0 if listed.complete else math.nan

    def is_stuck(self, degree: int) -> bool:
        errors = self.source.listed.errors
        return self.eigenvalue(degree) == 0 and not (degree < len(errors) and errors[degree])

    def stable_lr_error(self) -> float:
        return self._stable_lr_error

    @cached_property
    def _stable_lr_error(self) -> float:
        error = float(uncertain(self, lambda own: own.stable_lr()).stderr)
        return error if error > _ROUNDING * self.stable_lr() else 0.0

    def redrawn(self) -> Sequence[Dynamics]:
        return self._redrawn

    def extremes(self) -> Sequence[Dynamics]:
        return self._extremes

    @cached_property
    def _redrawn(self) -> list[Dynamics]:
        source = self.source
        targets = source.target.redrawn()
        measured = [len(each.deviations) for each in (source.listed, source.start) if each]
        count = max(len(targets), *measured)
        targets = targets or [source.target]
        return [
            self._with(replace(source, redraw=index, target=targets[index % len(targets)]))
            for index in range(count)
        ]

    @cached_property
    def _extremes(self) -> list[Dynamics]:
        source = self.source
        slowest, fastest = source.target.extremes() or (source.target, source.target)
        complete = all(each.complete for each in (source.listed, source.start) if each)
        if complete and slowest is fastest:
            return []
        return [
            self._with(replace(source, noise_pace=noise, learning_pace=pace, target=target))
            for noise, (pace, target) in product((0.0, 1.0), ((0.0, slowest), (1.0, fastest)))
        ]

    def _with(self, source: ListedModes) -> Dynamics:
        return ListedDynamics(source, self.optimiser, self.noise)
