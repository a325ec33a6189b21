"""A continuous formula with kinks as an activation, in float64.

Its Hermite series converges too slowly near a cosine of ±1. So its averages are integrated over
the plane at a few angles, and interpolated.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.formulas.enclosures import Branch, is_root, middle
from spectral.formulas.formula import Formula
from spectral.formulas.kinks import critical_arguments, find_kinks
from spectral.formulas.zeros import blurred
from spectral.kernels.activations.angle_table import TABLE_ERROR, AngleTable, Squares, too_sharp
from spectral.kernels.activations.base import Dual
from spectral.kernels.activations.hermite import REACH, longest_step
from spectral.kernels.activations.smooth import FormulaActivation
from spectral.numerics.arithmetic import FLOATS, Arithmetic, Floats, precision
from spectral.numerics.cosine import Cosine
from spectral.numerics.quadrature_rules import on_panels
from spectral.runtime.heartbeat import beat

_KINK_REACH = 1e4
_KINK_BITS = 128
_MOST_KINKS = 8
_NODES, _CHECKING_NODES = 22, 18
_FEWEST_PANELS, _MOST_PANELS = 3, 48
_STEP = 1e-100
"""f(x + i·step) is f(x) + i·step·f'(x), with no cancellation."""


def kinks_of(formula: Formula) -> list[arb]:
    """Locate an activation's kinks. One from abs, max or min may lie far out."""
    branches = any(node.kind in ("abs", "sign") for node in formula.nodes)
    with precision(_KINK_BITS):
        return find_kinks(formula, reach=_KINK_REACH if branches else REACH)


