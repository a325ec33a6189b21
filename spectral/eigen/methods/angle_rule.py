"""One quadrature rule in the angle θ = arccos t, fitted to a kernel, a dimension and a degree."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from flint import arb

from spectral.arrays import Array
from spectral.eigen.methods.estimate import Request
from spectral.numerics.arithmetic import BALLS, elementwise, precision
from spectral.numerics.quadrature_rules import angle_mass, gauss_legendre, tanh_sinh
from spectral.numerics.sphere import gegenbauer_sequence
from spectral.runtime.heartbeat import beat

_PHASE_PER_NODE = 3.5
"""A Gauss rule needs one node for about this many radians of an oscillation."""
_BITS_PER_NODE = 5
"""Once a smooth integrand is resolved, each further node gains about this many bits."""
_LEAST_NODES_FOR_A_FORMULA = 256
"""This many nodes see every feature that `Kernel.splits` has not fenced in more closely."""
_TANH_SINH_FACTOR = 4
"""The tanh-sinh rule takes this many times the nodes of Gauss's."""
_ORDER_NEEDED, _MOST_GRADING = 14, 6
"""An error that falls as nodes^-(2·14) costs 12 digits no more nodes than a smooth kernel does."""
_GUARD_BITS, _GUARD_BITS_PER_LAYER, _MOST_LAYER_BITS = 32, 3, 96
_MOST_HERMITE_LAYER_BITS = 12
"""The length of a Hermite series grows as the square of the precision, so it gets fewer."""
_FREE_CROWDING_BITS = 16
"""The guard bits cover kinks and splits that are at least 2^-16 apart."""
_MODERATE_PEAK = 2**20
_MULTIPLICATIONS_PER_LAYER = 40


class _Piece(NamedTuple):
    """A range of angles, and the number of nodes on it."""

    start: arb
    length: arb
    node_count: int


