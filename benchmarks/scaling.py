"""Time every command and public function at a usual size and at ten times that, with memory.

python benchmarks/scaling.py [words that select jobs]
"""

import contextlib
import io
import os
import shlex
import sys
import tempfile
from collections import deque
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from timing import high_water_mark, once
from torch import nn
from torch.optim import Adam

import network as net
import spectral as sp
import validation as val
from ntk_spectra.main import main as run_command

ARCH, RNG = sp.Architecture(), np.random.default_rng(0)
PHI, QUIET = sp.ntk(ARCH), {"progress": False}
FOUR = net.Simulation(runs=4)


@cache
def points(size, dim=20):
    return sp.sample_sphere(size, dim=dim, rng=RNG)


def data(size, dim=20):
    return sp.Dataset(points(size, dim), np.sign(points(size, dim)[:, 0]))


@cache
def csv_file(size):
    np.savetxt(f"{size}.csv", np.column_stack([points(size), data(size).labels]), delimiter=",")
    return f"{size}.csv"


def module(width=100, depth=2):
    hidden = [part for _ in range(depth - 1) for part in (nn.Linear(width, width), nn.ReLU())]
    return nn.Sequential(nn.Linear(5, width), nn.ReLU(), *hidden, nn.Linear(width, 1))


def command(line):
    quiet = io.StringIO()
    with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
        try:
            run_command(shlex.split(line))
        except SystemExit as stop:
            assert stop.code == 0, quiet.getvalue()


def sweep(cells):
    Path("s.toml").write_text(f'target = "x1"\nwidth = 100\nruns = 4\nseed = {list(range(cells))}')
    command(f"sweep s.toml --out {tempfile.mkdtemp(dir='.')}")


def problem(steps=2000, **options):
    return sp.Problem("x1*x2", steps=steps, **options)


def power_law(size):
    ranks = np.arange(1.0, size + 1)
    columns = np.column_stack([ranks**-2, ranks**-3])
    np.savetxt("modes.csv", columns, delimiter=",", header="eigenvalue,energy", comments="")
    return sp.predict(sp.Problem(sp.load_spectrum("modes.csv", complete=True))).table()


def runs(count=4):
    return net.Simulation(200, count)


def two_layer(width):
    return net.TwoLayer.draw(dim=21, width=width)