class Piecewise(FormulaActivation):
    """A formula that is continuous, and smooth up to each of a few kinks."""

    sampled = kinked = True

    def __init__(self, formula: Formula, name: str = "formula") -> None:
        _require_tame_kinks(formula)
        super().__init__(formula, name)

    def kinks(self) -> list[arb]:
        return kinks_of(self.formula)

    def averages(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        if not isinstance(ops, Floats):
            raise InputError("An activation of your own with a kink is known only in float64.")
        if not 0 < variance < math.inf:
            return Dual(math.nan, math.nan, math.nan)
        return self.table(float(variance)).dual(cosine)

    def table(self, variance: float) -> AngleTable:
        """Tabulate the averages."""
        return _table(self.formula, variance)


def _require_tame_kinks(formula: Formula) -> None:
    kinks = kinks_of(formula)
    if len(kinks) > _MOST_KINKS:
        raise InputError(f"An activation may have {_MOST_KINKS} kinks, and this one has more.")
    if any(map(_is_singular_root, formula.nodes)):
        raise InputError(
            "An activation may have a kink from abs, max or min, but not from a root or an arc "
            "sine. For a power of relu write it alone, as in relu^1.5."
        )
    with precision(256):
        edges = [kinks[0] - 1, *kinks, kinks[-1] + 1]
        for before, kink, after in zip(edges, edges[1:], edges[2:], strict=False):
            left, right = (Branch(formula, middle(kink, end)) for end in (before, after))
            if not (left.value(blurred(kink)) - right.value(blurred(kink))).contains(0):
                raise InputError(
                    f"The activation jumps at x = {float(kink):.6g}, so its tangent kernel is "
                    "infinite. It may have a kink, but must be continuous."
                )


def _is_singular_root(node: Formula) -> bool:
    """Say whether a node is a root or an arc sine whose argument reaches the end of its range."""
    if not is_root(node) and node.kind not in ("asin", "acos"):
        return False
    places = np.array(kinks_of(node), dtype=float)
    distances = (part.evaluate({"x": places}, FLOATS) for part in critical_arguments(node))
    return any(np.any(np.abs(distance) < TABLE_ERROR) for distance in distances)


@lru_cache(maxsize=4096)
def _table(formula: Formula, variance: float) -> AngleTable:
    """Refine the rule on the plane until it has settled, and tabulate with it."""
    deviation = math.sqrt(variance)
    if REACH * deviation > _KINK_REACH:
        raise too_sharp(variance)
    panels = max(_FEWEST_PANELS, math.ceil(REACH / longest_step(formula, deviation) / _NODES))
    while panels <= _MOST_PANELS:
        plane = _Plane(formula, deviation, panels, _NODES)
        rougher, squares = plane._replace(nodes=_CHECKING_NODES), plane.squares()
        change = np.abs(plane.averages(1.0) - rougher.averages(1.0))
        if np.all(change <= squares.tolerances(variance)):
            _require_light_tails(plane, squares)
            return AngleTable(plane.averages, squares, variance)
        panels = math.ceil(1.5 * panels)
    raise too_sharp(variance)


def _require_light_tails(plane: _Plane, squares: Squares) -> None:
    """Refuse an activation that grows so fast that its averages go on beyond the rule's reach."""
    values, slopes = plane.parts(np.array([REACH * plane.deviation]))
    density = math.exp(-REACH * REACH / 2)
    at_the_end = density * np.array([np.sum(values**2), np.sum(slopes**2)])
    if np.any(at_the_end > TABLE_ERROR * np.array([squares.even + squares.odd, squares.slope])):
        raise InputError(
            f"At variance {plane.deviation**2:.3g} the activation grows so fast that its averages "
            f"depend on inputs beyond {REACH:g} standard deviations. Lower weight_std or bias_std."
        )


class _Plane(NamedTuple):
    """Gauss's rule for two independent normal numbers x and y, on panels that end at the kinks."""

    formula: Formula
    deviation: float
    panels: int
    nodes: int

    def averages(self, angle: float) -> Array:
        """Give what an `AngleTable` holds. u and v are a·x ± b·y, and all is even in x and y."""
        beat()
        a, b = self.deviation * math.cos(angle / 2), self.deviation * math.sin(angle / 2)
        kinks = self._kinks()
        # The kinks of u and of v cross at these values of y.
        y, y_weights = self._rule(np.unique(np.abs(np.subtract.outer(kinks, kinks))) / (2 * b))
        shift = b * y[:, None]
        x, x_weights = self._rule(np.abs(kinks + shift) / a)
        (u, u_slopes), (v, v_slopes) = self.parts(a * x + shift), self.parts(a * x - shift)
        drops = (u - v) ** 2 / (2 * math.sin(angle / 2)) ** 2
        integrands = np.concatenate([drops, u_slopes * v_slopes])
        return np.asarray((integrands * x_weights).sum(axis=-1) @ y_weights)

    def squares(self) -> Squares:
        """Give the averages at the angle 0."""
        x, weights = self._rule(np.abs(self._kinks()) / self.deviation)
        values, slopes = self.parts(self.deviation * x)
        even, odd = values**2 @ weights
        return Squares(even, odd, (slopes**2 @ weights).sum())

    def _kinks(self) -> Array:
        kinks = np.array(kinks_of(self.formula), dtype=float)
        return np.unique([*kinks, *-kinks])

    def _rule(self, breaks: Array) -> tuple[Array, Array]:
        """Give a rule for the absolute value of a normal number, for each row of breaks."""
        even = np.broadcast_to(
            np.linspace(0, REACH, self.panels + 1), (*breaks.shape[:-1], self.panels + 1)
        )
        edges = np.sort(np.concatenate([even, np.minimum(breaks, REACH)], axis=-1))
        nodes, weights = on_panels(edges, self.nodes)
        return nodes, weights * np.exp(-nodes * nodes / 2) * math.sqrt(2 / math.pi)

    def parts(self, x: Array) -> tuple[Array, Array]:
        """Give σ's even and odd parts, and their slopes."""
        nudged = x + 1j * _STEP
        right, left = (self.formula.evaluate({"x": side}, _NUDGED) for side in (nudged, -nudged))
        parts = np.array([right + left, right - left]) / 2
        return parts.real, parts.imag / _STEP


class _Nudged(Floats):
    """Real numbers with a tiny imaginary part, which carries their derivative."""

    def call(self, name: str, x: Any) -> Any:
        if name in ("abs", "sign"):
            sign = np.sign(np.real(x))
            return sign if name == "sign" else sign * x
        return super().call(name, x)


_NUDGED = _Nudged()
