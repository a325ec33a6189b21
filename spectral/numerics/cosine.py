"""A cosine that remembers its distance from ±1, where arc-cosine kernels are most sensitive."""

from typing import Any, NamedTuple

import numpy as np

from spectral.arrays import Array


class Cosine(NamedTuple):
    """value = pole·(1 - gap), with pole = ±1, in any arithmetic."""

    value: Any
    pole: Any
    gap: Any

    @classmethod
    def of(cls, value: Any) -> Cosine:
        """Measure from +1, which suits arithmetic with digits to spare."""
        return cls(value, 1, 1 - value)

    @classmethod
    def of_floats(cls, values: Array) -> Cosine:
        """Measure each float from the nearer pole."""
        return cls(values, np.copysign(1.0, values), 1 - np.abs(values))

    def with_bias(self, weight: Any, bias: Any) -> Cosine:
        """Return (weight·value + bias)/(weight + bias)."""
        gap = (self.gap * weight + (1 - self.pole) * bias) / (weight + bias)
        return Cosine((self.value * weight + bias) / (weight + bias), self.pole, gap)

    @property
    def below_one(self) -> Any:
        """1 - value, with no cancellation."""
        return (1 - self.pole) + self.pole * self.gap