@dataclass(frozen=True)
class AngleRule:
    """Nodes on a quarter turn, on which the kernel's even and odd parts are integrated.

    Attributes:
        request: The kernel, the dimension and the highest degree.
        bits: The precision of the sums.
        density: The number of nodes, over the number that should be enough.
        singular: Whether to use tanh-sinh, for singularities at the ends of the pieces.
    """

    request: Request
    bits: int
    density: float = 1.0
    singular: bool = False

    @property
    def node_count(self) -> int:
        """The number of nodes on all pieces."""
        return sum(piece.node_count for piece in self._pieces)

    @property
    def work(self) -> float:
        """The cost of `integrate`, in multiplications of about 300 bits."""
        layers = self.request.kernel.hints.cost
        per_node = self.request.max_degree + _MULTIPLICATIONS_PER_LAYER * layers
        # A multiplication costs a fixed overhead, and then grows as in Karatsuba's method.
        return float(self.node_count * per_node * (1 + (self.bits / 600) ** 1.6))

    def integrate(self) -> list[arb]:
        """Give β_0 to β_max_degree by this rule."""
        beat(f"quadrature on {self.node_count:,} nodes at {self.bits:,} bits")
        kernel, dim = self.request.kernel, self.request.dim
        with precision(self._working_bits):
            angles, weights = self._nodes_and_weights()
            weights = weights * BALLS.call("sin", angles) ** (dim - 2) / angle_mass(dim)
            cosines = elementwise(arb.mid, BALLS.call("cos", angles))
            right, left = np.split(kernel.on_balls(np.concatenate([cosines, -cosines])), 2)
            by_parity = weights * (right + left), weights * (right - left)
        integrals = []
        with precision(self.bits):
            polynomials = gegenbauer_sequence(cosines, dim=dim, one=arb(1))
            for degree, row in enumerate(islice(polynomials, self.request.max_degree + 1)):
                beat()
                integrals.append(np.dot(row, by_parity[degree % 2]).mid())
        return integrals

    def _nodes_and_weights(self) -> tuple[Array, Array]:
        rules = {
            count: tanh_sinh(count, self._reach_bits) if self.singular else gauss_legendre(count)
            for count in {piece.node_count for piece in self._pieces}
        }
        angles = [rules[count][0] * length + start for start, length, count in self._pieces]
        weights = [rules[count][1] * length for _, length, count in self._pieces]
        if (grading := self._grading) > 1:
            # The first piece starts at the pole. Its nodes move from u to u^grading.
            stretch = rules[self._pieces[0].node_count][0] ** (grading - 1)
            angles[0], weights[0] = angles[0] * stretch, weights[0] * stretch * grading
        return np.concatenate(angles), np.concatenate(weights)

    @property
    def _grading(self) -> int:
        """The power by which Gauss's nodes crowd towards a pole where the kernel is not smooth.

        The kernel holds θ^(e + 1), which is smooth only for an even `decay_excess` e. Otherwise
        the rule's error falls as nodes^-2(dim + e), and this power multiplies that exponent.
        """
        excess = self.request.kernel.hints.decay_excess
        if self.singular or excess is None or excess % 2 == 0 or self._cap_angle:
            return 1
        return min(math.ceil(_ORDER_NEEDED / (self.request.dim + excess)), _MOST_GRADING)

    @cached_property
    def _pieces(self) -> list[_Piece]:
        """Split the quarter turn at the kernel's kinks and around its narrow features."""
        kernel = self.request.kernel
        with precision(self._working_bits):
            tiny = arb(2) ** -(self.bits + self._crowding_bits)
            places = [*kernel.kinks(), *kernel.splits()]
            angles = [abs(place).acos().mid() for place in places if abs(place) > tiny]
            cap = arb(self._cap_angle)
            first = cap if self._is_moderate else arb(0)
            inner = sorted(angle for angle in [cap, *angles] if angle > first)
            return [
                _Piece(start, end - start, self._nodes_on(float(end - start)))
                for start, end in pairwise([first, *inner, arb.pi() / 2])
                if end - start > tiny
            ]

    def _nodes_on(self, length: float) -> int:
        """Count the nodes that resolve P_k, the measure and the kernel on one piece."""
        kernel, dim, degree = self.request.kernel, self.request.dim, self.request.max_degree
        # To this precision, the measure sin^(dim-2) θ holds frequencies up to here.
        measure = min(dim, math.sqrt(dim * self.bits))
        if not kernel.splits():
            phase = (degree + measure) * (math.pi / 2 - self._cap_angle)
        elif self._is_moderate:
            phase = math.floor((degree + measure) * length)
        else:
            # A narrow feature can draw the measure's peak into a piece of any length.
            phase = math.floor(degree * length) + measure * math.pi / 2
        needed = phase / _PHASE_PER_NODE + self.bits / _BITS_PER_NODE
        if not kernel.hints.definite:
            needed = max(needed, _LEAST_NODES_FOR_A_FORMULA)
        factor = _TANH_SINH_FACTOR if self.singular else math.sqrt(self._grading)
        return math.ceil(self.density * needed * factor)

    @property
    def _cap_angle(self) -> float:
        """The angle from a pole within which the measure has less mass than 2^(-2·bits)."""
        dim = self.request.dim
        return math.asin(2 ** (-2 * self.bits / (dim - 1))) if dim > self.bits else 0.0

    @cached_property
    def _is_moderate(self) -> bool:
        """Whether the kernel is nowhere far larger than at a typical cosine, 1/√dim.

        Only then may the caps around the poles be left out.
        """
        kernel = self.request.kernel
        if not kernel.hints.definite:
            return False
        if not kernel.splits():
            return True
        return bool(kernel.trace < _MODERATE_PEAK * kernel(self.request.dim**-0.5))

    @cached_property
    def _crowding_bits(self) -> int:
        """The further bits that it takes to see between the closest kinks and splits."""
        kernel = self.request.kernel
        with precision(64):
            places = sorted([arb(-1), *kernel.kinks(), *kernel.splits(), arb(1)])
            log_gap = min(float((high - low).log()) for low, high in pairwise(places) if high > low)
        return max(0, math.ceil(-log_gap / math.log(2)) - _FREE_CROWDING_BITS)

    @property
    def _reach_bits(self) -> int:
        """Tanh-sinh stops 2^-this from an end. It must go nearer to a strong pole."""
        margins = [pole.margin(self.request.dim) for pole in self.request.kernel.poles]
        return math.ceil(self.bits / min([1, *margins]))

    @property
    def _working_bits(self) -> int:
        """The precision of the nodes and of the kernel's values."""
        # Tanh-sinh nodes lie within 2^(-2·bits) of t = 1, and a formula must tell them from it.
        node_bits = 2 * self._reach_bits if self.singular else self.bits
        hints = self.request.kernel.hints
        most = _MOST_HERMITE_LAYER_BITS if hints.numerical else _MOST_LAYER_BITS
        layer_bits = min(_GUARD_BITS_PER_LAYER * hints.cost, most)
        return node_bits + _GUARD_BITS + layer_bits + 2 * self._crowding_bits
