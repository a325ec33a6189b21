"""From the stand-ins' errors to the real width's, with a band.

All errors here are mean squares over their start. R is a matched stand-in's, L a lazy one's, and
L∞ is the exact curve. N is the stand-ins' total width, and M the real one.

1. The blocks' own error falls as 1/(block width). The main and split stand-ins take it out.
2. The excess x = L(N) - L∞ is due to the kernel's randomness. It is measured twice: against the
   exact curve, and against the small stand-in, where the luck of the shared samples cancels.
3. What L(N) then shows beyond L∞ + x is luck, and R shares it. It is taken out of R.
4. The excess shrinks by (N/M)^q on the way to M, and R follows L with the slope that the small
   stand-in shows.

The sampling error is a jackknife's over the runs. The allowance for extrapolation is how far the
answer moves when each assumption is pushed to the edge of what is plausible.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from validation.forecasting.design import Arm, Design
from validation.reporting.statistics import Measured, normalised_error

_BLOCK_BIAS, _BLOCK_BIAS_PER_GAP = 0.03, 0.12
"""The usual size of log(main/split), and its growth with the logarithm of each cause's effect."""
_GREATEST_GAP = 100
"""The exact curve may fall to 0, where its logarithm says nothing more."""
_RISE_DOUBT = 0.25
"""The relative standard deviation of an excess that is inferred from its rise."""
_SLOWEST_POWER = 0.6
"""The excess falls as 1/N in the end, but as slowly as this while some β·N is small."""
_SURPRISE = 3
"""A difference of more standard errors than this overrules what is usual."""
_UNEXPLAINED = 5
"""Over the block width, this is allowed for effects that no assumption describes: 2% at 256."""
_WELL_UNDER_WAY = 0.2
"""That allowance grows from 0 until the error's logarithm has changed by this much."""
_TINY = 1e-30


class Estimate(NamedTuple):
    """Root mean square errors at the real width, and 95% reaches of the value's logarithm."""

    value: Array
    lazy: Array
    """The error if the kernel did not move."""
    sampling: Array
    allowance: Array

    @property
    def margin(self) -> Array:
        """The reach of the whole band."""
        return np.asarray(np.hypot(self.sampling, self.allowance))

    def only(self, chosen: Array) -> Estimate:
        """Keep the steps that a mask chooses."""
        return Estimate(*(curve[chosen] for curve in self))


class _Assumptions(NamedTuple):
    block_bias: float = 0
    """What is left of the blocks' error, in units of the doubt about it."""
    rise: float = 3
    """The small stand-in's further excess, over the excess at N. Under 1/N it is 3."""
    power: float = 0
    """What is added to the exponent q."""
    slope: float = 0
    """The relative error in the slope of R against L."""
    exact: float = 0
    """The exact curve's own error, in standard errors."""


_EDGES = (
    [_Assumptions(block_bias=-2), _Assumptions(block_bias=2)],
    [_Assumptions(rise=1.8), _Assumptions(rise=4.5)],
    [_Assumptions(power=-0.12), _Assumptions(power=0.12)],
    [_Assumptions(slope=-0.2), _Assumptions(slope=0.2)],
    [_Assumptions(exact=-2), _Assumptions(exact=2)],
)


class _Curves(NamedTuple):
    """Means over all runs in row 0, and without each run in turn in the other rows."""

    main: Array
    split: Array
    small: Array


