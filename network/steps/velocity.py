"""Momentum for the compiled steps, which touch only the rows of active units.

Momentum moves every weight at every step. Let d be the descent direction, v <- μv + d the velocity,
and Q_t = η_t + μ·Q_(t+1) all that step t's direction will move the weights within a stretch of
steps. The weights are held as where they are heading, A, and the velocity as V:

    A += Q_t·d,     V += d/μ^t,     and step t's true weights are A - μ^t·Q_t·V.

Neither changes where d is 0. After the stretch's last step, A is the true weights again.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from network.models.fully_connected import Network
from network.models.layout import aligned_zeros
from spectral.arrays import Array

_LARGEST_GAIN = 1e9
"""A stretch ends before 1/μ^t passes this, which is far inside float32's range."""


class Gains(NamedTuple):
    """What each step does to the weights A and the velocity V.

    Before step t, and once more after the last: A += push·V, and then V *= keep. The step reads
    the weights A + lag·V, and adds its descent direction to each with a gain of its own.
    """

    rates: Array
    momentum: float
    push: Array
    keep: Array
    lag: Array
    to_weights: Array
    to_velocity: Array


def at_rest(network: Network) -> Network:
    """Give a velocity of 0, laid out as the network's weights are."""
    if network.weights.is_cuda:
        weights = torch.zeros_like(network.weights)
    else:
        dtype = network.weights.numpy().dtype
        weights = torch.from_numpy(aligned_zeros(tuple(network.weights.shape), dtype))
    return replace(network, weights=weights, readout=torch.zeros_like(network.readout))


def plain_gains(rates: Array) -> Gains:
    """Add each direction straight to the weights."""
    rates, steps = np.array(rates, dtype=float), len(rates)
    push, keep = np.zeros(steps + 1), np.ones(steps + 1)
    return Gains(rates, 0.0, push, keep, np.zeros(steps), rates.copy(), np.zeros(steps))


def eager_gains(rates: Array, momentum: float) -> Gains:
    """Move all weights after each step, which suits a batch that makes most units active."""
    gains = plain_gains(rates)._replace(momentum=momentum)
    gains.push[1:], gains.keep[1:] = rates, momentum
    gains.to_weights[:], gains.to_velocity[:] = 0, 1
    return gains


def lazy_gains(rates: Array, momentum: float) -> Gains:
    """Move all weights only between stretches, by the formulas above."""
    gains = plain_gains(rates)._replace(momentum=momentum)
    length = 1 + int(math.log(_LARGEST_GAIN) / -math.log(momentum))
    for start in range(0, len(rates), length):
        own = slice(start, start + length)
        decays = momentum ** np.arange(len(rates[own]))
        totals = np.cumsum((rates[own] * decays)[::-1])[::-1] / decays
        gains.lag[own] = -decays * totals
        gains.to_weights[own], gains.to_velocity[own] = totals, 1 / decays
        # The stretch before has left its decay to be applied here.
        gains.push[start] = gains.keep[start] * totals[0]
        gains.keep[start + len(totals)] = momentum * decays[-1]
    return gains
