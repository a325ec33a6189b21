"""The sign polynomial's true degrees and errors, beside the stated bound."""

import math

import numpy as np

from spectral import minimax_sign_polynomial, sign_polynomial, uncompressed_sign_polynomial
from validation.reporting.figures import Panel, Series
from validation.reporting.results import Result


def sign_polynomials(quick: bool, seed: int) -> Result:
    """The true degrees and errors of the sign polynomial, compressed and minimax."""
    rows = []
    for gap, tolerance in [(0.5, 0.1), (0.2, 0.01), (0.1, 0.01), (0.05, 0.001)][
        : 2 if quick else None
    ]:
        compressed = sign_polynomial(gap, tolerance)
        rows.append(
            {
                "gap": gap,
                "tolerance": tolerance,
                "uncompressed": uncompressed_sign_polynomial(gap, tolerance).degree,
                "compressed": compressed.degree,
                "stated_bound": 3 / gap * math.log(2 / (gap * tolerance)),
                "error": compressed.error,
                "minimax_same_error": minimax_sign_polynomial(gap, compressed.error).degree,
                "minimax": minimax_sign_polynomial(gap, tolerance).degree,
            }
        )
    z, shapes, errors = np.linspace(-1, 1, 801), [], []
    builders = {
        "uncompressed": uncompressed_sign_polynomial,
        "compressed": sign_polynomial,
        "minimax": minimax_sign_polynomial,
    }
    for colour, (name, build) in enumerate(builders.items()):
        polynomial = build(0.2, 0.01)
        label = f"{name}, degree {polynomial.degree}"
        shapes.append(Series(label, z, polynomial(z), "exact", colour))
        errors.append(
            Series(
                label,
                z[z >= 0.2],
                np.maximum(abs(polynomial(z[z >= 0.2]) - 1), 1e-12),
                "exact",
                colour,
            )
        )
    panels = [
        Panel("The polynomials", "z", "p(z)", shapes, yscale="linear"),
        Panel("Their errors, down to 1e-12", "z", "|p(z) − 1|", errors),
    ]
    return Result(
        "sign-polynomial",
        "Sign polynomials for gap 0.2 and tolerance 0.01",
        {},
        panels,
        {"degrees": rows},
    )
