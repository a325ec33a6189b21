"""The model that a problem trains: its kind, its size, and its starting weights.

The loop and the choice of a step learn of a model only through this file and `Model`.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from network.models.base import Model
from network.models.fully_connected import ManyOutputs, Network
from network.models.initialisation import draw_network, require_pairable, weights_shape
from network.sampling import Stream, batch_size, streams
from network.simulation import Simulation
from spectral import Problem

_ARRAYS_PER_LAYER, _SHARED_ARRAYS = 2, 6
"""A step holds an input and a pre-activation for each layer, and a few arrays for all of them."""
_FLOATS_PER_UNIT_AT_CHECKPOINTS = 1024


class Outline(NamedTuple):
    """What is known of one run's model before it is drawn. Sizes count floats."""

    kind: type[Model]
    weights: int
    activations: int


def outline(problem: Problem, simulation: Simulation) -> Outline:
    """Describe the model, or refuse a width at which it cannot be drawn."""
    architecture, batch = problem.architecture, batch_size(problem)
    require_pairable(simulation.width, problem.initialisation)
    shape = weights_shape(
        architecture, problem.dim, simulation.width, problem.initialisation, batch
    )
    copies, _, units = shape
    in_a_step = batch * (_ARRAYS_PER_LAYER * architecture.depth + _SHARED_ARRAYS)
    activations = copies * units * (in_a_step + _FLOATS_PER_UNIT_AT_CHECKPOINTS)
    if (outputs := problem.domain.outputs) == 1:
        return Outline(Network, math.prod(shape), activations)
    return Outline(ManyOutputs, math.prod(shape) + copies * units * outputs, activations)


def initial_model(
    problem: Problem, simulation: Simulation, runs: Iterable[int], dtype: str, device: str = "cpu"
) -> Model:
    """Draw the runs with these numbers, as they are at step 0."""
    return draw_network(
        problem.architecture,
        problem.dim,
        simulation.width,
        problem.initialisation,
        streams(simulation.seed, runs, Stream.WEIGHTS),
        dtype=dtype,
        device=device,
        batch=batch_size(problem),
        outputs=problem.domain.outputs,
    )
