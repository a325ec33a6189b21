"""β_k by adaptive float64 quadrature, for a kernel that has no formula."""

import math
from itertools import islice

import numpy as np
lazy from scipy.integrate import quad_vec

from spectral.arrays import Array
from spectral.eigen.methods.estimate import EPS, Estimate, Request
from spectral.numerics.arithmetic import precision
from spectral.numerics.quadrature_rules import angle_mass
from spectral.numerics.sphere import gegenbauer_sequence, multiplicities
from spectral.numerics.unbounded_floats import UnboundedFloats

_LARGEST_MULTIPLICITY = 1e32
"""Beyond this N_k, float64 samples hold no digit of β_k."""


def sampled(request: Request) -> Estimate:
    """Integrate against orthonormal polynomials, so that one absolute error serves them all."""
    dim = request.dim
    counts = [n for n in multiplicities(request.max_degree, dim=dim) if n < _LARGEST_MULTIPLICITY]
    norms = np.sqrt(np.array(counts, dtype=float))
    with precision(64):
        mass = float(angle_mass(dim))

    def integrand(angle: float) -> Array:
        cosine = math.cos(angle)
        scale = float(request.kernel(cosine)) * math.sin(angle) ** (dim - 2) / mass
        sequence = gegenbauer_sequence(cosine, dim=dim, scale=scale)
        return np.asarray(norms * list(islice(sequence, len(norms))))

    # Uneven first pieces keep a symmetric or narrow feature from slipping between the nodes.
    pieces = math.pi * np.linspace(0, 1, 24 + len(norms) // 4)[1:-1] ** 1.3
    values, error = quad_vec(
        integrand, 0, math.pi, epsabs=0, epsrel=1e-15, norm="max", points=pieces, limit=2000
    )
    # SciPy's estimate gets a margin, and the rounding of the power and of the recurrence is added.
    error = 4 * error + EPS * (dim + len(norms)) * np.abs(values).max()
    error += request.kernel.hints.value_error * np.abs(request.kernel(np.linspace(-1, 1, 65))).max()
    with np.errstate(divide="ignore"):
        found = Estimate.of_floats(UnboundedFloats.of(values / norms), np.log(error / norms))
    return Estimate.nothing(request.max_degree).improved(found)
