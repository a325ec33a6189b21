"""The arithmetic in which a network's Hermite series are composed, layer by layer.

Only the Hermite coefficients need high precision. Their squares are not negative, so the rest
is done in float64.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx

from spectral.arrays import Array
from spectral.formulas.formula import Formula
from spectral.kernels.activations.base import Dual
from spectral.kernels.activations.hermite import (
    float_energies,
    hermite_coefficients,
    longest_step,
    trapezoid_rule,
)
from spectral.kernels.activations.hermite_rule import HermiteRule
from spectral.numerics.arithmetic import Balls
from spectral.numerics.positive_series import PositiveSeries
from spectral.numerics.quadrature_rules import gauss_legendre

_SETTLED = 1e-20
"""A series has settled where the terms that are left hold this share of the energy."""
FULL_ALIAS_BITS = 64
"""With this many, the error of a rule is below that of float64 in every coefficient."""
_NOISE_BITS = 12
_VARIANCE_BITS = 80
"""Layers whose variances agree this far share their coefficients."""
_PHASE_PER_NODE, _BITS_PER_NODE = 2.5, 4


class Expansion(NamedTuple):
    """An activation's |a_n| at one variance, their absolute errors, and the whole of Σ a_n²."""

    sizes: Array
    noise: Array
    mean_square: arb


class Survey:
    """Learns from a first, cheap pass through the layers how their Hermite series fall.

    Attributes:
        settled: The most terms that a layer's series takes to settle in float64.
        strip: The least distance, in standard deviations, from the real line to a singularity.
        has_kinks: Whether a series falls only as a power, so that it never settles.
    """

    def __init__(self) -> None:
        self.settled, self.strip, self.has_kinks = 1, math.inf, False

    def __call__(self, formula: Formula, kinks: list[arb], variance: arb) -> Expansion:
        """Note what one layer needs, and give enough of it to go on to the next."""
        self.strip = min(self.strip, 2 * longest_step(formula, math.sqrt(variance)))
        if kinks:
            self.has_kinks = True
            return Expansions(self, 2)(formula, kinks, variance)
        energies = float_energies(formula, float(variance))
        tails = np.cumsum(energies[::-1])
        self.settled = max(self.settled, int(np.sum(tails > _SETTLED * tails[-1])))
        return Expansion(np.sqrt(energies[:2]), np.zeros(2), arb(tails[-1]))


@dataclass
class Expansions:
    """Computes each layer's coefficients once, at the current precision.

    Attributes:
        survey: What is known of the layers' series.
        terms: How many coefficients to give.
        alias_bits: The bits of the last coefficient that the rule's own error leaves right.
    """

    survey: Survey
    terms: int
    alias_bits: float = FULL_ALIAS_BITS
    _known: dict[tuple[Formula, str], Expansion] = field(default_factory=dict)

    def __call__(self, formula: Formula, kinks: list[arb], variance: arb) -> Expansion:
        """Expand the formula for one layer."""
        key = formula, variance.mid().str(math.ceil(0.3 * _VARIANCE_BITS), radius=False)
        if key not in self._known:
            rule = self._gauss_rule(kinks, variance) if kinks else self._trapezoid_rule()
            coefficients, mean_square = hermite_coefficients(formula, variance, rule)
            rounding = math.ldexp(math.sqrt(mean_square), _NOISE_BITS - ctx.prec)
            sizes = np.abs(np.array(coefficients, dtype=float))
            self._known[key] = Expansion(sizes, rounding + self._aliasing(sizes), mean_square)
        return self._known[key]

    def _aliasing(self, sizes: Array) -> Array:
        """Bound what the rule mistakes for each a_n, which is σ's spectrum at a high frequency.

        The last coefficients show that spectrum at √terms. From there it falls at least as
        exp(-strip·frequency), and the lower n is, the higher is the frequency that it meets.
        """
        further = self._margin + math.sqrt(self.terms) - np.sqrt(np.arange(self.terms))
        last = sizes[-max(2, self.terms // 8) :].max()
        return np.asarray(last * np.exp(-self.survey.strip * further))

    @property
    def _margin(self) -> float:
        """How far beyond the frequency of the last coefficient σ's spectrum is resolved."""
        return self.alias_bits * math.log(2) / self.survey.strip

    @property
    def _reach(self) -> float:
        """The weighted polynomials fall as exp(-z²/4), so here they are below the precision."""
        return 2 * math.sqrt(ctx.prec * math.log(2)) + 2

    def _trapezoid_rule(self) -> HermiteRule:
        """a_n is σ's spectrum near the frequency √n, and the rule adds it at 2π/step - √n."""
        highest = math.sqrt(self.terms)
        beyond = max(highest + self._margin, math.sqrt(self.survey.settled))
        half_count = math.ceil(self._reach * (highest + beyond + self._reach) / (2 * math.pi))
        return trapezoid_rule(self.terms, half_count, self._reach, ctx.prec)

    def _gauss_rule(self, kinks: list[arb], variance: arb) -> HermiteRule:
        places = (abs(kink / variance.sqrt()).mid() for kink in kinks)
        edges = [arb(0), *sorted(p for p in places if p < self._reach), arb(self._reach)]
        frequency = math.sqrt(self.terms) + self._reach + self._margin
        nodes, weights = [], []
        for start, end in zip(edges, edges[1:], strict=False):
            if (length := end - start) > 0:
                needed = float(length) * frequency / _PHASE_PER_NODE + ctx.prec / _BITS_PER_NODE
                places_on_unit, shares = gauss_legendre(math.ceil(needed))
                nodes.append(places_on_unit * length + start)
                weights.append(shares * length)
        return HermiteRule(np.concatenate(nodes), np.concatenate(weights), self.terms)


@dataclass(frozen=True)
class Composing(Balls):
    """Numbers are balls, and functions of the cosine are a `PositiveSeries`.

    Attributes:
        expand: Gives a formula's Hermite coefficients, from its kinks and the variance.
        kept: The share of those coefficients that is used.
        noise_sign: Whether their error is added to them (1) or taken from them (-1).
        nudge: A factor on each layer's result, which shows what its rounding would do.
    """

    expand: Callable[[Formula, list[arb], arb], Expansion]
    kept: float = 1.0
    noise_sign: int = 1
    nudge: float = 1.0

    def call(self, name: str, x: Any) -> Any:
        if isinstance(x, PositiveSeries):
            raise TypeError(f"The series of {name} may have negative terms.")
        return super().call(name, x)

    def rounded(self, x: Any) -> Any:
        return x if isinstance(x, PositiveSeries) else super().rounded(x)

    def dual(self, formula: Formula, kinks: list[arb], cosine: Any, variance: arb) -> Dual:
        """Compose one layer's Hermite series with the series of its cosine."""
        sizes, noise, _ = self.expand(formula, kinks, variance)
        shifted = np.maximum(sizes + self.noise_sign * noise * (sizes > 0), 0)
        energies = shifted[: math.ceil(self.kept * len(sizes))] ** 2 * self.nudge
        slopes = (np.arange(len(energies)) * energies)[1:] / float(variance)
        return Dual(*cosine.inside(energies, slopes))
