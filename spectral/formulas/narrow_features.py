"""Find the bumps, dips and steps of a formula that could lie between two samples.

A function that is analytic and not much larger on a complex box around an interval has, by
Cauchy's estimate, no feature much narrower than that interval. Ball arithmetic checks this on
the whole box. Intervals are halved until it holds, so short ones mark the narrow features.
"""

from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from flint import acb, arb

from spectral.formulas.enclosures import Allowance, Branch, cannot_bound, is_root, middle, sign_of
from spectral.formulas.formula import Formula
from spectral.formulas.kinks import find_kinks, find_poles, resolving_bits
from spectral.formulas.support import support_of
from spectral.formulas.zeros import blurred, resolution
from spectral.numerics.arithmetic import precision

PLAIN_DEGREE = 32
"""A polynomial up to this degree has no narrow feature."""
_GROWTH = 2**20
"""How much larger than on the real line a part of the formula may be on a box."""
_SPAN = 32
"""One quadrature rule may cover this many times the shortest smooth piece inside it."""
_ROOT_SHARE = 8
"""A piece that ends at a root's singularity fits at least this often into its stretch."""
_FIRST_SAMPLES = (0.001, 0.31, 0.999)
"""Where each stretch is first sampled: near its ends, and off its centre of symmetry."""


def is_nonlinear(node: Formula) -> bool:
    """Say whether a node can make a feature: it does more than add or scale its operands."""
    if node.kind == "*":
        return all(operand.variables for operand in node.operands)
    if node.kind == "/":
        return bool(node.operands[1].variables)
    return bool(node.operands) and node.kind not in ("+", "-", "abs")


class Piece(NamedTuple):
    """An interval on which a formula has no feature much narrower than the interval."""

    low: arb
    high: arb


class _Stretch(NamedTuple):
    """The formula between two neighbouring kinks."""

    branch: Branch
    length: arb
    poles: list[arb]


@lru_cache(maxsize=256)
def split_points(formula: Formula) -> list[arb]:
    """Give the places in (-1, 1), other than kinks, at which quadrature must start a new rule.

    A formula with no narrow feature has none.
    """
    splits = []
    with precision(resolving_bits(formula)):
        for pieces in smooth_pieces(formula, 1.0):
            start, shortest = pieces[0].low, pieces[0].high - pieces[0].low
            for low, high in pieces[1:]:
                shortest = shortest.min(high - low)
                if high - start > (_SPAN + 0.5) * shortest:
                    splits.append(low)
                    start, shortest = low, high - low
    return splits


@lru_cache(maxsize=256)
def smooth_pieces(formula: Formula, reach: float) -> list[list[Piece]]:
    """Cover [-reach, reach] with smooth pieces, in one list for each stretch between kinks."""
    if max(support_of(formula)) <= PLAIN_DEGREE:
        return [[Piece(arb(-reach), arb(reach))]]
    with precision(64):
        edges = [arb(-reach), *find_kinks(formula, reach=reach), arb(reach)]
        poles = find_poles(formula, reach=reach)
    with precision(resolving_bits(formula)):
        whole = [Piece(low, high) for low, high in pairwise(edges)]
        stretches = [_Stretch(Branch(formula, middle(*p)), p.high - p.low, poles) for p in whole]
        smooth: list[list[Piece]] = [[] for _ in whole]
        waiting, sizes, allowance = list(enumerate(whole)), _Sizes(formula), Allowance()
        for stretch, (low, high) in zip(stretches, whole, strict=True):
            for share in _FIRST_SAMPLES:
                allowance.spend(len(formula.nodes), low)
                sizes.sample(stretch.branch, (low + share * (high - low)).mid())
        while waiting:
            # A whole level is sampled before any of it is judged, so that a peak which one
            # piece has found counts for the others.
            for index, piece in waiting:
                allowance.spend(2 * len(formula.nodes), piece.low)
                sizes.sample(stretches[index].branch, middle(*piece))
            halves = []
            for index, piece in waiting:
                if _is_smooth(stretches[index], piece, sizes):
                    smooth[index].append(piece)
                elif piece.high - piece.low < resolution():
                    raise cannot_bound(piece.low)
                else:
                    centre = middle(*piece)
                    halves += [
                        (index, Piece(piece.low, centre)),
                        (index, Piece(centre, piece.high)),
                    ]
            waiting = halves
    return [sorted(pieces) for pieces in smooth]


class _Sizes:
    """The largest value that each nonlinear node has shown on the real line so far.

    Each node is judged by its own size, so that a feature is found whatever its height.
    """

    def __init__(self, formula: Formula) -> None:
        self.nodes = [node for node in formula.nodes if is_nonlinear(node)]
        self.largest: dict[Formula, arb] = {}

    def sample(self, branch: Branch, place: arb) -> None:
        values = branch.values(place)
        for node in self.nodes:
            if abs(values[node]) > self.largest.get(node, 0):
                self.largest[node] = values[node].abs_upper()

    def allow(self, node: Formula, value: arb | acb) -> bool:
        if not value.is_finite():
            return False
        return node not in self.largest or bool(value.abs_upper() <= _GROWTH * self.largest[node])


