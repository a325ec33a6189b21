"""What is known about a kernel beyond its values, and so which methods are safe and quick."""

from dataclasses import dataclass

_DEEP = 16


@dataclass(frozen=True, kw_only=True)
class SolverHints:
    """Facts that `spectrum` relies on. The defaults are safe for any kernel with a formula.

    Attributes:
        definite: Every Taylor coefficient is known to be 0 or more. The kernel is then largest
            at t = 1, and has no narrow feature inside (-1, 1).
        branch_offset: b, if the only nearby singularities are square-root branch cuts that start
            at t = 1 and t = -1 - 2b. The contour method needs this.
        decay_excess: e, if the eigenvalues are known to fall as degree^-(dim + e).
        entire: No complex singularity is known that would slow the Taylor series.
        sampled: The kernel has no formula, and can only be called on floats.
        numerical: The kernel rests on a Hermite series, which is costly at high precision.
        composable: It is a network's kernel that rests on Hermite series, or holds one.
        kinked: Some derivative is known to be infinite at t = 1, so the Taylor series is slow.
        keeps_gaps: It keeps its digits in long doubles, however close the cosine is to 1.
        value_error: The error in its float64 values beyond rounding, over its largest value.
        cost: The work of one evaluation, counted in layers of a network.
    """

    definite: bool = False
    branch_offset: float | None = None
    decay_excess: float | None = None
    entire: bool = True
    sampled: bool = False
    numerical: bool = False
    composable: bool = False
    kinked: bool = False
    keeps_gaps: bool = False
    value_error: float = 0.0
    cost: int = 1

    @property
    def is_deep(self) -> bool:
        """Whether each node in balls costs so much that saving nodes is worth some work first."""
        return self.cost >= _DEEP
