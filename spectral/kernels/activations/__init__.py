"""Activations and their Gaussian averages. `reading.py` lists the names."""

from spectral.kernels.activations.base import Activation
from spectral.kernels.activations.closed_forms import Cos, Erf, Gelu, LeakyRelu, ReluPower, Sin
from spectral.kernels.activations.elu import Elu
from spectral.kernels.activations.reading import ActivationLike, read_activation
from spectral.kernels.activations.smooth import FormulaActivation

__all__ = [
    "Activation",
    "ActivationLike",
    "Cos",
    "Elu",
    "Erf",
    "FormulaActivation",
    "Gelu",
    "LeakyRelu",
    "ReluPower",
    "Sin",
    "read_activation",
]
