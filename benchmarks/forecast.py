"""Hold forecasts against real training, on problems that were fixed before any tuning."""

import argparse
import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from network import Simulation, train
from spectral import Architecture, Dataset, Problem, load_data, sample_sphere
from spectral.settings import ARCHITECTURE_KEYS, pick
from validation import forecast_curves
from validation.reporting.statistics import normalised_error

HE = 2**0.5
TRUTH_SEED, TEST_POINTS = 2024, 400

# Each row is a name, the real width, the real runs, the target and the problem's other settings.
# Every third row is kept aside: the estimator is not tuned on it.
# fmt: off
ROWS = [
    ("demo, symmetric", 1000, 80, "sqrt(5)*x1", {}),
    ("demo, mirrored", 1000, 50, "sqrt(5)*x1", {"init": "mirrored"}),
    ("two degrees", 3000, 20, "2*x1+4*x2*x3", {"dim": 6, "depth": 3, "lr": 0.6, "steps": 1500}),
    ("demo at 4000", 4000, 12, "sqrt(5)*x1", {}),
    ("large target", 2000, 24, "20*x1*x2",
     {"depth": 3, "init": "mirrored", "lr": 1, "steps": 1500}),
    ("large, dim 30", 1500, 30, "15*x1",
     {"dim": 30, "depth": 3, "init": "mirrored", "lr": 1, "noise": 0.5}),
    ("small target", 2000, 50, "0.05*(x1+x2^2)", {"depth": 2, "lr": 1, "noise": 0.002}),
    ("degree 3", 2000, 10, "x1*x2*x3",
     {"dim": 10, "depth": 2, "init": "mirrored", "lr": 1.5, "noise": 0, "steps": 8000}),
    ("degree 4", 1200, 24, "harmonic(4)",
     {"dim": 4, "depth": 3, "init": "mirrored", "lr": 2, "noise": 0.02, "steps": 4000}),
    ("depth 1", 8000, 100, "30*x1*x2",
     {"dim": 20, "depth": 1, "init": "mirrored", "lr": 1, "steps": 6000}),
    ("silent degree", 4000, 100, "4*x1^3",
     {"dim": 3, "depth": 1, "lr": 0.5, "noise": 0, "steps": 5000}),
    ("depth 2 at 8000", 8000, 12, "6*abs(x1)-3*x2",
     {"dim": 8, "depth": 2, "lr": 1.5, "steps": 600}),
    ("depth 8", 1000, 60, "3*x1*x2+x3",
     {"depth": 8, "weight_std": HE, "lr": 0.02, "steps": 1500}),
    ("gaussian", 2000, 50, "2*x1",
     {"depth": 3, "init": "gaussian", "weight_std": HE, "train_readout": True, "lr": 0.05,
      "steps": 1000}),
    ("depth 6, gaussian", 1000, 70, "exp(x1)",
     {"dim": 3, "depth": 6, "init": "gaussian", "weight_std": 1.2, "bias_std": 0.1, "lr": 0.2,
      "steps": 1500}),
    ("gelu", 1000, 40, "3*x1*x2+x1",
     {"depth": 3, "activation": "gelu", "weight_std": 1.3, "init": "mirrored", "lr": 0.4}),
    ("tanh", 1500, 50, "sin(3*x1)",
     {"dim": 4, "depth": 2, "activation": "tanh", "weight_std": 1.5, "bias_std": 0.2,
      "init": "gaussian", "lr": 0.1, "noise": 0.05}),
    ("erf, batch 4", 2000, 24, "2*x1^2+x2",
     {"depth": 2, "activation": "erf", "bias_std": 0.5, "train_readout": True, "batch_size": 4,
      "lr": 0.4, "noise": 0.05, "steps": 800}),
    ("dim 100, batch 16", 2000, 16, "10*x1",
     {"dim": 100, "depth": 2, "batch_size": 16, "lr": 3, "steps": 600}),
    ("decaying step", 1500, 40, "3*x1+3*x2*x3",
     {"init": "mirrored", "depth": 3, "lr": 3, "schedule": "1/sqrt(1+t/20)", "noise": 0.3,
      "steps": 1500}),
    ("linear decay", 2500, 24, "sign(x1)",
     {"dim": 10, "depth": 2, "activation": "leaky_relu(0.2)", "batch_size": 2, "lr": 2,
      "schedule": "1-t/1500", "steps": 1500}),
    ("full batch", 2000, 16, "spiral",
     {"depth": 2, "init": "mirrored", "batch_size": None, "lr": 6, "steps": 300}),
    ("MNIST 0, 1", 2000, 20, "mnist 0 1", {"depth": 2, "batch_size": 4, "lr": 0.7, "steps": 600}),
    ("MNIST 4, 9", 1000, 24, "mnist 4 9", {"depth": 3, "init": "mirrored", "lr": 1.5}),
]
# fmt: on


class Case(NamedTuple):
    name: str
    problem: Problem
    width: int
    runs: int
    kept_aside: bool


def spiral():
    """Give 40 points in 4 dimensions, whose labels follow the angle in the first plane."""
    points = sample_sphere(40, dim=4, rng=np.random.default_rng(0))
    angles = np.arctan2(points[:, 1], points[:, 0])
    return Dataset(points, np.sign(np.sin(2 * angles + 3 * points[:, 2])), name="spiral")


def digits(folder, classes):
    """Give the first 800 images of two classes in MNIST's test set."""
    data = load_data(
        folder / "t10k-images-idx3-ubyte.gz",
        labels=folder / "t10k-labels-idx1-ubyte.gz",
        classes=classes,
    )
    return Dataset(data.points[:800], data.labels[:800], name=f"MNIST {classes}")


