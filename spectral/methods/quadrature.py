"""β_k by quadrature in the angle, at a precision raised to outlast the cancellation."""

import math
from itertools import islice, pairwise

import numpy as np
from flint import arb

from spectral.arithmetic import BALLS, elementwise, precision
from spectral.cosine import Cosine
from spectral.hermite import TooManyTerms
from spectral.methods.estimate import Estimate, Request, log_distance
from spectral.methods.rules import angle_mass, gauss_legendre, tanh_sinh
from spectral.sphere import gegenbauer_sequence, multiplicities

_MOST_ROUNDS = 12
_LOG2 = math.log(2)


def quadrature(request: Request, *, budget: float = 1.5e8) -> Estimate:
    """Refine nodes and precision together, and take the change as the error.

    The budget counts multiplications of about 300 bits. The default is a minute or two.
    """
    log_norms = np.array(
        [math.log(n) / 2 for n in multiplicities(request.max_degree, dim=request.dim)]
    )
    # P_k has size 1/√N_k, and β_k is at most h(1)/N_k.
    bits = request.bits + 24 + math.ceil(log_norms[-1] / _LOG2 + 3 * math.log2(len(log_norms)))
    best, previous = Estimate.nothing(request.max_degree), None
    density, singular, spent, last_noise = 1.0, False, 0.0, math.inf
    most_bits = 4 * bits + 4000  # An eigenvalue that happens to be 0 would never be resolved.
    for _ in range(_MOST_ROUNDS):
        count = math.ceil(density * _node_count(request, bits) * (4 if singular else 1))
        work = count * (request.max_degree + 40 * request.kernel.cost) * (1 + (bits / 600) ** 1.6)
        spent += work
        if spent + (2 * work if previous is None else 0) > budget or bits > most_bits:
            break
        try:
            values = _integrate(request, bits, count, singular)
        except TooManyTerms:
            break
        missing = 0.0
        if previous is not None:
            # In the orthonormal basis one noise level serves every degree, so no degree can
            # look converged by accident.
            with precision(64):
                changes = log_distance(values, previous) + log_norms
            floor = np.max(Estimate.of_balls(values, changes).values.log() + log_norms)
            noise = max(np.max(changes) + math.log(4), floor - bits * _LOG2)
            if floor == -math.inf:  # Samples that are all 0 prove nothing.
                break
            best = best.improved(Estimate.of_balls(values, noise - log_norms))
            short = request.short(best)
            if not len(short):
                break
            worst = np.max(best.log_relative_errors[short])
            if noise < floor - (bits - 64) * _LOG2 or noise < last_noise - 60:
                missing = bits if worst > -2 else (worst - request.log_tolerance) / _LOG2
            singular = singular or noise > last_noise - 10
            last_noise = noise
        previous = values
        bits += 16 + math.ceil(missing) + 32 * singular
        density *= 1.1 if missing else 1.5 if singular else 1.3
    return best


def _node_count(request: Request, bits: int) -> float:
    frequency = request.max_degree + min(request.dim, math.sqrt(request.dim * bits))
    needed = frequency * (math.pi / 2 - _first_angle(request.dim, bits)) / 3.5 + bits / 5
    # Two coarse rules could both step over a narrow bump in a user's formula.
    return needed if request.kernel.definite else max(needed, 256)


def _first_angle(dim: int, bits: int) -> float:
    """Find the angle below which the measure has less mass than 2^-2bits."""
    return math.asin(2 ** (-2 * bits / (dim - 1))) if dim > bits else 0.0


def _integrate(request: Request, bits: int, count: int, singular: bool) -> list[arb]:
    """Integrate the kernel's even and odd parts over a quarter turn, split at the kinks."""
    kernel, dim = request.kernel, request.dim
    # Crowded nodes lie within 2^-2bits of t = 1, and a formula in t must tell them from it.
    with precision((2 * bits if singular else bits) + 32 + 3 * kernel.cost):
        first = arb(_first_angle(dim, bits))
        kinks = [abs(kink).acos().mid() for kink in kernel.kinks() if abs(kink) > arb(2) ** -bits]
        edges = [first, *sorted(kink for kink in kinks if kink > first), arb.pi() / 2]
        nodes, weights = tanh_sinh(count, bits) if singular else gauss_legendre(count)
        pieces = [(a, b - a) for a, b in pairwise(edges) if b - a > arb(2) ** -bits]
        angles = np.concatenate([nodes * length + start for start, length in pieces])
        weights = np.concatenate([weights * length for _, length in pieces])
        weights = weights * BALLS.call("sin", angles) ** (dim - 2) / angle_mass(dim)
        cosines = elementwise(arb.mid, BALLS.call("cos", angles))
        right, left = (kernel.evaluate(Cosine.of(side), BALLS) for side in (cosines, -cosines))
        parts = weights * (right + left), weights * (right - left)
    with precision(bits):
        polynomials = islice(
            gegenbauer_sequence(cosines, dim=dim, one=arb(1)), request.max_degree + 1
        )
        return [np.dot(row, parts[k % 2]).mid() for k, row in enumerate(polynomials)]
