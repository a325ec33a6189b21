"""Time eigenvalue tables beside gpfy, SciPy and mpmath, with each one's accuracy.

Name parts on the command line to run only those.
"""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from unittest.mock import NonCallableMock

import mpmath as mp
import numpy as np
from scipy.special import roots_gegenbauer
from timing import best_time, once, peak_memory

from spectral import Architecture, Problem, as_kernel, kernel_formula, ntk, predict, spectrum
from spectral.eigen.methods import contour

SIZES = [(3, 100), (5, 1000), (20, 100), (100, 50), (784, 30), (4, 10), (11, 300), (3000, 60)]
OWN_ACTIVATIONS = ("x*tanh(softplus(x))", "x*sigmoid(1.702*x)", "atan(x)", "x/sqrt(1+x^2)")


def paper_kernel(t, library=np, depth=4):
    acos = library.acos
    total = 0
    for _ in range(depth):
        angle = acos(t if library is mp else library.clip(t, -1, 1))
        total = (total + t) * (1 - angle / library.pi)
        t = (library.sin(angle) + (library.pi - angle) * t) / library.pi
    return total / 2**depth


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
    import jax

    jax.config.update("jax_enable_x64", True)
    # gpfy imports this only for a table that is not timed, and it does not install on Python 3.15.
    for part in ("", ".substrates", ".substrates.jax"):
        sys.modules.setdefault("tensorflow_probability" + part, NonCallableMock())
    from gpfy.harmonics.utils import funk_hecke_lambda

    def one(k, scale):
        return funk_hecke_lambda(lambda t: paper_kernel(scale * t, jax.numpy), k, dim)

    compiled = jax.jit(jax.vmap(one, (0, None)))
    return lambda: np.asarray(compiled(np.arange(degree + 1), 1.0))


def with_scipy(dim, degree, depth=4):
    with np.errstate(all="ignore"):
        nodes, weights = roots_gegenbauer(2000, dim / 2 - 1)
        weighted = paper_kernel(nodes, depth=depth) * weights / weights.sum()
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


def relu_table(dim, degree, digits=None, *, depth=4, again=False):
    """Unless it is asked for `again`, nothing is kept from the last table of this size."""
    if not again:
        contour._paths.cache_clear()
        contour._second_kind.cache_clear()
    kernel = ntk(Architecture(depth))
    return spectrum(kernel, dim=dim, max_degree=degree, digits=digits).eigenvalues


def tables(dim, degree):
    ours = partial(relu_table, dim, degree)
    exact, seconds, gpfy = ours(35), best_time(ours, 30), with_gpfy(dim, degree)
    cells = [f"{dim}, {degree}", f"{worst(ours(), exact):.0e}", f"{once(gpfy) / seconds:.0f}x"]
    repeated = best_time(partial(ours, again=True), 30)  # Compiled gpfy has met this size too.
    for peer, own in ((gpfy, repeated), (lambda: with_scipy(dim, degree), seconds)):
        cells.append(f"{best_time(peer, 7) / own:.1f}x ({worst(peer(), exact):.0e})")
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


def relu():
    print("| dim, degree | Our error | gpfy, first | gpfy, again | SciPy | mpmath |")
    print("|---" * 6 + "|")
    for size in SIZES:
        tables(*size)


def relu_targets():
    for depth in (3, 4, 5):
        ours = best_time(partial(relu_table, 9, 800, depth=depth), 20)
        ratio = best_time(partial(with_scipy, 9, 800, depth), 5) / ours
        print(f"Depth {depth}, dim 9, degree 800: {ratio:.1f}x SciPy (at least 10).")
    for size in ((4, 10), (784, 30)):
        ratio = best_time(with_gpfy(*size), 20) / best_time(
            partial(relu_table, *size, again=True), 50
        )
        print(f"dim and degree {size}: {ratio:.1f}x compiled gpfy (at least 1).")


def first_table(network, dim, degree):
    """Give the seconds and the worst relative error. It runs in a fresh process, with no cache."""
    spectrum("exp(t)", dim=3, max_degree=2)  # This loads what every table needs.
    found = []
    seconds = once(
        lambda: found.append(spectrum(ntk(network), dim=dim, max_degree=degree, progress=False))
    )
    return seconds, found[0].relative_errors.max()


def fresh(network, dim, degree):
    return peak_memory(first_table, network, dim, degree)[0]


def activations():
    print("| Depth, dim, degree | erf | Each over erf's time (at most 10), with its error |")
    for depth, dim, degree in ((3, 10, 30), (10, 100, 30), (3, 3, 300)):
        erf, _ = fresh(Architecture(depth, "erf"), dim, degree)
        cells = []
        for name in ("tanh", "silu", "softplus", *OWN_ACTIVATIONS):
            seconds, error = fresh(Architecture(depth, name), dim, degree)
            cells.append(f"{name} {seconds / erf:.1f}x ({error:.0e})")
        print(f"| {depth}, {dim}, {degree} | {erf:.3f} s | {', '.join(cells)} |", flush=True)


def fractional_power():
    """A rough target needs a long table, and each node of it a hypergeometric function."""
    for name in ("relu", "relu^1.5", "relu^1.1"):
        problem = Problem("sign(x1)", architecture=Architecture(activation=name))
        _, seconds, _ = peak_memory(predicted_error, problem)
        print(f"predict for sign(x1) with {name}: {seconds:.1f} s.", flush=True)


def predicted_error(problem):
    return predict(problem).table()["predicted"][-1]


def high_degree():
    """Set PYTHONPATH to another checkout to time that one's code."""
    for depth in (1, 2, 4):
        seconds, error = fresh(Architecture(depth, "erf"), 5, 10_000)
        print(
            f"erf, depth {depth}, dim 5, degree 10,000: {seconds:.1f} s ({error:.0e}).", flush=True
        )


def depth():
    print("| Network, at dim 5 and degree 20 | Depth 100 | 300 | 1000 |")
    for settings in (("relu", 2**0.5), ("erf", 2), ("erf", 2, 0.3), ("gelu", 1.5), ("erf", 1, 0.3)):
        times = [fresh(Architecture(n, *settings), 5, 20)[0] for n in (100, 300, 1000)]
        print(f"| {settings} |", " | ".join(f"{own:.2f} s" for own in times), "|", flush=True)


def growth():
    small, large = (best_time(partial(relu_table, 5, degree), 9) for degree in (1000, 10_000))
    print(f"Ten times the degree takes {large / small:.1f}x the time.")
    commands = (
        [Path(sys.executable).with_name("ntk-spectra"), "eigenvalues"],
        [sys.executable, "-c", "import numpy, scipy.special"],
    )
    ours, imports = (best_time(lambda c=c: subprocess.check_output(c), 9) for c in commands)
    print(f"The command takes {ours / imports:.2f}x the time of importing numpy and scipy.special.")


if __name__ == "__main__":
    tables_of_relu = relu, relu_targets, growth
    for part in (*tables_of_relu, other_kernels, activations, fractional_power, high_degree, depth):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