def extrapolate(
    design: Design, squared: Mapping[Arm, Array], exact: Array, exact_stderr: Array
) -> Estimate:
    """Estimate the error at the design's real width.

    Args:
        design: The stand-ins.
        squared: Each arm's squared errors, with shape (runs, steps). Row i of all arms must come
            from the same samples.
        exact: The exact curve at those steps, which begin with 0.
        exact_stderr: Its standard error.

    Returns:
        The estimate. It is NaN if a stand-in that it needs diverged.
    """
    runs = len(squared[design.matched(design.main)])
    if design.is_real:
        real = normalised_error(squared[design.matched(design.main)])
        lazy = normalised_error(squared[design.lazy(design.main)])
        return Estimate(real.value, lazy.value, real.margin() / real.value, np.zeros_like(exact))
    shapes = (design.main, design.split, design.small)
    fit = _Fit(
        design,
        _Curves(*(_jackknife_means(squared[design.matched(shape)]) for shape in shapes)),
        _Curves(*(_jackknife_means(squared[design.lazy(shape)]) for shape in shapes)),
        exact,
        exact_stderr,
    )
    values, lazy_values = fit.at_width(_Assumptions())
    logs = np.log(values)
    shifts = [
        np.max([np.abs(np.log(fit.at_width(edge)[0][0]) - logs[0]) for edge in pair], axis=0)
        for pair in _EDGES
    ]
    learned = np.minimum(np.abs(logs[0]) / _WELL_UNDER_WAY, 1)
    shifts.append(_UNEXPLAINED * learned / design.main.width)
    sampling = Measured(logs[0], np.sqrt(_variance(logs)), runs).margin()
    return Estimate(values[0], lazy_values[0], sampling, np.linalg.norm(shifts, axis=0))


def _jackknife_means(squared: Array) -> Array:
    """Lay out the means as `_Curves` holds them, each over its own start."""
    total = squared.sum(axis=0)
    sums = np.vstack([total, total - squared])
    return np.asarray(np.maximum(sums / sums[:, :1], _TINY))


def _covariance(first: Array, second: Array) -> Array:
    """Give the jackknife's covariance of two estimates that are laid out as in `_Curves`."""
    left, right = (rows[1:] - rows[1:].mean(axis=0) for rows in (first, second))
    return np.asarray((len(left) - 1) * np.mean(left * right, axis=0))


def _variance(rows: Array) -> Array:
    return _covariance(rows, rows)


def _share(own: Array, other: Array) -> Array:
    """Give own/(own + other) for two sizes, and 0 where both vanish."""
    return np.asarray(own / (own + other + _TINY**2))


