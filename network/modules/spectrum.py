"""The eigenvalues of a finite network's tangent kernel, and its function split by degree."""

import warnings
from collections.abc import Callable
from copy import deepcopy

import numpy as np
from torch import nn

from network.models.base import Model
from network.modules.checks import require_fixed_function, with_gradients
from network.modules.circles import Reader, example_points, reader
from network.modules.function import ModuleFunction, private_copy
from network.modules.makers import Maker, fresh_module, module_name
from network.modules.model import ModuleModel
from network.modules.survey import (
    CIRCLES_PER_DRAW,
    FEWEST_DRAWS,
    Survey,
    first_grid,
    listing,
    summarise,
    survey,
)
from spectral import AccuracyWarning, InputError, ListedSpectrum, Target, limits
from spectral.arrays import Array
from spectral.runtime.progress import obeys_progress
from spectral.targets.function_target import FunctionTarget
from spectral.targets.great_circles import coarser_grid, power_spectra, random_planes

_CLEAR = 3
"""An eigenvalue stands out when it is this many standard errors above 0."""
_FEWEST_CIRCLES = FEWEST_DRAWS * CIRCLES_PER_DRAW
_LARGEST_MEAN_OUTPUT = 12
"""Outputs of mean 0 hardly ever have a squared mean of this many times its variance."""


class ModelSpectrum(ListedSpectrum):
    """A measured spectrum, as `model_spectrum` gives it. It can be a problem's `kernel`.

    Args:
        found: The measurement.
        dim: The ambient dimension.
        name: How tables and reports call the network.
        start: The spectrum of fresh networks' outputs, where those have mean 0.

    Attributes:
        eigenvalues: For each degree, the mean of ⟨Y, HY⟩ over its harmonics Y. One that cannot be
            told from 0 may be a little negative.
        errors: Their standard errors.
        trace: The mean of H(x, x), which takes in the degrees that are not listed.
        circles: How many great circles the kernel was read on.
    """

    def __init__(
        self, found: Survey, dim: int, name: str, start: ListedSpectrum | None = None
    ) -> None:
        eigenvalues, trace, deviations = listing(found, dim)
        if trace == 0:
            raise InputError(f"The gradient of {name} is 0 all over the sphere: it cannot learn.")
        name = f"measured spectrum of {name}"
        super().__init__(
            eigenvalues, dim=dim, trace=trace, deviations=deviations, start=start, name=name
        )
        self.circles = len(found.traces.values) * CIRCLES_PER_DRAW

    def remarks(self) -> list[str]:
        """State what a reader of any number that comes from the spectrum must know.

        Returns:
            Whole sentences, which tables add to their notes.
        """
        remarks = [
            "A finite network's kernel is not a function of the cosine, so each eigenvalue is a "
            "mean over the harmonics of its degree."
        ]
        if faint := np.flatnonzero(self.eigenvalues <= _CLEAR * self.errors).tolist():
            remarks.append(f"The eigenvalue cannot be told from 0 at degree {_joined(faint)}.")
        return [*super().remarks(), *remarks]


