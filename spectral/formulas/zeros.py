"""Every zero of a formula on an interval, however close they lie and if they only touch."""

from itertools import pairwise
from math import comb

from flint import arb, ctx

from spectral.formulas.enclosures import Allowance, Branch, is_root, middle, sign_of, vanishes
from spectral.formulas.formula import Formula

GUARD_BITS = 48
"""Places are told apart down to this many bits above the working precision."""
_ORDER = 6
"""The highest multiplicity of a zero that is not visible in the formula as a power."""
_ZERO_WHERE_ARGUMENT_IS = ("abs", "sign", "sqrt", "sinh", "tanh", "erf", "atan", "asin")


def resolution() -> arb:
    """Give the distance within which two places count as one, at the current precision."""
    return arb(2) ** (GUARD_BITS - ctx.prec)


def blurred(place: arb) -> arb:
    """Widen a computed place to a ball that holds the true one."""
    return arb(place, resolution() / 256)


def distinct(places: list[arb]) -> list[arb]:
    """Sort places, and keep one of each group that cannot be told apart."""
    kept: list[arb] = []
    for place in sorted(places):
        if not kept or place - kept[-1] > resolution():
            kept.append(place)
    return kept


def vanishing_factors(formula: Formula) -> list[Formula]:
    """Break a formula into simpler ones that have the same zeros between them."""
    positive = _positive_nodes(formula)
    factors, waiting, seen = [], [formula], set()
    while waiting:
        node = waiting.pop()
        if node in positive or node in seen:
            continue
        seen.add(node)
        if node.kind == "*":
            waiting += node.operands
        elif node.kind in ("/", "^", *_ZERO_WHERE_ARGUMENT_IS):
            waiting.append(node.operands[0])
        elif node.kind == "acos":
            waiting.append(1 - node.operands[0])
        else:
            factors.append(node)
    return factors


def _positive_nodes(formula: Formula) -> set[Formula]:
    """Find the nodes that are positive by their form, such as 1 + exp(u).

    A ball that spans many orders of magnitude reaches below 0, so it could not show this.
    """
    positive: set[Formula] = set()
    not_negative: set[Formula] = set()
    for node in formula.nodes:
        operands = set(node.operands)
        if node.kind in ("pi", "exp", "cosh") or (node.kind == "number" and node.value > 0):
            positive.add(node)
        elif node.kind == "+" and operands <= not_negative:
            (positive if operands & positive else not_negative).add(node)
        elif node.kind in ("*", "/") and operands <= not_negative:
            (positive if operands <= positive else not_negative).add(node)
        elif node.kind == "^" and (node.operands[0] in positive or node.operands[1].integer == 0):
            positive.add(node)
        elif node.kind == "abs" or is_root(node) or _is_even_power(node):
            not_negative.add(node)
        if node in positive:
            not_negative.add(node)
    return positive


def _is_even_power(node: Formula) -> bool:
    return node.kind == "^" and node.operands[1].value % 2 == 0


def find_zeros(branch: Branch, low: arb, high: arb, allowance: Allowance) -> list[arb]:
    """Locate the zeros in [low, high]. A stretch of zeros is given by its ends.

    An interval is halved until the formula, or one of its derivatives, has no zero in it.
    """
    zeros = [end for end in (low, high) if vanishes(branch.value(blurred(end)))]
    waiting = [(low, high)]
    while waiting:
        start, end = waiting.pop()
        allowance.spend(_ORDER * (len(branch.formula.nodes) + _ORDER), start)
        if sign_of(branch.value(start.union(end))):
            continue
        bounds = _derivative_bounds(branch, start, end)
        order = next((order for order, bound in enumerate(bounds) if sign_of(bound)), None)
        if order is not None:
            zeros += _zeros_by_rolle(branch, start, end, order)
        elif not _is_flat(bounds) and end - start > _shortest_interval(bounds):
            centre = middle(start, end)
            waiting += [(start, centre), (centre, end)]
    return distinct(zeros)


def _derivative_bounds(branch: Branch, start: arb, end: arb) -> list[arb]:
    """Bound each Taylor coefficient over an interval, by expanding it about the middle.

    Terms that cancel in the formula then cancel in the bound too.
    """
    centre, interval = middle(start, end), start.union(end)
    coefficients = [*branch.taylor(centre, _ORDER), branch.taylor(interval, _ORDER + 1)[-1]]
    offset = interval - centre
    bounds = []
    for order in range(_ORDER + 1):
        bound = arb(0)
        for higher in range(_ORDER, order - 1, -1):
            bound = bound * offset + comb(higher, order) * coefficients[higher]
        bounds.append(bound)
    return bounds


def _shortest_interval(bounds: list[arb]) -> arb:
    """Give the length at which halving stops.

    Beside a root's singularity that is sooner, since the root magnifies rounding. It is still
    far below any distance that the formula's constants can set.
    """
    if all(bound.is_finite() for bound in bounds):
        return resolution()
    return arb(2) ** -(ctx.prec // 3)


def _is_flat(bounds: list[arb]) -> bool:
    """Say whether the formula is 0 up to rounding, as t + abs(t) is for negative t."""
    return all(abs(bound) < resolution() for bound in bounds)


def _zeros_by_rolle(branch: Branch, start: arb, end: arb, order: int) -> list[arb]:
    """Work down from a derivative that has no zero. Between its zeros the next is monotone."""
    zeros: list[arb] = []
    for lower in reversed(range(order)):
        places = distinct([start, *zeros, end])
        signs = [sign_of(branch.taylor(blurred(place), lower + 1)[lower]) for place in places]
        zeros = [place for place, sign in zip(places, signs, strict=True) if sign == 0]
        for (left, left_sign), (right, right_sign) in pairwise(zip(places, signs, strict=True)):
            if left_sign * right_sign < 0:
                zeros.append(_crossing(branch, lower, left, right, left_sign))
    return zeros


def _crossing(branch: Branch, order: int, left: arb, right: arb, left_sign: int) -> arb:
    """Find where a monotone derivative changes sign, by Newton's method inside a bracket."""
    place, last_step = middle(left, right), right - left
    while last_step > resolution() / 4096:
        value, slope = branch.taylor(place, order + 2)[order:]
        if not sign_of(value):
            break
        if sign_of(value) == left_sign:
            left = place
        else:
            right = place
        guess = (place - value / (slope * (order + 1))).mid()
        if not (left <= guess <= right and abs(guess - place) < last_step / 2):
            guess = middle(left, right)
        place, last_step = guess, abs(guess - place).mid()
    return place
