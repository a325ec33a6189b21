"""A user's own target function, whose energies are estimates."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.numerics.digits import brief_error, known_digits
from spectral.targets.base import Target, require_energy
from spectral.targets.energies import Energies, ListedEnergies, Unplaced
from spectral.targets.great_circles import (
    HIGHEST_DEGREE,
    CircleEstimates,
    Samples,
    estimate_energies,
)
from spectral.targets.tails import PARITIES, Split

_CLEAR = 4
"""An energy stands out when it is this many standard errors above 0."""
_FAINTEST = 1e-24
"""A share of the energy below this could be the rounding inside the function itself."""
_LARGEST_TOTAL_ERROR = 0.1
_NOTABLE = 1e-9
_REDRAWS = 16
"""The circles are split into this many batches, whose scatter gives a prediction's error."""
_USUAL_PACE = 0.25
"""Energy in unknown degrees is taken to be learned at this share of the fastest possible pace."""


class FunctionTarget(Target):
    """Any function of points. Only degrees whose energy stands out from its error are listed.

    Predictions use every degree that could be estimated, listed or not. The energy above them is
    known only in total, so they try it at both extremes.
    """

    is_polynomial = False

    def __init__(
        self,
        function: Callable[[Array], ArrayLike],
        dim: int,
        name: str,
        seed: int,
        axes: Sequence[int] | None = None,
        circles: int | None = None,
    ) -> None:
        """`function` is given all coordinates of the points, or only those in `axes`.

        `circles` limits the work on a function that is slow to evaluate.
        """
        self.function, self.dim, self.name, self.axes = function, dim, name, axes
        rng = np.random.default_rng(seed)
        found = self._estimates(rng, circles)
        total = Samples(found.onwards.values[:, :2].sum(axis=1), found.onwards.bias[:2].sum())
        require_energy(float(total.mean))
        self._ends = [_first_unresolved(found, parity) for parity in PARITIES]
        self._degrees = sorted(k for end in self._ends for k in range(end % 2, end, 2))
        estimates = _columns(found, self._degrees, self._ends)
        self._mean, self._deviations = estimates.mean, _deviations(estimates, rng)
        self._central = self._with(self._mean, _USUAL_PACE)
        self.unplaced = self._central.unplaced

        means, stderrs = found.energies.mean.tolist(), found.energies.stderr.tolist()
        faintest = _FAINTEST * float(total.mean)
        listed = [k for k in self._degrees if means[k] > max(_CLEAR * stderrs[k], faintest)]
        too_noisy = total.stderr > _LARGEST_TOTAL_ERROR * total.mean
        if too_noisy or (total.rests_on_few and not listed):
            raise InputError(
                f"The energy of {name} cannot be estimated: a few points hold most of it, "
                "as they do near a pole or a very sharp peak."
            )
        self.energies = {degree: means[degree] for degree in listed}
        self.stderrs = {degree: stderrs[degree] for degree in listed}
        rest = _columns(found, [k for k in self._degrees if k not in listed], self._ends)
        rest = Samples(rest.values.sum(axis=1), rest.bias.sum())
        self.unlisted_energy, self._unlisted_stderr = float(rest.mean), float(rest.stderr)

    def _estimates(self, rng: np.random.Generator, circles: int | None) -> CircleEstimates:
        axes = list(self.axes or range(self.dim))
        return estimate_energies(self._checked, self.dim, axes, rng, circles)

    def __call__(self, points: Array) -> Array:
        return self._checked(points if self.axes is None else points[:, self.axes])

    @property
    def least_cut(self) -> int:
        return self._central.least_cut

    def split(self, cut: int) -> Split:
        return self._central.split(cut)

    def redrawn(self) -> Sequence[Energies]:
        return [self._with(self._mean + change, _USUAL_PACE) for change in self._deviations]

    def extremes(self) -> Sequence[Energies]:
        return [self._with(self._mean, pace) for pace in (0.0, 1.0)]

    def _with(self, amounts: Array, pace: float) -> Energies:
        """Read the energies of the resolved degrees, and then of the even and odd ones above."""
        *resolved, even, odd = amounts.tolist()
        unplaced = [
            Unplaced(end, max(energy, 0.0), pace)
            for end, energy in zip(self._ends, (even, odd), strict=True)
        ]
        listed = ListedEnergies(dict(zip(self._degrees, resolved, strict=True)), unplaced)
        listed.residual_energy = self.residual_energy
        return listed

    def _checked(self, points: Array) -> Array:
        return checked_values(self.function, self.name, points)

    def _rows(self, max_degree: int | None) -> list[dict[str, object]]:
        return [
            {
                "degree": degree,
                "energy": known_digits(float(self.energies[degree]), stderr),
                "share": known_digits(self.energies[degree] / self.energy, stderr / self.energy),
                "stderr": brief_error(stderr),
            }
            for degree, stderr in self.stderrs.items()
            if max_degree is None or degree <= max_degree
        ]

    def _remarks(self, max_degree: int | None) -> list[str]:
        remarks = ["The energies are estimates, and only those that stand out are listed."]
        if self.unlisted_energy > _NOTABLE * self.energy:
            remarks.append(
                f"A further energy of {self.unlisted_energy:.2g} ± {self._unlisted_stderr:.1g} "
                "lies in degrees that could not be told apart."
            )
        return remarks


def checked_values(function: Callable[[Array], ArrayLike], name: str, points: Array) -> Array:
    """Call a user's function, and refuse anything but one finite value for each point."""
    with np.errstate(all="ignore"):
        try:
            values = np.asarray(function(points), dtype=float)
        except (TypeError, IndexError) as error:
            raise InputError(
                f"The target failed on an array of shape (n, {points.shape[1]}): {error}"
            ) from error
    if values.shape != (len(points),):
        raise InputError(
            f"The target must map points of shape (n, {points.shape[1]}) to n values, "
            f"but {points.shape} gave {values.shape}."
        )
    if not np.isfinite(values).all():
        raise InputError(f"The target {name} is not finite everywhere on its domain.")
    return values


def _first_unresolved(found: CircleEstimates, parity: int) -> int:
    """Follow one parity upwards while a degree's error is small beside the energy still left."""
    left, noise = found.onwards.mean, found.energies.stderr
    doubtful = found.energies.rests_on_few
    for degree in range(parity, HIGHEST_DEGREE - 1, 2):
        if left[degree] <= _CLEAR * noise[degree] or doubtful[degree]:
            return degree
    return degree + 2


def _columns(found: CircleEstimates, degrees: list[int], ends: list[int]) -> Samples:
    """Gather these degrees' energies, and then all the energy from each end onwards."""
    values = np.hstack([found.energies.values[:, degrees], found.onwards.values[:, ends]])
    # An estimate that rests on a few circles may be off by as much as itself.
    onwards = found.onwards
    onwards_bias = onwards.bias + np.where(onwards.rests_on_few, np.abs(onwards.mean), 0)
    return Samples(values, np.append(found.energies.bias[degrees], onwards_bias[ends]))


def _deviations(samples: Samples, rng: np.random.Generator) -> Array:
    """Give rows that scatter as the mean does, from the means of batches of circles."""
    batches = np.array([batch.mean(axis=0) for batch in np.array_split(samples.values, _REDRAWS)])
    scatter = (batches - samples.mean) / math.sqrt(_REDRAWS - 1)
    return np.asarray(scatter + samples.bias * rng.choice([-1, 1], size=(_REDRAWS, 1)))
