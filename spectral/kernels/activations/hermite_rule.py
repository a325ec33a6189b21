"""Sums of a function against thousands of Hermite polynomials, in FLINT's precision.

The recurrence at every node would take terms·nodes steps of Python. So it is carried only to the
start of each block of degrees. Inside a block He_(m+j) = A_j·He_m + B_j·He_(m-2), with short
polynomials A_j and B_j in z², and the sums become products of matrices, which FLINT does in C.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx, fmpz_mat, fmpz_poly

from spectral.arrays import Array
from spectral.numerics.arithmetic import BALLS, precision
from spectral.runtime.heartbeat import beat

_GUARD_BITS_PER_DEGREE = 3
"""The powers of z² inside a block cancel, by less than this for each degree of the block."""
_SHORT_BLOCK, _LONG_BLOCK, _MOST_TERMS_IN_SHORT_BLOCKS = 12, 24, 1024


class _Family(NamedTuple):
    """The polynomials of one parity, as He_m and He_(m-2) at the start of each block."""

    starts: arb_mat
    norms: list[arb]


class HermiteRule:
    """A quadrature rule for the standard normal law, symmetric about 0.

    Args:
        nodes: The positive nodes z.
        weights: Their weights, without the normal density.
        terms: How many coefficients to give.
    """

    def __init__(self, nodes: Array, weights: Array, terms: int) -> None:
        self.nodes, self.terms = nodes, terms
        self._block = _SHORT_BLOCK if terms <= _MOST_TERMS_IN_SHORT_BLOCKS else _LONG_BLOCK
        self._bits = ctx.prec + _GUARD_BITS_PER_DEGREE * self._block
        self._families: dict[int, _Family] = {}
        with precision(self._bits):
            squares = nodes * nodes
            self.weights = weights * BALLS.call("exp", -squares / 2) / (2 * arb.pi()).sqrt()
            powers = [np.full(len(nodes), arb(1)), *[squares] * self._block]
            self._powers = np.cumprod(powers, axis=0)

    def coefficients(self, folded: Array, parity: int) -> list[arb]:
        """Give E f(z)·He_n(z)/√n! for each n of one parity, from f(z) ± f(-z) at the nodes."""
        with precision(self._bits):
            if parity not in self._families:
                self._families[parity] = self._family(parity)
            starts, norms = self._families[parity]
            scaled = self._powers * BALLS.rounded(folded * self.weights * self.nodes**parity)
            moments = (starts * arb_mat(scaled.T.tolist())).mid().entries()
            size, sums = 2 * (self._block + 1), []
            for index in range(0, len(moments), size):
                beat()
                steps = _steps(parity, index // size * self._block, self._block)
                sums += (steps * arb_mat(size, 1, moments[index : index + size])).entries()[:-1]
            return [(total * norm).mid() for total, norm in zip(sums, norms, strict=False)]

    def _family(self, parity: int) -> _Family:
        degrees, block = range(parity, self.terms, 2), self._block
        powers = arb_mat(self._powers.tolist())
        current, previous = self._powers[0], self._powers[0] * 0
        rows = [current, previous]
        for first in range(0, len(degrees) - block, block):
            beat()
            last_two = _steps(parity, first, block).entries()[-4 * (block + 1) :]
            values = (arb_mat(4, block + 1, last_two) * powers).entries()
            a_previous, b_previous, a, b = np.fromiter(values, object).reshape(4, -1)
            previous, current = (
                a_previous * current + b_previous * previous,
                a * current + b * previous,
            )
            rows += [current, previous]
        norms = [arb.fac_ui(degree).rsqrt() for degree in degrees]
        return _Family(arb_mat([row.tolist() for row in rows]).mid(), norms)


@lru_cache(maxsize=1024)
def _steps(parity: int, first: int, block: int) -> arb_mat:
    """Give the coefficients of A_j and then of B_j as row j, for j = 0 to `block`.

    They follow from He_(n+2) = (z² - 2n - 1)·He_n - n(n - 1)·He_(n-2), from n = 2·first + parity.
    """
    zero, one = fmpz_poly(), fmpz_poly([1])
    previous, current, rows = (zero, one), (one, zero), []
    for n in range(2 * first + parity, 2 * (first + block + 1), 2):
        rows.append([part[power] for part in current for power in range(block + 1)])
        factor = fmpz_poly([-2 * n - 1, 1])
        following = (factor * c - n * (n - 1) * p for c, p in zip(current, previous, strict=True))
        previous, current = current, tuple(following)
    return arb_mat(fmpz_mat(rows))