def cases(mnist):
    """Yield the problems. Those on MNIST are left out if its folder is not given."""
    for index, (name, width, runs, target, settings) in enumerate(ROWS):
        if target.startswith("mnist"):
            if mnist is None:
                continue
            target = digits(mnist, target.split()[1:])
        elif target == "spiral":
            target = spiral()
        architecture = Architecture(**pick(settings, ARCHITECTURE_KEYS))
        own = {key: value for key, value in settings.items() if key not in ARCHITECTURE_KEYS}
        problem = Problem(target, architecture=architecture, **own)
        yield Case(name, problem, width, runs, kept_aside=index % 3 == 2)


def real_training(case, cache, threads=None):
    """Give the real runs' squared errors and CPU seconds. They are seeded, so they are cached."""
    key = repr((sorted(case.problem.settings().items()), case.width, case.runs))
    name = "".join(filter(str.isalnum, case.name))
    path = cache / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:8]}.npz"
    if not path.exists():
        simulation = Simulation(
            case.width, case.runs, TRUTH_SEED, TEST_POINTS, device="cpu", threads=threads
        )
        start = time.process_time()
        squared = train(case.problem, simulation, progress=False).records["squared_error"]
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, squared=squared, seconds=time.process_time() - start)
    with np.load(path) as stored:
        return stored["squared"], float(stored["seconds"])


def judge(case, options):
    """Give one problem's row, and its gaps and coverage at each checkpoint after step 0."""
    squared, real_seconds = real_training(case, options.cache, options.threads)
    real = normalised_error(squared)
    start = time.process_time()
    [ours] = forecast_curves(
        case.problem, width=case.width, seed=options.seed, threads=options.threads, device="cpu"
    )
    seconds = time.process_time() - start
    truth, noise = real.value[1:], real.margin()[1:]
    value, low, high = ours.value[1:], ours.low[1:], ours.high[1:]
    # A checkpoint with no forecast counts as a miss.
    gaps = np.nan_to_num(np.abs(value / truth - 1), nan=np.inf)
    reach = np.where(truth > value, high - value, value - low)
    row = {
        "problem": case.name,
        "width": case.width,
        "status": ours.status.value,
        "runs": ours.runs,
        "exact off": np.abs(ours.exact[1:] / truth - 1).max(),
        "worst gap": gaps.max(),
        "beyond noise": np.maximum(gaps - noise / truth, 0).max(),
        "band": ours.precision,
        "real noise": (noise / truth).max(),
        "CPU ratio": 20 * real_seconds / case.runs / seconds,
    }
    distance = np.abs(value - truth)
    return row, gaps, distance <= reach, distance <= np.hypot(reach, noise)


def accuracy(title, chosen, options):
    rows, *by_checkpoint = zip(*(judge(case, options) for case in chosen), strict=True)
    gaps, covered, compatible = map(np.concatenate, by_checkpoint)
    formats = ("", "", "", "", ".0%", ".1%", ".1%", ".1%", ".1%", ".1f")
    print(f"\n{title}\n\n{tabulate(rows, 'keys', 'github', floatfmt=formats)}\n")
    close = sum(row["beyond noise"] <= 0.1 for row in rows)
    print(f"Within 10% beyond the real runs' 95% noise: {close} of {len(rows)} problems.")
    print(f"Median gap: {np.median(gaps):.1%} over {len(gaps)} checkpoints.")
    print(f"The band holds the real runs' mean at {covered.mean():.1%} of them,", end=" ")
    print(f"and at {compatible.mean():.1%} once that mean's own noise is added.", flush=True)


def timed(call):
    """Give the wall-clock and CPU seconds of a call on the default problem, with start-up."""
    code = "import network, spectral, validation; problem = spectral.Problem('sqrt(5)*x1'); " + call
    before, start = sum(os.times()[2:4]), time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    return np.array([time.perf_counter() - start, sum(os.times()[2:4]) - before])


def speed():
    """Time forecasts beside the real runs that they replace, each in a fresh process."""

    def forecast_at(width, problem="problem"):
        return timed(f"validation.forecast({problem}, width={width}, progress=False)")

    def train_at(width, problem="problem"):
        return timed(f"network.train({problem}, network.Simulation({width}), progress=False)")

    forecast_at(600)  # This fills Numba's cache.
    demo = ("problem", "spectral.Problem('sqrt(5)*x1', init='mirrored')")
    at_4000 = forecast_at(4000)
    ratios = {
        "20 runs at 4000, over the forecast (at least 20)": train_at(4000) / at_4000,
        "Forecast at 4000, over that at 100,000 (at least 1)": at_4000 / forecast_at(100_000),
        "The demo's 40 runs, over its forecasts (at least 1)": sum(train_at(1000, p) for p in demo)
        / sum(forecast_at(1000, p) for p in demo),
    }
    rows = [(name, *both) for name, both in ratios.items()]
    print(tabulate(rows, ("Ratio", "Wall clock", "CPU"), "github", floatfmt=".1f"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ("tuning", "kept-aside", "speed")
    parser.add_argument("--only", choices=parts, help="run one part")
    parser.add_argument("--mnist", type=Path, help="the folder of MNIST's two t10k files")
    parser.add_argument("--cache", type=Path, default=Path("build/forecast"))
    parser.add_argument("--seed", type=int, default=1, help="the forecasts' seed")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    for part in [options.only] if options.only else parts:
        if part == "speed":
            speed()
        else:
            kept_aside = part == "kept-aside"
            chosen = [case for case in cases(options.mnist) if case.kept_aside == kept_aside]
            accuracy(part, chosen, options)


if __name__ == "__main__":
    main()
