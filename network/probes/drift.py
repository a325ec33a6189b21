"""How far training moves the weights, the active units and the tangent kernel."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
lazy from scipy.sparse.linalg import svds

from network.models.base import Model
from network.probes.base import Meter, Probe, Readings
from network.simulation import Simulation
from spectral import Problem, limits
from spectral.arrays import Array

_MOST_POINTS = 10_000
_SMALLEST_ITERATIVE_SIZE = 64
"""Below this, a full singular value decomposition is quicker than an iterative one."""
_NORM_TOLERANCE = 1e-3


@dataclass(frozen=True)
class DriftProbe(Probe):
    """Records, for each hidden layer:

    - `weight_movement`: ‖W(t) - W(0)‖₂/‖W(0)‖₂, of the first copy (Lemma 10);
    - `sign_flips`: the share of pre-activations that changed sign (Lemma 11);
    - `kernel_drift`: max|H(t) - H(0)|, over Φ(1) (Proposition 9);
    - `kernel_size`: the mean of H(t)(x, x), over Φ(1).

    H is the layer's tangent kernel, and Φ is the whole kernel at infinite width.

    Args:
        points: How many points the signs and the kernels are read at.
    """

    points: int = 64

    def bytes(self, problem: Problem, simulation: Simulation) -> float:
        width, depth = simulation.width, problem.architecture.depth
        return 8 * width * (depth * width + 2 * problem.dim)

    def attach(
        self, network: Model, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        count = limits.require_integer("points", self.points, 1, _MOST_POINTS)
        points, _ = problem.domain.draw(count, rng)
        trace = problem.whole_kernel.trace

        def state() -> tuple[list[Tensor], Tensor, Array]:
            layers = network.hidden_layers(points)
            signs = torch.stack([layer.pre_activations > 0 for layer in layers])
            kernels = network.tangent_kernel(points)[: len(layers)] / trace
            return [layer.matrix for layer in layers], signs, kernels

        views, first_signs, first_kernels = state()
        first_matrices = [view.clone() for view in views]
        norms = np.array([_spectral_norm(matrix) for matrix in first_matrices])

        def read() -> Readings:
            matrices, signs, kernels = state()
            moved = [_spectral_norm(a - b) for a, b in zip(matrices, first_matrices, strict=True)]
            return {
                "weight_movement": moved / norms,
                "sign_flips": (signs != first_signs).flatten(1).double().mean(dim=1).cpu().numpy(),
                "kernel_drift": np.abs(kernels - first_kernels).max(axis=(1, 2)),
                "kernel_size": np.einsum("lii->l", kernels) / len(points),
            }

        return read


def _spectral_norm(matrix: Tensor) -> float:
    values = matrix.cpu().numpy()
    if not values.any():
        return 0.0
    if min(values.shape) < _SMALLEST_ITERATIVE_SIZE:
        return float(np.linalg.norm(values, 2))
    start = np.random.default_rng(0).standard_normal(min(values.shape))
    [largest] = svds(values, k=1, tol=_NORM_TOLERANCE, v0=start, return_singular_vectors=False)
    return float(largest)
