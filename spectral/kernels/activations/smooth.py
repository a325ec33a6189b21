"""Any smooth formula as an activation."""

from abc import abstractmethod
from typing import Any

import numpy as np
from flint import arb

from spectral.formulas.formula import Formula
from spectral.formulas.support import support_of
from spectral.kernels.activations.base import Activation, Dual
from spectral.kernels.activations.composing import Composing
from spectral.kernels.activations.hermite import hermite_energies
from spectral.numerics.arithmetic import Arithmetic
from spectral.numerics.cosine import Cosine


class FormulaActivation(Activation):
    """An activation that is given by a formula in x."""

    def __init__(self, formula: Formula, name: str = "formula") -> None:
        self.formula, self.name, self.support = formula, name, support_of(formula)

    def kinks(self) -> list[arb]:
        """Locate the kinks."""
        return []

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        if isinstance(ops, Composing):
            return ops.dual(self.formula, self.kinks(), cosine.value, variance)
        return self.averages(cosine, variance, ops)

    def mean_square(self, variance: Any, ops: Arithmetic) -> Any:
        if isinstance(ops, Composing):
            return ops.expand(self.formula, self.kinks(), variance).mean_square
        return super().mean_square(variance, ops)

    @abstractmethod
    def averages(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        """Give `dual` at numbers, or as a series of balls."""


class Smooth(FormulaActivation):
    """A smooth formula, through its Hermite series: E σ(u)σ(v) = Σ a_n² ρ^n."""

    numerical = keeps_gaps = True

    def averages(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        energies = hermite_energies(self.formula, variance, ops)
        slopes = [n * energy / variance for n, energy in enumerate(energies)][1:]
        cross, slope = (ops.polynomial(terms, cosine.value) for terms in (energies, slopes))
        if not ops.keeps_gaps:
            return Dual(cross, slope)
        # 1 - ρ^n is (1 - ρ)(1 + ρ + ... + ρ^(n-1)).
        tails = np.cumsum(energies[:0:-1])[::-1]
        return Dual(cross, slope, cosine.below_one * ops.polynomial(tails, cosine.value))
