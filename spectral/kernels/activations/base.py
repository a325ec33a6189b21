"""What a network's kernel needs to know of an activation."""

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any, NamedTuple

from spectral.formulas.support import Support
from spectral.numerics.arithmetic import Arithmetic
from spectral.numerics.cosine import Cosine


class Dual(NamedTuple):
    """E σ(u)σ(v), E σ'(u)σ'(v), and E σ(u)² - E σ(u)σ(v) with no cancellation.

    A kink always needs the last. A smooth activation may give it where `ops.keeps_gaps`.
    """

    cross: Any
    slope: Any
    drop: Any = 0


class Activation(ABC):
    """An activation, with its Gaussian averages for u, v of equal variance.

    Attributes:
        name: What this kind of activation is called.
        support: The degrees of its even and odd parts.
        numerical: Whether `dual` rests on a Hermite series, which is costly at high precision.
        sampled: Whether `dual` works only in float64.
        keeps_gaps: Whether `dual` works in long doubles, and then gives the drop. Deep networks
            are far quicker with it.
        kinked: Whether some derivative jumps. The kernel is then singular at t = 1.
        piecewise_linear: Whether it is two straight lines that meet at 0. Such a kink gives the
            kernel square-root branch points, whose place and order the solvers rely on.
        decay_excess: e, if the NTK's eigenvalues are known to fall as degree^-(dim + e).
    """

    name: str
    support: Support
    numerical: bool = False
    sampled: bool = False
    keeps_gaps: bool = False
    kinked: bool = False
    piecewise_linear: bool = False
    decay_excess: float | None = None

    @abstractmethod
    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        """Average over centred Gaussians u, v with this correlation and variance."""

    def mean_square(self, variance: Any, ops: Arithmetic) -> Any:
        """Give E σ(u)², rounded exactly as `dual` rounds it, so that a cosine of 1 stays 1."""
        return self.dual(Cosine.of(ops.number(Fraction(1))), variance, ops).cross
