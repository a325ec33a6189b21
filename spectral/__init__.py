"""Theory: kernels on the sphere, their spectra, targets, and predicted learning curves."""

from spectral.data.dataset import Dataset
from spectral.data.files import load_data
from spectral.domains.listed.files import load_spectrum
from spectral.domains.listed.spectrum import ListedSpectrum
from spectral.dynamics.schedule import Checkpoints, ScheduleLike
from spectral.eigen.gram import GramSpectrum, gram_matrix, gram_spectrum
from spectral.eigen.grids import spectrum_grid
from spectral.eigen.spectra import Spectrum, spectrum
from spectral.eigen.symbolic import exact_eigenvalues, kernel_formula, taylor_coefficients
from spectral.errors import AccuracyWarning, DivergenceError, InputError
from spectral.kernels.activations import ActivationLike
from spectral.kernels.architecture import Architecture
from spectral.kernels.base import Kernel
from spectral.kernels.classical import arc_cosine_kernel, laplace_kernel, matern_kernel
from spectral.kernels.named import (
    KernelLike,
    as_kernel,
    gaussian_kernel,
    polynomial_kernel,
    two_layer_kernel,
)
from spectral.kernels.networks import initial_kernel, nngp, ntk
from spectral.numerics.sphere import gegenbauer, multiplicity, sample_sphere
from spectral.predictions.bounds import remark5_horizon
from spectral.predictions.curve import Prediction, predict
from spectral.predictions.planning import best_lr, plan, steps_to_error
from spectral.predictions.regressor import KernelRegressor
from spectral.predictions.ridge import ridge_curve
from spectral.predictions.stability import stable_lr
from spectral.problem import Problem
from spectral.robust.interpolant import RobustInterpolant, lift
from spectral.robust.sign import (
    minimax_sign_polynomial,
    sign_polynomial,
    uncompressed_sign_polynomial,
)
from spectral.tables import Table
from spectral.targets.base import Target
from spectral.targets.named import TargetLike, as_target

__all__ = [
    "AccuracyWarning",
    "ActivationLike",
    "Architecture",
    "Checkpoints",
    "Dataset",
    "DivergenceError",
    "GramSpectrum",
    "InputError",
    "Kernel",
    "KernelLike",
    "KernelRegressor",
    "ListedSpectrum",
    "Prediction",
    "Problem",
    "RobustInterpolant",
    "ScheduleLike",
    "Spectrum",
    "Table",
    "Target",
    "TargetLike",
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
    "load_spectrum",
    "minimax_sign_polynomial",
    "matern_kernel",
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