@dataclass
class _Fit:
    """The four steps. Weights come from all runs, and stay as they are under other assumptions."""

    design: Design
    matched: _Curves
    lazy: _Curves
    exact: Array
    exact_stderr: Array

    def at_width(self, assumed: _Assumptions) -> tuple[Array, Array]:
        """Give the matched and the lazy root mean square error at the real width."""
        exact = np.maximum(self.exact + assumed.exact * self.exact_stderr, 0) ** 2
        bias = assumed.block_bias * self._block_doubt
        matched = self._without_blocks(self.matched) * np.exp(bias)
        # What the blocks get wrong about the movement does not touch a lazy stand-in.
        lazy_bias = bias * (1 - _share(self._movement_bias, self._lazy_bias))
        lazy = self._without_blocks(self.lazy) * np.exp(lazy_bias)

        trust = self._trust_in_rise
        excess = trust * self._rise / assumed.rise + (1 - trust) * (lazy - exact)
        excess = np.maximum(excess, np.minimum(lazy, exact) / 2 - exact)
        matched = matched * ((exact + excess) / lazy) ** self._shared_luck

        left = (self.design.main.total / self.design.width) ** (self._power(excess) + assumed.power)
        # A slope of 1 means that the movement does nothing, and then it is not in doubt.
        slope = self._slope + assumed.slope * np.minimum(abs(self._slope), abs(self._slope - 1))
        drop = slope * excess * (1 - left)
        # Even if all of the error were due to randomness, this much of it would be left.
        at_width = np.maximum(matched - drop, left * matched)
        return np.sqrt(at_width), np.sqrt(exact + left * excess)

    def _without_blocks(self, curves: _Curves) -> Array:
        """Average the two stand-ins, and extrapolate as far as their difference is believed."""
        middle = np.sqrt(curves.main * curves.split)
        return np.asarray(middle * (curves.main / curves.split) ** (self._lever * self._belief))

    @cached_property
    def _lever(self) -> float:
        """How far the real width lies from the blocks' midpoint in 1/width, over their spacing."""
        main, split = 1 / self.design.main.width, 1 / self.design.split.width
        if main == split:
            return 0
        return ((main + split) / 2 - 1 / self.design.width) / (split - main)

    @cached_property
    def _movement_bias(self) -> Array:
        gap = np.abs(np.log(self.matched.main[0] / self.lazy.main[0]))
        return np.asarray(_BLOCK_BIAS_PER_GAP * gap)

    @cached_property
    def _lazy_bias(self) -> Array:
        lazy = self.lazy.main[0]
        gap = np.abs(np.log(lazy / np.maximum(self.exact**2, lazy / _GREATEST_GAP)))
        learned = np.minimum(np.abs(np.log(lazy)), 1)
        return np.asarray(_BLOCK_BIAS * learned + _BLOCK_BIAS_PER_GAP * gap)

    @property
    def _usual_block_bias(self) -> Array:
        return np.asarray(self._movement_bias + self._lazy_bias)

    @cached_property
    def _block_difference(self) -> Array:
        return np.asarray(np.log(self.matched.main / self.matched.split))

    @cached_property
    def _belief(self) -> Array:
        """The share of the difference between the block widths that is taken to be real."""
        noise = _variance(self._block_difference)
        # A difference far beyond both the usual one and the noise must be believed.
        surprise = self._block_difference[0] ** 2 - _SURPRISE**2 * noise
        return _share(np.maximum(self._usual_block_bias**2, surprise), noise)

    @cached_property
    def _block_doubt(self) -> Array:
        """The standard deviation of what the blocks still get wrong, in the logarithm."""
        unbelieved = self._lever * self._usual_block_bias * (1 - self._belief)
        curvature = self._lever * self._belief * self._block_difference[0] / 8
        return np.asarray(np.hypot(unbelieved, curvature))

    @cached_property
    def _rise(self) -> Array:
        return np.asarray(self.lazy.small - self.lazy.split)

    @cached_property
    def _trust_in_rise(self) -> Array:
        """Weigh the two measures of the excess by their inverse variances."""
        lazy, inferred = self._without_blocks(self.lazy), self._rise / _Assumptions().rise
        direct = _variance(lazy) + (2 * self.exact * self.exact_stderr) ** 2
        # Where the two clash beyond their noise, the exact curve is the better guide.
        apart = lazy - self.exact**2 - inferred
        clash = apart[0] ** 2 - _SURPRISE**2 * _variance(apart)
        doubt = np.maximum((_RISE_DOUBT * inferred[0]) ** 2, clash)
        return _share(direct, _variance(inferred) + doubt)

    @cached_property
    def _shared_luck(self) -> Array:
        """Regress log R on log L over the runs."""
        matched, lazy = (np.log(self._without_blocks(own)) for own in (self.matched, self.lazy))
        return np.asarray(np.clip(_covariance(matched, lazy) / (_variance(lazy) + _TINY), 0, 1.5))

    @cached_property
    def _slope(self) -> Array:
        """Give dR/dL. Where L hardly changes with the total width, R is taken to scale with it."""
        rise, scaling = self._rise, self.matched.split / self.lazy.split
        prior = 4 * _variance(rise) + _TINY**2
        measured = (self.matched.small - self.matched.split) * rise
        return np.asarray((measured + prior * scaling) / (rise**2 + prior))

    def _power(self, excess: Array) -> Array:
        """Give q: halfway between the exponent so far and the 1 that it tends to."""
        ratio = 1 + np.maximum(self._rise, 0) / np.maximum(excess, _TINY)
        so_far = np.log(ratio) / np.log(self.design.split.total / self.design.small.total)
        return np.asarray((np.clip(so_far, _SLOWEST_POWER, 1) + 1) / 2)
