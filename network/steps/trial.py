"""Try a step on a GPU before trusting it."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from network.models.initialisation import initialise
from network.steps.base import Step
from network.steps.dense import DenseStep
from network.steps.devices import summary, working_on
from spectral import Architecture, sample_sphere
from spectral.arrays import Array
from spectral.dynamics.optimiser import Momentum, Sgd

_ARCHITECTURE = Architecture(2, "relu", weight_std=1.3, bias_std=0.4, train_readout=True)
_CASES = (
    (_ARCHITECTURE, Sgd(batch_size=1)),
    (replace(_ARCHITECTURE, activation="erf", residual=0.7), Momentum(batch_size=1, momentum=0.5)),
)
"""Between them these take every branch of the kernels."""
_WIDTH = 140
"""It spans several tiles of the Triton kernels, and is a multiple of none."""
_RUNS, _STEPS, _DIM, _RATE = 2, 3, 3, 0.2
"""The first step is plain, the second is recorded, and the third replays it on new samples."""
_TOLERANCES = {"float32": 1e-3, "float64": 1e-9}
"""How far the card's update may lie from the CPU's, as a share of the largest update."""


@cache
def trial_failure(card: str, step: type[Step], dtype: str) -> str | None:
    """Take a few tiny steps on the card and on the CPU, and say what went wrong, if anything."""
    expected = _update("cpu", DenseStep, dtype)
    try:
        with working_on(card):
            found = _update(card, step, dtype)
    except torch.OutOfMemoryError:
        raise  # This may pass, so it must not be remembered.
    except Exception as error:  # Drivers, compilers and Triton raise errors of every class.
        return f"A trial step on {card} failed with {summary(error)}"
    if not np.abs(found - expected).max() <= _TOLERANCES[dtype] * np.abs(expected).max():
        return f"A trial step on {card} gave other numbers than the CPU."
    return None


def _update(device: str, step: type[Step], dtype: str) -> Array:
    """Give the change that the trial's steps make in the weights and in the outputs."""
    return np.concatenate([_change(device, step, dtype, *case) for case in _CASES])


def _change(
    device: str, step: type[Step], dtype: str, architecture: Architecture, optimiser: Sgd
) -> Array:
    rng = np.random.default_rng(0)
    network = initialise(
        architecture,
        dim=_DIM,
        width=_WIDTH,
        init="mirrored",
        seed=rng.spawn(_RUNS),
        dtype=dtype,
        device=device,
    )
    points = sample_sphere(_RUNS * _STEPS, dim=_DIM, rng=rng).reshape(_RUNS, _STEPS, 1, _DIM)
    labels = rng.standard_normal((_RUNS, _STEPS, 1))

    def state() -> Array:
        # Outputs come from other kernels than the step's, and checkpoints depend on them.
        parts = network.weights, network.readout, network(points.reshape(-1, _DIM))
        return torch.cat([part.ravel() for part in parts]).cpu().numpy()

    before = state()
    step(network, optimiser).advance(points, labels, np.full(_STEPS, _RATE))
    return state() - before
