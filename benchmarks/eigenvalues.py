"""Time eigenvalue tables beside gpfy, SciPy and mpmath, with each one's accuracy."""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import jax
import mpmath as mp
import numpy as np
from scipy.special import roots_gegenbauer
from timing import best_time, once

from spectral import Architecture, as_kernel, kernel_formula, ntk, spectrum

jax.config.update("jax_enable_x64", True)
SIZES = [(3, 100), (5, 1000), (20, 100), (100, 50), (784, 30), (4, 10), (11, 300), (3000, 60)]


def paper_kernel(t, library=np):
    acos = library.acos
    total = 0
    for _ in range(4):
        angle = acos(t if library is mp else library.clip(t, -1, 1))
        total = (total + t) * (1 - angle / library.pi)
        t = (library.sin(angle) + (library.pi - angle) * t) / library.pi
    return total / 16


def polynomials(t, dim, degree):
    previous, current = 1 + 0 * t, t
    yield previous
    for k in range(1, degree + 1):
        yield current
        previous, current = (
            current,
            ((2 * k + dim - 2) * t * current - k * previous) / (k + dim - 2),
        )


def with_gpfy(dim, degree):
    """Compile once for all degrees. The kernel is an argument, so nothing is folded away."""
    from gpfy.harmonics.utils import funk_hecke_lambda

    def one(k, scale):
        return funk_hecke_lambda(lambda t: paper_kernel(scale * t, jax.numpy), k, dim)

    compiled = jax.jit(jax.vmap(one, (0, None)))
    return lambda: np.asarray(compiled(np.arange(degree + 1), 1.0))


def with_scipy(dim, degree):
    with np.errstate(all="ignore"):
        nodes, weights = roots_gegenbauer(2000, dim / 2 - 1)
        weighted = paper_kernel(nodes) * weights / weights.sum()
        return np.array([row @ weighted for row in polynomials(nodes, dim, degree)])


def with_mpmath(kernel, dim, degrees, digits):
    """Cache the weighted kernel at each node. No digits are added for cancellation."""
    with mp.workdps(digits):
        weighted = cache(lambda a: (mp.cos(a), kernel(mp.cos(a)) * mp.sin(a) ** (dim - 2)))

        def integrand(angle, degree):
            cosine, weight = weighted(angle)
            return weight * list(polynomials(cosine, dim, degree))[-1]

        mass = mp.beta(0.5, mp.mpf(dim - 1) / 2)
        return [
            mp.quad(partial(integrand, degree=k), [0, mp.pi / 2, mp.pi]) / mass for k in degrees
        ]


def worst(values, exact):
    with mp.workdps(40):
        return np.max(
            [float(abs(value / e - 1)) for value, e in zip(values, exact, strict=True) if e]
        )


def tables(dim, degree):
    def ours(digits=None):
        return spectrum(ntk(Architecture()), dim=dim, max_degree=degree, digits=digits).eigenvalues

    exact, seconds, gpfy = ours(35), best_time(ours, 30), with_gpfy(dim, degree)
    cells = [f"{dim}, {degree}", f"{worst(ours(), exact):.0e}", f"{once(gpfy) / seconds:.0f}x"]
    for peer in (gpfy, lambda: with_scipy(dim, degree)):
        cells.append(f"{best_time(peer, 7) / seconds:.1f}x ({worst(peer(), exact):.0e})")
    # A long table is timed on evenly spaced degrees, and multiplied up.
    found, sample = [], range(0, degree + 1, 1 + degree // 101 * 10)
    slow = once(
        lambda: found.extend(with_mpmath(partial(paper_kernel, library=mp), dim, sample, 30))
    )
    slow *= (degree + 1) / len(sample)
    cells.append(f"{slow / best_time(lambda: ours(30)):.0f}x ({worst(found, exact[sample]):.0e})")
    print("|", " | ".join(cells), "|", flush=True)
    print(f"({seconds * 1e3:.2f} ms)", file=sys.stderr)


def other_kernels():
    import sympy

    names = ("leaky_relu(0.1)", "abs", "erf", "gelu", "sin")
    kernels = [ntk(Architecture(2, name, bias_std=0.3)) for name in names]
    for kernel in [
        *kernels,
        *map(as_kernel, ("laplace", "gaussian", "polynomial(30)", "arc_cosine", "two_layer")),
    ]:
        function = sympy.lambdify("t", kernel_formula(kernel), "mpmath", cse=True)
        seconds = best_time(lambda k=kernel: spectrum(k, dim=10, max_degree=30))
        slow = once(lambda f=function: with_mpmath(f, 10, range(31), 25))
        print(f"{kernel}: {slow / seconds:.0f}x mpmath.quad at 25 working digits")


def main():
    print("| dim, degree | Our error | gpfy, first | gpfy, again | SciPy | mpmath |")
    print("|---" * 6 + "|")
    for size in SIZES:
        tables(*size)
    other_kernels()
    kernel = ntk(Architecture())
    small, large = (
        best_time(lambda k=k: spectrum(kernel, dim=5, max_degree=k), 9) for k in (1000, 10_000)
    )
    print(f"Ten times the degree takes {large / small:.1f}x the time.")
    commands = (
        [Path(sys.executable).with_name("ntk-spectra"), "eigenvalues"],
        [sys.executable, "-c", "import numpy, scipy.special"],
    )
    ours, imports = (best_time(lambda c=c: subprocess.check_output(c), 9) for c in commands)
    print(f"The command takes {ours / imports:.2f}x the time of importing numpy and scipy.special.")


if __name__ == "__main__":
    main()
