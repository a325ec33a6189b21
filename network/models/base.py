"""What the training loop and the probes may ask of any finite network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

from numpy.typing import ArrayLike
from torch import Tensor

from spectral import InputError
from spectral.arrays import Array

type Points = ArrayLike | Tensor
"""Points in rows, as nested lists, a NumPy array or a tensor."""


class HiddenLayer(NamedTuple):
    """A view of a layer's weight matrix, and its pre-activations at some points."""

    matrix: Tensor
    pre_activations: Tensor


class Model(ABC):
    """One or more independent runs of a network, with weights, outputs and a tangent kernel."""

    @property
    @abstractmethod
    def runs(self) -> int:
        """The number of independent runs held."""

    @abstractmethod
    def run(self, index: int) -> Self:
        """View one run as a model of its own.

        Args:
            index: Its place among the runs held, from 0.

        Returns:
            A model that shares this one's weights.
        """

    @abstractmethod
    def trained_weights(self) -> list[Tensor]:
        """View the arrays that training changes.

        Returns:
            Tensors that share the model's memory, so writing to them changes it.
        """

    @abstractmethod
    def outputs_with(self, weights: Sequence[Tensor], points: Points) -> Tensor:
        """Compute the outputs in a way that autograd can follow.

        Args:
            weights: They stand in for `trained_weights`.
            points: Each run's own, with shape (runs, n, dim).

        Returns:
            The outputs, with shape (runs, n).
        """

    def for_optimiser(self) -> tuple[list[Tensor], Callable[[Array], Tensor]]:
        """Lay the model open to one of torch's optimisers.

        Returns:
            The trained weights as leaves of autograd, and `outputs_with` those.
        """
        leaves = [own.detach().requires_grad_() for own in self.trained_weights()]
        return leaves, partial(self.outputs_with, leaves)

    @abstractmethod
    def __call__(self, points: Points) -> Tensor:
        """Compute the outputs.

        Args:
            points: n points in rows.

        Returns:
            A tensor of shape (n,) for one run, or else (runs, n).
        """

    @abstractmethod
    def tangent_kernel(self, points: Points) -> Array:
        """Compute one run's tangent kernel, as `empirical_ntk` describes it.

        Args:
            points: n points in rows.

        Returns:
            An array of shape (trained layers, n, n).
        """

    def hidden_layers(self, points: Points) -> list[HiddenLayer]:
        """Look inside one run, if the model is a chain of layers.

        Args:
            points: Where to read the pre-activations, in rows.

        Returns:
            The hidden layers, from the input up.
        """
        raise InputError("This model has no hidden layers that a probe can look into.")
