"""The sign polynomial's true degrees and errors, beside the stated bound."""

import math
from dataclasses import dataclass

import numpy as np

from spectral import minimax_sign_polynomial, sign_polynomial, uncompressed_sign_polynomial
from validation.reporting.figures import Panel, Series, Style
from validation.reporting.results import Result, as_rows

# Each case is a gap and a tolerance: the polynomial is that near to sign(z) where |z| >= gap.
_QUICK_CASES = [(0.5, 0.1), (0.2, 0.01)]
_ALL_CASES = [*_QUICK_CASES, (0.1, 0.01), (0.05, 0.001)]
_DRAWN_GAP, _DRAWN_TOLERANCE = 0.2, 0.01
_SMALLEST_DRAWN_ERROR = 1e-12
_BUILDERS = {
    "uncompressed": uncompressed_sign_polynomial,
    "compressed": sign_polynomial,
    "minimax": minimax_sign_polynomial,
}


@dataclass(frozen=True)
class SignDegrees:
    """The degree that each construction needs. `error` is the compressed polynomial's own."""

    gap: float
    tolerance: float
    uncompressed: int
    compressed: int
    stated_bound: float
    error: float
    minimax_same_error: int
    minimax: int


def sign_polynomials(quick: bool, seed: int) -> Result:
    """The true degrees and errors of the sign polynomial, compressed and minimax.

    Nothing here is random. Every ready-made study takes a seed.
    """
    cases = _QUICK_CASES if quick else _ALL_CASES
    return Result(
        kind="sign-polynomial",
        title=f"Sign polynomials for gap {_DRAWN_GAP} and tolerance {_DRAWN_TOLERANCE}",
        settings={},
        panels=_panels(),
        findings={"degrees": as_rows(_degrees(gap, tolerance) for gap, tolerance in cases)},
    )


def _degrees(gap: float, tolerance: float) -> SignDegrees:
    compressed = sign_polynomial(gap, tolerance)
    return SignDegrees(
        gap=gap,
        tolerance=tolerance,
        uncompressed=uncompressed_sign_polynomial(gap, tolerance).degree,
        compressed=compressed.degree,
        stated_bound=3 / gap * math.log(2 / (gap * tolerance)),
        error=compressed.error,
        minimax_same_error=minimax_sign_polynomial(gap, compressed.error).degree,
        minimax=minimax_sign_polynomial(gap, tolerance).degree,
    )


def _panels() -> list[Panel]:
    z = np.linspace(-1, 1, 801)
    beyond_gap = z[z >= _DRAWN_GAP]
    shapes, errors = [], []
    for colour, (name, build) in enumerate(_BUILDERS.items()):
        polynomial = build(_DRAWN_GAP, _DRAWN_TOLERANCE)
        label = f"{name}, degree {polynomial.degree}"
        error = np.maximum(abs(polynomial(beyond_gap) - 1), _SMALLEST_DRAWN_ERROR)
        shapes.append(Series(label, z, polynomial(z), Style.EXACT, colour))
        errors.append(Series(label, beyond_gap, error, Style.EXACT, colour))
    return [
        Panel("The polynomials", "z", "p(z)", shapes, yscale="linear"),
        Panel(f"Their errors, down to {_SMALLEST_DRAWN_ERROR}", "z", "|p(z) − 1|", errors),
    ]
