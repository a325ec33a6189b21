"""The two losses of adversarial training."""

import numpy as np

from spectral.arrays import Array
from spectral.errors import require_choice

LOSSES = ("absolute", "hinge")


def loss_values(loss: str, outputs: Array, labels: Array) -> Array:
    """Give |f - y| or max(0, 1 - yf)."""
    require_choice("loss", loss, LOSSES)
    if loss == "absolute":
        return np.abs(outputs - labels)
    return np.maximum(0, 1 - labels * outputs)


def loss_derivatives(loss: str, outputs: Array, labels: Array) -> Array:
    """Give the loss's derivative in f."""
    if loss == "absolute":
        return np.sign(outputs - labels)
    return -labels * (labels * outputs < 1)
