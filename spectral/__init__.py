"""Theory: kernels on the sphere, their spectra, targets, and predicted learning curves."""

from spectral.architecture import Architecture
from spectral.bounds import remark5_horizon
from spectral.custom_kernels import (
    arc_cosine_kernel,
    as_kernel,
    gaussian_kernel,
    laplace_kernel,
    polynomial_kernel,
    two_layer_kernel,
)
from spectral.data import Dataset
from spectral.data_files import load_data
from spectral.errors import AccuracyWarning, DivergenceError, InputError
from spectral.gram import GramSpectrum, gram_matrix, gram_spectrum
from spectral.grids import spectrum_grid
from spectral.kernels import Kernel
from spectral.network_kernels import initial_kernel, nngp, ntk
from spectral.planning import best_lr, plan, steps_to_error
from spectral.predictions import Prediction, predict, stable_lr
from spectral.problem import Problem
from spectral.ridge import ridge_curve
from spectral.robust import RobustInterpolant, lift
from spectral.sign import minimax_sign_polynomial, sign_polynomial, uncompressed_sign_polynomial
from spectral.spectra import Spectrum, spectrum
from spectral.sphere import gegenbauer, multiplicity, sample_sphere
from spectral.symbolic import exact_eigenvalues, kernel_formula, taylor_coefficients
from spectral.tables import Table
from spectral.target_sources import as_target
from spectral.targets import Target

__all__ = [
    "AccuracyWarning",
    "Architecture",
    "Dataset",
    "DivergenceError",
    "GramSpectrum",
    "InputError",
    "Kernel",
    "Prediction",
    "Problem",
    "RobustInterpolant",
    "Spectrum",
    "Table",
    "Target",
    "arc_cosine_kernel",
    "as_kernel",
    "as_target",
    "best_lr",
    "exact_eigenvalues",
    "gaussian_kernel",
    "gegenbauer",
    "gram_matrix",
    "gram_spectrum",
    "initial_kernel",
    "kernel_formula",
    "laplace_kernel",
    "lift",
    "load_data",
    "minimax_sign_polynomial",
    "multiplicity",
    "nngp",
    "ntk",
    "plan",
    "polynomial_kernel",
    "predict",
    "remark5_horizon",
    "ridge_curve",
    "sample_sphere",
    "sign_polynomial",
    "spectrum",
    "spectrum_grid",
    "stable_lr",
    "steps_to_error",
    "taylor_coefficients",
    "two_layer_kernel",
    "uncompressed_sign_polynomial",
]