def _is_smooth(stretch: _Stretch, piece: Piece, sizes: _Sizes) -> bool:
    """Check that every node is analytic, and of moderate size, on a box around the piece."""
    half = (piece.high - piece.low) / 2
    box = acb(arb(middle(*piece), 1.5 * half), arb(0, half))
    is_short = half * (2 * _ROOT_SHARE - 1) < stretch.length
    at_ends: list[dict[Formula, arb]] = []

    floors: dict[Formula, arb] = {}
    unbounded = _unbounded_nodes(stretch, piece) if is_short else {}

    def stand_in(node: Formula, operands: list[Any]) -> acb | None:
        """Bound a node whose divisor's box holds 0, or whose argument's box meets a branch cut."""
        if node in unbounded:
            return acb(unbounded[node])
        if (floor := _modulus_floor(node, operands, floors)) > 0:
            floors[node] = floor
        if node.kind == "/" and node.operands[1] in floors and not operands[1].abs_lower() > 0:
            spread = arb(0, (operands[0].abs_upper() / floors[node.operands[1]]).abs_upper())
            return acb(spread, spread)
        if not _meets_cut(node, operands[0] if operands else None):
            return None
        if is_short:
            if not at_ends:
                at_ends.extend(stretch.branch.values(blurred(end)) for end in piece)
            for values in at_ends:
                if (bound := _near_branch_point(node, operands, values)) is not None:
                    return bound
        return acb(arb.nan())

    values = stretch.branch.values(box, before=stand_in)
    return all(sizes.allow(node, value) for node, value in values.items())


def _unbounded_nodes(stretch: _Stretch, piece: Piece) -> dict[Formula, arb]:
    """Give the nodes that have a pole at an end of the piece, with their values in its middle.

    Tanh-sinh quadrature copes with those, so only the other nodes need to be bounded.
    """
    ends = [end for end in piece if any(abs(end - pole) < resolution() for pole in stretch.poles)]
    if not ends:
        return {}
    inside, at_pole = (stretch.branch.values(x) for x in (middle(*piece), blurred(ends[0])))
    unbounded: dict[Formula, arb] = {}
    for node, value in at_pole.items():
        if not value.is_finite() or any(operand in unbounded for operand in node.operands):
            unbounded[node] = inside[node]
    return unbounded


def _modulus_floor(node: Formula, operands: list[Any], floors: dict[Formula, arb]) -> arb:
    """Bound a node's modulus from below, given such bounds on its operands.

    Where exp(u) turns quickly, its box holds 0 however large it is. Without this bound,
    1/(1 + exp(u)) and 1/cosh(u) would look singular all along their flat tails.
    """
    if node.kind == "exp":
        return operands[0].real.lower().exp().lower()
    if node.kind == "cosh":
        return operands[0].real.abs_lower().sinh().lower()
    if not any(operand in floors for operand in node.operands):
        return arb(0)
    lows = [
        floors.get(o, value.abs_lower()) for o, value in zip(node.operands, operands, strict=True)
    ]
    if node.kind in ("+", "-"):
        first, second = (value.abs_upper() for value in operands)
        return (lows[0] - second).lower().max((lows[1] - first).lower())
    if node.kind == "*":
        return (lows[0] * lows[1]).lower()
    if node.kind == "^" and not is_root(node):
        return (lows[0] ** node.operands[1].integer).lower()
    return arb(0)


def _meets_cut(node: Formula, argument: Any) -> bool:
    if not isinstance(argument, acb) or sign_of(argument.imag):
        return False
    if node.kind in ("asin", "acos"):
        return not abs(argument.real) < 1
    return (node.kind == "log" or is_root(node)) and not argument.real > 0


def _near_branch_point(node: Formula, operands: list[Any], end: dict[Formula, arb]) -> acb | None:
    """Bound every branch of a root or an arc sine that is singular at an end of the piece.

    Quadrature copes with that singularity. The bound still shows what the formula makes of it,
    such as the spike of exp(-1e8·sqrt(1 - t)).
    """
    argument, at_end = operands[0], end[node.operands[0]]
    if is_root(node) and not sign_of(at_end):
        exponent = acb(0.5 if node.kind == "sqrt" else operands[1])
        radius = argument.abs_upper() ** exponent.real * (arb.pi() * exponent.imag).exp()
    elif node.kind in ("asin", "acos") and not sign_of(1 - abs(at_end)):
        radius = arb.pi() * ((argument - sign_of(at_end)).abs_upper() / 2).sqrt()
    else:
        return None
    spread = arb(0, radius.abs_upper())
    return acb(end[node] + spread, spread)
