"""The finite network's own tangent kernel, and how far training moves it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from network.models.fully_connected import Network, unit_rows
from network.probes.error import Meter, Probe
from network.simulation import Simulation
from spectral import Problem, limits
from spectral.arrays import Array


def empirical_ntk(network: Network, points: Any) -> Array:
    """Give one run's H^(l)(x, x') = ⟨o, o'⟩·⟨g, g'⟩, of shape (trained layers, n, n).

    Here o is the layer's input and g = ∂f/∂h_l, so no Jacobian is needed. Rows are put on the
    sphere first, as in `gram_matrix`.
    """
    size, layers = len(points), network.architecture.trained_layers
    entries = size**2 * (len(layers) + 4 * network.copies)
    entries += size * network.width * network.copies * (2 * len(layers) + 4)
    limits.require_memory("The empirical NTK", entries * network.weights.element_size())
    passes = list(network.layers(unit_rows(points)))
    kernels = network.weights.new_empty(len(layers), size, size)
    for layer, inputs, gradients in network.backward(passes, kernels.new_ones(1, size)):
        kernels[layer - 1] = ((inputs @ inputs.mT) * (gradients @ gradients.mT)).sum(dim=0)
    return kernels.cpu().numpy()


def _spectral_norm(matrix: torch.Tensor) -> float:
    from scipy.sparse.linalg import svds

    values = matrix.cpu().numpy()
    if not values.any():
        return 0.0
    if min(values.shape) < 64:
        return float(np.linalg.norm(values, 2))
    start = np.random.default_rng(0).standard_normal(min(values.shape))
    return float(svds(values, k=1, tol=1e-3, v0=start, return_singular_vectors=False)[0])


@dataclass(frozen=True)
class DriftProbe(Probe):
    """Records, for each hidden layer and on a sample of `points` points:

    - `weight_movement`: ‖W(t) - W(0)‖₂/‖W(0)‖₂, of the first copy (Lemma 10);
    - `sign_flips`: the share of pre-activations that changed sign (Lemma 11);
    - `kernel_drift`: max|H(t) - H(0)|, over Φ(1) (Proposition 9);
    - `kernel_size`: the mean of H(t)(x, x), over Φ(1).
    """

    points: int = 64

    def bytes(self, problem: Problem, simulation: Simulation) -> float:
        return (
            8 * simulation.width * (problem.architecture.depth * simulation.width + 2 * problem.dim)
        )

    def attach(
        self, network: Network, problem: Problem, simulation: Simulation, rng: np.random.Generator
    ) -> Meter:
        points, _ = problem.domain.draw(
            limits.require_integer("points", self.points, 1, 10_000), rng
        )
        depth, trace = problem.architecture.depth, problem.whole_kernel.trace

        def state() -> tuple[list[torch.Tensor], torch.Tensor, Array]:
            matrices = [network.matrix(layer)[0, :-1] for layer in range(1, depth + 1)]
            signs = torch.stack([before > 0 for _, before in network.layers(points)][:depth])
            return matrices, signs, empirical_ntk(network, points)[:depth] / trace

        views, first_signs, first_kernels = state()
        first_matrices = [view.clone() for view in views]
        norms = np.array([_spectral_norm(matrix) for matrix in first_matrices])

        def read() -> dict[str, Array]:
            matrices, signs, kernels = state()
            moved = [_spectral_norm(a - b) for a, b in zip(matrices, first_matrices, strict=True)]
            return {
                "weight_movement": moved / norms,
                "sign_flips": (signs != first_signs).flatten(1).double().mean(dim=1).cpu().numpy(),
                "kernel_drift": np.abs(kernels - first_kernels).max(axis=(1, 2)),
                "kernel_size": np.einsum("lii->l", kernels) / len(points),
            }

        return read
