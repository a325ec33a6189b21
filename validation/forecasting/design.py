"""Which narrow networks stand in for a wide one."""

from typing import NamedTuple

from network.work import run_work
from spectral import Problem

TEST_POINTS = 100
"""More would not pay: runs differ from each other by more than these points mislead."""
WIDEST_TRAINED = 512
"""Up to this width the real network is as cheap as its stand-ins."""
_FIRST_TOTAL, _FIRST_BLOCK = 1024, 256
_RUNG = 4
"""The factor between the two block widths, and between the two total widths."""
_CLOSE_ENOUGH = 0.97
"""A total width that is this share of the real one needs no extrapolation."""
_AMPLE_RUNS = 24
"""Work beyond this many runs is better spent on wider stand-ins."""
_LAZINESS, _LAZINESS_ON_DATA = 1e3, 1e5
"""Points that are seen again and again settle on kinks, and the effect fades only as 1/√width."""


class Shape(NamedTuple):
    """A network that is the sum of `blocks` independent ones of this `width`."""

    width: int
    blocks: int

    @property
    def total(self) -> int:
        """The width of the single network whose kernel is as random."""
        return self.width * self.blocks


class Arm(NamedTuple):
    """A stand-in whose kernel moves as that of a network of the width `acts_as`."""

    shape: Shape
    acts_as: float


class Design(NamedTuple):
    """The stand-ins for one real `width`. Shapes that would tell nothing new are equal."""

    width: int
    main: Shape
    split: Shape
    """The same total in narrower blocks, to measure what the blocks get wrong."""
    small: Shape
    """Fewer of those blocks, to measure what the total changes."""
    lazy_width: float

    @property
    def is_real(self) -> bool:
        """Whether the main stand-in is the real network."""
        return self.main == Shape(self.width, 1)

    @property
    def reaches_width(self) -> bool:
        """Whether the stand-ins' kernels are no more random than the real one."""
        return self.main.total >= _CLOSE_ENOUGH * self.width

    def matched(self, shape: Shape) -> Arm:
        """Give the stand-in whose kernel moves as the real one does."""
        return Arm(shape, self.width if self.is_real else min(self.width, self.lazy_width))

    def lazy(self, shape: Shape) -> Arm:
        """Give the stand-in whose kernel all but stays where it starts."""
        return Arm(shape, max(self.matched(shape).acts_as, self.lazy_width))

    @property
    def arms(self) -> list[Arm]:
        """Everything that one run trains, the cheapest first."""
        shapes = (self.small, self.split, self.main)
        return list(dict.fromkeys([*map(self.matched, shapes), *map(self.lazy, shapes)]))


def arm_work(problem: Problem, arm: Arm) -> float:
    """Give the cost of one run of a stand-in, in the units of `run_work`."""
    width, blocks = arm.shape
    return run_work(problem, width=width, blocks=blocks, test_points=TEST_POINTS)


def design_work(problem: Problem, design: Design) -> float:
    """Give the cost of one run of each of a design's stand-ins."""
    return sum(arm_work(problem, arm) for arm in design.arms)


def first_design(problem: Problem, width: int, budget: float) -> Design:
    """Choose the widest stand-ins of which a budget buys ample runs.

    Args:
        problem: What is learned.
        width: The real width.
        budget: The work to spend, in the units of `run_work`.

    Returns:
        The stand-ins, or the real network if that is as cheap.
    """
    design = _design(problem, width, _FIRST_TOTAL, _FIRST_BLOCK)
    while not design.reaches_width:
        larger = _design(problem, width, 2 * design.main.total, _FIRST_BLOCK)
        # Rounding the blocks can leave even the largest design short of the real width.
        if larger == design or _AMPLE_RUNS * design_work(problem, larger) > budget:
            break
        design = larger
    return design


def widened(problem: Problem, design: Design) -> Design:
    """Double the blocks' width and the total, as far as the real width."""
    return _design(problem, design.width, 2 * design.main.total, 2 * design.main.width)


def _design(problem: Problem, width: int, total: int, block: int) -> Design:
    lazy_width, whole = still_width(problem), Shape(width, 1)
    real = Design(width, whole, whole, whole, lazy_width)
    if width <= WIDEST_TRAINED:
        return real
    total = min(total, width)
    if problem.architecture.depth == 1:
        # With one hidden layer, a sum of blocks is just one wider network.
        main = split = Shape(_splittable(total), 1)
        small = Shape(main.width // _RUNG, 1)
    else:
        blocks = max(1, round(total / block))
        main = Shape(_splittable(total / blocks), blocks)
        split = Shape(main.width // _RUNG, _RUNG * blocks)
        small = Shape(split.width, blocks)
    design = Design(width, main, split, small, lazy_width)
    return min(real, design, key=lambda choice: design_work(problem, choice))


def _splittable(width: float) -> int:
    """Round down so that the narrower blocks are even, as the symmetric initialisation needs."""
    return 2 * _RUNG * int(width / (2 * _RUNG))


def still_width(problem: Problem) -> float:
    """Give a width at which the kernel's movement is negligible.

    SGD moves the weights by a squared distance of at most about Σ η/(1 - momentum) times the
    first loss. At this width, that is at most a thousandth for each unit.
    """
    elapsed = problem.optimiser.horizon(problem.step_sizes, problem.steps)
    first_loss = problem.dynamics.start + problem.noise**2
    gain = max(1, problem.architecture.weight_std) ** 2
    laziness = _LAZINESS if problem.domain.size is None else _LAZINESS_ON_DATA
    return max(1.0, laziness * gain * elapsed * first_loss)
