"""β_k by quadrature in the angle, at a precision raised to outlast the cancellation."""

import math
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from flint import arb

from spectral.arithmetic import BALLS, elementwise, precision
from spectral.cosine import Cosine
from spectral.heartbeat import beat
from spectral.hermite import TooManyTerms
from spectral.kernels import Kernel
from spectral.methods.estimate import Estimate, Request, log_distance
from spectral.methods.rules import angle_mass, gauss_legendre, tanh_sinh
from spectral.sphere import Array, gegenbauer_sequence, multiplicities

_MOST_ROUNDS = 12
_CHEAP_WORK = 1.5e5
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
        pieces = _pieces(request, bits, density, singular)
        count = sum(piece.node_count for piece in pieces)
        work = count * (request.max_degree + 40 * request.kernel.cost) * (1 + (bits / 600) ** 1.6)
        spent += work
        if spent + (2 * work if previous is None else 0) > budget or bits > most_bits:
            break
        beat(f"quadrature on {count:,} nodes at {bits:,} bits")
        try:
            values = _integrate(request, bits, pieces, singular)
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
            if request.is_met(best, thorough=spent < _CHEAP_WORK):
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


class _Piece(NamedTuple):
    """A range of angles, and the number of nodes on it."""

    start: arb
    length: arb
    node_count: int


def _pieces(request: Request, bits: int, density: float, singular: bool) -> list[_Piece]:
    """Split the quarter turn at the kernel's kinks and around its narrow features."""
    kernel = request.kernel
    with precision(_working_bits(kernel, bits, singular)):
        tiny = arb(2) ** -(bits + _crowding_bits(kernel))
        places = [*kernel.kinks(), *kernel.splits()]
        angles = [abs(place).acos().mid() for place in places if abs(place) > tiny]
        bulk = arb(_bulk_angle(request.dim, bits))
        first = bulk if _is_moderate(request) else arb(0)
        inner = sorted(angle for angle in [bulk, *angles] if angle > first)
        pieces = []
        for start, end in pairwise([first, *inner, arb.pi() / 2]):
            if end - start > tiny:
                needed = _node_count(request, bits, float(end - start))
                count = math.ceil(density * needed * (4 if singular else 1))
                pieces.append(_Piece(start, end - start, count))
    return pieces


@lru_cache(maxsize=16)
def _is_moderate(request: Request) -> bool:
    """Say whether the kernel is nowhere far larger than at a typical cosine.

    Only then may the caps around the poles, which have almost no mass, be left out.
    """
    kernel = request.kernel
    if not kernel.definite:
        return False
    return not kernel.splits() or bool(kernel.trace < 2**20 * kernel(request.dim**-0.5))


def _node_count(request: Request, bits: int, length: float) -> float:
    """Count the nodes that resolve P_k, the measure and the kernel on one piece."""
    kernel = request.kernel
    sharpness = min(request.dim, math.sqrt(request.dim * bits))
    if not kernel.splits():
        turns = (request.max_degree + sharpness) * (math.pi / 2 - _bulk_angle(request.dim, bits))
    elif _is_moderate(request):
        turns = math.floor((request.max_degree + sharpness) * length)
    else:
        # A narrow feature can draw the measure's peak into a piece of any length.
        turns = math.floor(request.max_degree * length) + sharpness * math.pi / 2
    needed = turns / 3.5 + bits / 5
    # This many nodes see every feature that `Kernel.splits` has not fenced in more closely.
    return needed if kernel.definite else max(needed, 256)


def _bulk_angle(dim: int, bits: int) -> float:
    """Find the angle below which the measure has less mass than 2^-2bits."""
    return math.asin(2 ** (-2 * bits / (dim - 1))) if dim > bits else 0.0


def _crowding_bits(kernel: Kernel) -> int:
    """Count the further bits that it takes to see between the closest kinks and splits."""
    with precision(64):
        places = sorted([arb(-1), *kernel.kinks(), *kernel.splits(), arb(1)])
        closest = min(float((high - low).log()) for low, high in pairwise(places) if high > low)
    return max(0, math.ceil(-closest / _LOG2) - 16)


def _working_bits(kernel: Kernel, bits: int, singular: bool) -> int:
    """Choose the precision of the nodes and of the kernel's values."""
    # Crowded nodes lie within 2^-2bits of t = 1, and a formula in t must tell them from it.
    node_bits = 2 * bits if singular else bits
    return node_bits + 32 + min(3 * kernel.cost, 96) + 2 * _crowding_bits(kernel)


def _integrate(request: Request, bits: int, pieces: list[_Piece], singular: bool) -> list[arb]:
    """Integrate the kernel's even and odd parts over a quarter turn."""
    kernel, dim = request.kernel, request.dim
    with precision(_working_bits(kernel, bits, singular)):
        angles, weights = _nodes_and_weights(pieces, bits, singular)
        weights = weights * BALLS.call("sin", angles) ** (dim - 2) / angle_mass(dim)
        cosines = elementwise(arb.mid, BALLS.call("cos", angles))
        both_sides = np.concatenate([cosines, -cosines])
        values = 0 * both_sides + kernel.evaluate(Cosine.of(both_sides), BALLS)
        right, left = np.split(values, 2)
        parts = weights * (right + left), weights * (right - left)
    with precision(bits):
        polynomials = gegenbauer_sequence(cosines, dim=dim, one=arb(1))
        integrals = []
        for degree, row in enumerate(islice(polynomials, request.max_degree + 1)):
            beat()
            integrals.append(np.dot(row, parts[degree % 2]).mid())
    return integrals


def _nodes_and_weights(pieces: list[_Piece], bits: int, singular: bool) -> tuple[Array, Array]:
    rules = {
        count: tanh_sinh(count, bits) if singular else gauss_legendre(count)
        for count in {piece.node_count for piece in pieces}
    }
    angles = [rules[count][0] * length + start for start, length, count in pieces]
    weights = [rules[count][1] * length for _, length, count in pieces]
    return np.concatenate(angles), np.concatenate(weights)