@obeys_progress
@with_gradients()
def model_spectrum(
    model: nn.Module | Maker | Model,
    *,
    dim: int,
    max_degree: int,
    tolerance: float = 0.01,
    max_circles: int = 8192,
    output: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> ModelSpectrum:
    """Measure the eigenvalues of a network's tangent kernel H on S^(dim-1), by degree.

    β_k = E[H(x, x') P_k(⟨x, x'⟩)] is read from the exact kernel along random great circles.

    Args:
        model: A torch module, which is left as it was, or one run of the built-in network. Or a
            function that makes a fresh module, to average over those.
        dim: The ambient dimension. The model is given unit vectors in rows.
        max_degree: The highest harmonic degree, at most 64.
        tolerance: The standard error to reach, as a share of each eigenvalue.
        max_circles: When to stop short of that, with an `AccuracyWarning`. At least 192.
        output: Which output to take, if a module has several.
        seed: Decides the circles, and the weights of fresh modules.
        progress: Whether to show a progress bar.

    Returns:
        The `eigenvalues` with their standard `errors`, and the kernel's `trace`.

    >>> found = model_spectrum(nn.Linear(4, 1), dim=4, max_degree=2)  # H = ⟨x, x'⟩ + 1
    >>> found.eigenvalues.round(6).tolist()
    [1.0, 0.25, 0.0]
    """
    dim = limits.require_dim(dim)
    max_degree = limits.require_integer("max_degree", max_degree, 0, limits.MODEL_DEGREE)
    tolerance = limits.require_positive("tolerance", tolerance)
    max_circles = limits.require_integer(
        "max_circles", max_circles, _FEWEST_CIRCLES, limits.CIRCLES
    )
    for_circles, for_weights = np.random.default_rng(limits.require_seed(seed)).spawn(2)

    def measured(networks: Callable[[int], Reader]) -> Survey:
        return survey(
            networks,
            dim=dim,
            max_degree=max_degree,
            degrees=range(max_degree + 1),
            tolerance=tolerance,
            most_draws=max_circles // CIRCLES_PER_DRAW,
            rng=for_circles,
            progress=progress,
        )

    if isinstance(model, nn.Module | Model):
        network = reader(model, dim, output)
        found = measured(lambda draw: network)
        result = ModelSpectrum(found, dim, network.name)
    else:
        fresh = _FreshModules(model, dim, max_degree, output, for_weights)
        found = measured(fresh.next)
        result = ModelSpectrum(found, dim, fresh.name, fresh.start())
    if short := found.short_of(tolerance, range(max_degree + 1)):
        warnings.warn(
            f"After {result.circles:,} circles the standard error is still above "
            f"{100 * tolerance:g}% at degree {_joined(short)}. Raise max_circles or tolerance, or "
            "lower max_degree.",
            AccuracyWarning,
            stacklevel=3,
        )
    return result


class _FreshModules:
    """Makes a module for each draw, and notes the spectrum of its output on the way."""

    def __init__(
        self, maker: Maker, dim: int, max_degree: int, output: int | None, rng: np.random.Generator
    ) -> None:
        self._maker, self._dim, self._max_degree, self._output = maker, dim, max_degree, output
        self._rng, self.name, self._rounding = rng, "", 0.0
        self._fine: list[Array] = []
        self._coarse: list[Array] = []
        self._examples: list[Array] = []

    def next(self, draw: int) -> Reader:
        network = reader(fresh_module(self._maker, self._rng), self._dim, self._output)
        self.name, self._rounding = f"fresh {network.name}", network.rounding
        size = first_grid(self._dim, self._max_degree)
        planes = random_planes(1, self._dim, range(self._dim), self._rng)
        self._fine += [*power_spectra(network.outputs, planes, size)]
        self._coarse += [*power_spectra(network.outputs, planes, coarser_grid(size))]
        self._examples.append(network.outputs(example_points(self._dim)))
        return network

    def start(self) -> ListedSpectrum | None:
        """Give the outputs' spectrum, unless they have a mean, which it could not describe."""
        examples = np.array(self._examples)
        variance_of_mean = examples.var(axis=0).sum() / len(examples)
        if np.sum(examples.mean(axis=0) ** 2) >= _LARGEST_MEAN_OUTPUT * variance_of_mean:
            return None
        powers = np.array(self._fine), np.array(self._coarse)
        found = summarise(*powers, self._dim, self._max_degree, self._rounding)
        variances, trace, deviations = listing(found, self._dim)
        name = f"outputs' spectrum of {self.name}"
        return ListedSpectrum(
            variances, dim=self._dim, trace=trace, deviations=deviations, name=name
        )


def model_target(
    model: nn.Module | Model,
    *,
    dim: int,
    circles: int = 2048,
    output: int | None = None,
    seed: int = 0,
) -> Target:
    """Split the function that a network computes on S^(dim-1) by degree.

    Args:
        model: A torch module, or one run of the built-in network. Later changes to it do not
            reach the result.
        dim: The ambient dimension. The model is given unit vectors in rows.
        circles: How many great circles to read it on. The errors fall as the square root.
        output: Which output to take, if a module has several.
        seed: Decides the circles.

    Returns:
        The function as a target, which a `Problem` can learn. It has the `energies` of the
        degrees that stand out, with their `stderrs`.

    >>> list(model_target(nn.Linear(3, 1, bias=False), dim=3).energies)
    [1]
    """
    dim, seed = limits.require_dim(dim), limits.require_seed(seed)
    circles = limits.require_integer("circles", circles, _FEWEST_CIRCLES, limits.CIRCLES)
    if isinstance(model, ModuleModel):
        model = model.module
    if isinstance(model, Model):
        network = reader(deepcopy(model), dim, output)
        return FunctionTarget(network.outputs, dim, network.name, seed, circles=circles)
    if not isinstance(model, nn.Module):
        raise InputError(f"The model must be a torch module, not {type(model).__name__}.")
    function = ModuleFunction(private_copy(model), output)
    require_fixed_function(function, function.as_inputs(example_points(dim)))
    return FunctionTarget(function.on_array, dim, module_name(model), seed, circles=circles)


def _joined(degrees: list[int]) -> str:
    return ", ".join(map(str, degrees))