SAVE = "--out out --overwrite"
ATTACK = {"radius": 0.1, "loss": "hinge"}
# Each job: its usual size, the power of the size that it needs, and the work.
JOBS = {
    "eigenvalues: degree": (1000, 1, lambda n: command(f"eigenvalues --max-degree {n}")),
    "eigenvalues: dim": (1000, 0, lambda n: command(f"eigenvalues --dim {n}")),
    "eigenvalues: depth": (10, 1, lambda n: command(f"eigenvalues --depth {n}")),
    "eigenvalues: digits": (30, 2.6, lambda n: command(f"eigenvalues --digits {n}")),
    "eigenvalues --data: points": (
        300,
        3,
        lambda n: command(f"eigenvalues --data {csv_file(n)} --labels -1"),
    ),
    "target: terms": (
        100,
        1,
        lambda n: command("target --dim 1000 " + "+".join(f"x{i}^2*x1" for i in range(1, n))),
    ),
    "predict: steps of 1/t": (
        10**5,
        1,
        lambda n: command(f"predict --target x1 --schedule inverse --steps {n}"),
    ),
    "plan: dim": (10, 0, lambda n: command(f"plan --target x1 --dim {n} --noise 0 --lr 4")),
    "eigenvalues, cube: dim": (1000, 1, lambda n: command(f"eigenvalues --domain cube --dim {n}")),
    "eigenvalues, cube: degree": (
        100,
        2,
        lambda n: command(f"eigenvalues --domain cube --dim 2000 --max-degree {n}"),
    ),
    "forecast: width": (
        10**4,
        0,
        lambda n: command(f"forecast --target x1 --depth 2 --steps 200 --width {n}"),
    ),
    "forecast: steps": (
        200,
        1,
        lambda n: val.forecast(sp.Problem("x1", steps=n), width=4000, **QUIET),
    ),
    "plan_at_width: width": (
        2000,
        0,
        lambda n: val.plan_at_width(sp.Problem("x1", lr=3, noise=0), width=n, error=0.5, **QUIET),
    ),
    "find_width: steps": (
        200,
        1,
        lambda n: val.find_width(sp.Problem("x1", lr=3, noise=0, steps=n), error=0.1, **QUIET),
    ),
    "plan, with remedies: dim": (100, 0, lambda n: command(f"plan --target x1*x2*x3 --dim {n}")),
    "plan, cube: dim": (100, 1, lambda n: command(f"plan --domain cube --target x1*x2 --dim {n}")),
    "plan, momentum: steps": (10**5, 0, lambda n: sp.plan(problem(n, momentum=0.9))),
    "predict, momentum: steps of 1/t": (
        10**4,
        1,
        lambda n: sp.predict(problem(n, momentum=0.9, schedule="inverse")),
    ),
    "predict, momentum: points": (300, 2, lambda n: sp.predict(sp.Problem(data(n), momentum=0.9))),
    "load_spectrum, ListedSpectrum: eigenvalues": (10**4, 1, power_law),
    "train, momentum, residual: steps": (
        500,
        1,
        lambda n: net.train(
            problem(n, architecture=sp.Architecture(residual=0.5), lr=0.01, momentum=0.9),
            runs(),
            **QUIET,
        ),
    ),
    "ridge: size": (100, 3, lambda n: command(f"ridge --target x1 --runs 4 --sizes 10,{n}")),
    "ridge: runs": (20, 1, lambda n: command(f"ridge --target x1 --sizes 10,100 --runs {n}")),
    "validate: steps": (
        2000,
        1,
        lambda n: command(f"validate --target x1 --width 200 --steps {n} {SAVE}"),
    ),
    "validate: width": (
        200,
        2,
        lambda n: command(f"validate --target x1 --runs 2 --width {n} {SAVE}"),
    ),
    "redraw: times": (1, 1, lambda n: [command("redraw out a.pdf --overwrite") for _ in range(n)]),
    "reproduce: times": (
        1,
        1,
        lambda n: [command(f"reproduce sign-polynomial {SAVE}") for _ in range(n)],
    ),
    "adversarial: steps": (
        1000,
        1,
        lambda n: command(f"adversarial --radius 0.3 --steps {n} {SAVE}"),
    ),
    "sweep: cells": (4, 1, sweep),
    "ntk, nngp, initial_kernel: cosines": (
        10**5,
        1,
        lambda n: [
            k(np.linspace(-1, 1, n))
            for k in (PHI, sp.nngp(ARCH), sp.initial_kernel(ARCH, "symmetric"))
        ],
    ),
    "spectrum, series: degree": (
        20,
        2,
        lambda n: sp.spectrum(PHI, dim=5, max_degree=n, method="series"),
    ),
    "spectrum, gelu: degree": (
        100,
        2,
        lambda n: sp.spectrum(sp.ntk(sp.Architecture(4, "gelu")), dim=100, max_degree=n),
    ),
    "spectrum, tanh: degree": (
        10,
        2,
        lambda n: sp.spectrum(sp.ntk(sp.Architecture(4, "tanh")), dim=20, max_degree=n),
    ),
    "named kernels: degree": (
        100,
        2,
        lambda n: [
            sp.spectrum(k, dim=9, max_degree=n)
            for k in (
                sp.laplace_kernel(),
                sp.gaussian_kernel(),
                sp.polynomial_kernel(),
                sp.arc_cosine_kernel(),
                sp.matern_kernel(),
                sp.two_layer_kernel(),
            )
        ],
    ),
    "as_kernel: terms": (
        100,
        1,
        lambda n: sp.as_kernel("+".join(f"exp(t/{i + 1})" for i in range(n))),
    ),
    "spectrum, softplus: degree": (
        30,
        2,
        lambda n: sp.spectrum(sp.ntk(sp.Architecture(3, "softplus")), dim=10, max_degree=n),
    ),
    "spectrum, erf: depth": (
        100,
        1,
        lambda n: sp.spectrum(sp.ntk(sp.Architecture(n, "erf", 2)), dim=5, max_degree=20),
    ),
    "spectrum_grid: dims": (
        5,
        1,
        lambda n: sp.spectrum_grid(ARCH, dims=range(2, n + 2), max_degree=20),
    ),
    "Table.render: rows": (
        1000,
        1,
        lambda n: [
            sp.Table.of({"a": np.arange(n) / 3}).render(f) for f in ("text", "csv", "json", "latex")
        ],
    ),
    "exact_eigenvalues: degree": (
        5,
        2,
        lambda n: sp.exact_eigenvalues(sp.ntk(sp.Architecture(1)), max_degree=n),
    ),
    "kernel_formula, taylor_coefficients: order": (
        3,
        2,
        lambda n: sp.taylor_coefficients(sp.ntk(sp.Architecture(1)), max_order=n),
    ),
    "gegenbauer, multiplicity: degree": (
        1000,
        1,
        lambda n: (sp.gegenbauer(n, points(1000)[:, 0], dim=9), sp.multiplicity(n, dim=784)),
    ),
    "sample_sphere, lift: points": (
        10**4,
        1,
        lambda n: sp.lift(sp.sample_sphere(n, dim=20, rng=RNG)),
    ),
    "as_target, function: dim": (10, 1.5, lambda n: sp.as_target("sin(x1)", dim=n)),
    "predict: constant steps": (10**6, 0, lambda n: sp.predict(problem(n))),
    "predict, on data: points": (200, 3, lambda n: sp.predict(sp.Problem(data(n)))),
    "best_lr, stable_lr: steps": (2000, 0, lambda n: sp.best_lr(problem(n))),
    "steps_to_error, remark5_horizon: 1/error": (
        2,
        0,
        lambda n: [
            f(problem(noise=0), error=1 / n) for f in (sp.steps_to_error, sp.remark5_horizon)
        ],
    ),
    "ridge_curve: sizes": (
        10,
        1,
        lambda n: sp.ridge_curve(problem(), sizes=np.geomspace(9, 1e4, n)),
    ),
    "predict, on large data: points": (2000, 2, lambda n: sp.predict(sp.Problem(data(n)))),
    "predict, held out: points": (
        1000,
        2,
        lambda n: sp.predict(sp.Problem(data(n).split(0.2), batch_size=None)).scores,
    ),
    "KernelRegressor: points": (
        500,
        3,
        lambda n: sp.KernelRegressor(PHI, data(n)).variance(data(n).points[:100]),
    ),
    "load_data: rows": (2000, 1, lambda n: sp.load_data(csv_file(n), labels=-1)),
    "gram_matrix: points": (500, 2, lambda n: sp.gram_matrix(PHI, points(n))),
    "gram_spectrum: points": (1000, 2, lambda n: sp.gram_spectrum(PHI, points(n), count=10)),
    "sign polynomials: 1/gap": (
        20,
        2,
        lambda n: [
            f(1 / n, 0.01).error for f in (sp.sign_polynomial, sp.uncompressed_sign_polynomial)
        ],
    ),
    "minimax_sign_polynomial: 1/gap": (10, 3, lambda n: sp.minimax_sign_polynomial(1 / n, 0.01)),
    "RobustInterpolant: points": (10, 2, lambda n: sp.RobustInterpolant(data(n), radius=0.05)),
    "initialise: width": (400, 2, lambda n: net.initialise(ARCH, dim=5, width=n)),
    "empirical_ntk: points": (
        200,
        2,
        lambda n: net.empirical_ntk(net.initialise(ARCH, dim=20, width=500), points(n)),
    ),
    "empirical_ntk: points, a module": (
        500,
        2,
        lambda n: net.empirical_ntk(module(), points(n, 5)),
    ),
    "empirical_ntk, trained_layers: layers": (
        10,
        1,
        lambda n: (
            net.empirical_ntk(module(64, n), points(200, 5)),
            net.trained_layers(module(64, n)),
        ),
    ),
    "model_spectrum: width": (
        100,
        2,
        lambda n: net.model_spectrum(module(n), dim=5, max_degree=6, **QUIET),
    ),
    "model_spectrum: fresh modules' width": (
        50,
        2,
        lambda n: net.model_spectrum(lambda: module(n), dim=5, max_degree=6, **QUIET),
    ),
    "model_target: circles": (2048, 1, lambda n: net.model_target(module(), dim=5, circles=n)),
    "train: a module's steps, Adam": (
        200,
        1,
        lambda n: net.train(problem(n, lr=0.001), FOUR, model=module, optimiser=Adam, **QUIET),
    ),
    "validate: a module's steps": (
        200,
        1,
        lambda n: val.validate(problem(n, lr=0.03), FOUR, model=module, **QUIET),
    ),
    "train: runs": (10, 1, lambda n: net.train(problem(), runs(n), **QUIET)),
    "train: dim": (100, 1, lambda n: net.train(problem(dim=n), runs(), **QUIET)),
    "train: batch": (10, 1, lambda n: net.train(problem(200, batch_size=n), runs(), **QUIET)),
    "validate: checkpoints": (
        20,
        1,
        lambda n: val.validate(problem(), net.Simulation(200, 4, checkpoints=n), **QUIET),
    ),
    "spectral_bias: test points": (
        200,
        2,
        lambda n: val.spectral_bias(problem(), net.Simulation(200, 4, test_points=n), **QUIET),
    ),
    "layer_drift: width": (
        100,
        2,
        lambda n: val.layer_drift(problem(500), net.Simulation(n, 2), **QUIET),
    ),
    "width_study: width": (
        100,
        2,
        lambda n: val.width_study(problem(500), runs(), widths=[n // 2, n], **QUIET),
    ),
    "kernel_concentration: width": (
        200,
        2,
        lambda n: val.kernel_concentration(ARCH, dim=5, widths=[n // 2, n], **QUIET),
    ),
    "coupling_study: width": (
        1000,
        1,
        lambda n: val.coupling_study(widths=[n // 2, n], runs=2, **QUIET),
    ),
    "approximate: width": (
        10**4,
        1,
        lambda n: net.approximate(two_layer(n), sp.as_target("harmonic(3)", dim=20), max_degree=3),
    ),
    "attack, robust_loss: points": (
        50,
        1,
        lambda n: net.robust_loss(two_layer(1024), data(n), **ATTACK),
    ),
    "adversarial_steps: width": (
        1000,
        1,
        lambda n: deque(
            islice(net.adversarial_steps(two_layer(n), data(50), lr=0.5, rng=RNG, **ATTACK), 50), 0
        ),
    ),
    "figure at a size: spectra": (
        2,
        1,
        lambda n: val.plot_spectra(*[sp.spectrum(PHI, dim=5, max_degree=20)] * n).figure(size=7),
    ),
    "plot_spectra: degree": (
        100,
        1,
        lambda n: val.plot_spectra(sp.spectrum(PHI, dim=5, max_degree=n)).image(),
    ),
    "plot_gram_spectrum: points": (
        100,
        3,
        lambda n: val.plot_gram_spectrum(sp.gram_spectrum(PHI, data(n))).image(),
    ),
}


def measure(job, size):
    """Give the seconds, and the megabytes above what the process held before."""
    Path("/proc/self/clear_refs").write_text("5")  # This resets the process's own peak.
    before = high_water_mark()
    return once(lambda: job(size)), (high_water_mark() - before) / 1e6


def main():
    net.train(problem(1), net.Simulation(2, 1, dtype="float64"))  # Compile before timing.
    print(
        f"{'Job':46} {'size':>8} {'seconds':>8} {'at 10x':>8} {'growth':>7} "
        f"{'needs':>6} {'MB':>6} {'at 10x':>6}"
    )
    for name, (size, power, job) in JOBS.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        job(size)
        (small, little), (large, much) = measure(job, size), measure(job, 10 * size)
        flag = "  grows too fast" if large > 2 * 10**power * small + 0.1 else ""
        print(
            f"{name:46} {size:8} {small:8.3f} {large:8.3f} {large / small:7.1f} "
            f"{10**power:6.0f} {little:6.0f} {much:6.0f}{flag}",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
