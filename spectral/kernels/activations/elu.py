"""elu and selu. Their averages are closed forms in the normal law's Φ and Owen's T."""

import math
from fractions import Fraction
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
from flint import acb, arb, ctx

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.formulas.formula import apply, variable
from spectral.formulas.support import Support
from spectral.kernels.activations.angle_table import AngleTable, Squares
from spectral.kernels.activations.base import Dual
from spectral.kernels.activations.piecewise import Piecewise
from spectral.numerics.arithmetic import BALLS, Arithmetic, Floats, Series, Symbols, precision
from spectral.numerics.cosine import Cosine
from spectral.runtime.heartbeat import beat

_GUARD_BITS, _TABLE_BITS = 16, 96


class Elu(Piecewise):
    """scale·x above 0, and scale·alpha·(exp(x) - 1) below.

    The closed form cancels, so in float64 it is interpolated from values in balls.
    """

    sampled = False

    def __init__(self, alpha: Fraction, scale: Fraction) -> None:
        x = variable("x")
        below = apply("elu", apply("min", x, 0))
        super().__init__((apply("relu", x) + below * alpha) * scale, "elu")
        self.alpha, self.scale, self.support = alpha, scale, Support()
        # The slope jumps at 0 unless alpha is 1.
        self.decay_excess = 2 if alpha == 1 else 0

    def table(self, variance: float) -> AngleTable:
        return _table(self, variance)

    def averages(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        if isinstance(ops, Floats):
            return super().averages(cosine, variance, ops)
        if isinstance(ops, Symbols | Series):
            raise InputError("The kernels of elu and selu have no formula or Taylor series here.")
        cross, slope = np.frompyfunc(lambda gap: self.at(gap, variance), 1, 2)(cosine.below_one)
        peak, _ = self.at(arb(0), variance)
        return Dual(cross, slope, ops.at_least_zero(peak - cross))

    def at(self, gap: arb, variance: arb) -> tuple[arb, arb]:
        """Give E σσ and E σ'σ' at the cosine 1 - gap, from the averages of the parts of σ.

        These are r(x) = max(x, 0), the step n(x) below 0, and e(x) = exp(x)·n(x).
        """
        beat()
        # Terms of size 1 cancel if the variance is small, and exponents if it is large.
        with precision(ctx.prec + _GUARD_BITS + abs(math.frexp(variance)[1])):
            gap, variance, turn = gap.mid().min(arb(2)).mid(), variance.mid(), 2 * arb.pi()
            deviation, cosine, sine = variance.sqrt(), 1 - gap, BALLS.sine(gap)
            across, mean_of_e = deviation * sine, _mean_of_e(deviation)
            nn = (turn / 2 - BALLS.angle(gap)) / turn
            rr = variance * (sine / turn + cosine * nn)
            rn = deviation * gap / (2 * turn.sqrt())
            ee = 2 * _wedge(deviation * (2 - gap), across) if gap < 2 else arb(0)
            e_above = mean_of_e / 2 - _wedge(deviation * abs(cosine), across) * cosine.mid().sgn()
            en = mean_of_e - e_above
            # This one is Stein's lemma.
            re = (_mean_of_e(across) - cosine / 2) * deviation / turn.sqrt()
            re += variance * cosine * e_above
            alpha, squared = BALLS.number(self.alpha), BALLS.number(self.scale**2)
            cross = rr + alpha * (2 * (re - rn) + alpha * (ee - 2 * en + nn))
            slope = nn + alpha * (2 * e_above + alpha * ee)
            return (cross * squared).mid(), (slope * squared).mid()


@lru_cache(maxsize=4096)
def _table(elu: Elu, variance: float) -> AngleTable:
    """Tabulate the closed form. The averages of σ's two parts are those at ρ and -ρ, combined."""

    def by_part(gap: arb) -> Array:
        right, left = (np.array(elu.at(own, arb(variance))) for own in (gap, 2 - gap))
        (even, slope_of_odd), (odd, slope_of_even) = (right + left) / 2, (right - left) / 2
        return np.array([even, odd, slope_of_even, slope_of_odd])

    def averages(angle: float) -> Array:
        gap = (1 - arb(angle).cos()).mid()
        found = by_part(gap)
        return np.array([*(peaks[:2] - found[:2]) / gap, *found[2:]], dtype=float)

    with precision(_TABLE_BITS):
        peaks = by_part(arb(0))
        squares = Squares(float(peaks[0]), float(peaks[1]), float(peaks[2] + peaks[3]))
        return AngleTable(averages, squares, variance)


def _mean_of_e(deviation: arb) -> arb:
    """Give E e(u) = exp(s²/2)·Φ(-s), where u has the standard deviation s."""
    scaled = (deviation / arb(2).sqrt()).mid()
    return ((scaled * scaled).exp() * scaled.erfc() / 2).mid()


def _wedge(x: arb, y: arb) -> arb:
    """Give exp((x² + y²)/2)·(Φ(-x)/2 - T(x, y/x)), for x and y that are 0 or more.

    That is the integral of exp(-yw - w²/2)·x/(x² + (y + w)²)/2π over w from 0 on.
    """
    x, y = x.mid(), y.mid()
    cancelled_bits = float(x * x + y * y) / math.log(4)
    if cancelled_bits > ctx.prec + _GUARD_BITS:
        return _far_wedge(x, y)
    if y > x:  # The two wedges fill a quadrant.
        return _mean_of_e(x) * _mean_of_e(y) - _wedge(y, x)
    with precision(ctx.prec + math.ceil(cancelled_bits)):
        return ((y * y / 2).exp() * (_mean_of_e(x) / 2 - _owen(x, y) * (x * x / 2).exp())).mid()


def _owen(x: arb, y: arb) -> arb:
    """Give T(x, a) for a = y/x up to 1.

    2πT = arctan a - Σ_j (-1)^j a^(2j+1)/(2j + 1) · P(a Poisson count of mean x²/2 exceeds j).
    """
    tangent, mean, smallest = y / x, x * x / 2, arb(2) ** -ctx.prec
    chance, power, step = (-mean).exp(), tangent, -tangent * tangent
    exceeds, total = 1 - chance, tangent.atan()
    for j in count(1):
        term = power * exceeds
        total -= term / (2 * j - 1)
        chance, power = chance * mean / j, power * step
        exceeds -= chance
        if j > mean and chance * abs(power) < smallest:
            break
    return total / (2 * arb.pi())


def _far_wedge(x: arb, y: arb) -> arb:
    """Expand the fraction in powers of w. The terms fall to exp(-(x² + y²)/2) before they rise."""
    inverse = 1 / acb(y, -x)
    before = _mean_of_e(y) * (2 * arb.pi()).sqrt()
    moment, power, total = 1 - y * before, -inverse * inverse, inverse * before
    log_size, log_radius = 0.0, float((x * x + y * y).log()) / 2
    for n in count(1):
        total += power * moment
        before, moment, power = moment, (n * before - y * moment).mid(), (-power * inverse).mid()
        log_size += math.log(n) / 2 - log_radius
        if log_size < -ctx.prec * math.log(2):
            break
    return total.imag.mid() / (2 * arb.pi())
