"""Measure how often the verdict errs, for the true kernel and for one that is off by 1.5.

    python benchmarks/verdict.py [--seeds 100] [--first-seed 0] [--only WORD] [--cache FOLDER]

Each seed's runs are trained once and held against all three kernels.
"""

import argparse
import pickle
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from network import Runs, Simulation, train
from spectral import Architecture, Dataset, Problem, predict, sample_sphere
from spectral.dynamics.schedule import checkpoint_steps
from validation.comparison.judging import compare, needed_steps
from validation.comparison.verdict import Verdict

SCALES = (1, 1.5, 1 / 1.5)
AGREEING = (Verdict.AGREES, Verdict.AGREES_EARLY)

POINTS = sample_sphere(200, dim=5, rng=np.random.default_rng(0))
RARE = Dataset(POINTS, np.arange(200) < 4, name="4 ones among 200 labels")
SIGNS = Dataset(POINTS[:60], np.sign(POINTS[:60, 0]), name="60 signs")


def problem(target, depth, init, steps, activation="relu", **more):
    architecture = Architecture(depth, activation)
    return Problem(target, architecture=architecture, init=init, steps=steps, **more)


DEFAULT = Simulation()
SETTINGS = {
    # Most of this network's cost is in its checkpoints, so it has few.
    "paper": (problem("sqrt(5)*x1", 4, "symmetric", 130), Simulation(checkpoints=1)),
    "rare labels": (problem(RARE, 1, "mirrored", 200), DEFAULT),
    "x1^40": (problem("x1^40", 1, "mirrored", 2000, noise=0), DEFAULT),
    "gaussian": (problem("x1 + x1*x2", 1, "gaussian", 1000), DEFAULT),
    "batches": (problem("x1*x2", 1, "symmetric", 100, batch_size=8, lr=2), DEFAULT),
    "schedule": (problem("abs(x1-x2*x3)", 1, "mirrored", 100, schedule="inverse", lr=1), DEFAULT),
    "full batch": (problem(SIGNS, 1, "gaussian", 30, batch_size=None, lr=2), DEFAULT),
    "product": (problem("x1*x2", 4, "mirrored", 600, dim=10, noise=0, lr=2), Simulation(300, 8)),
    "rare labels, few runs": (problem(RARE, 2, "symmetric", 200), Simulation(200, 4)),
    "x1^40, narrow": (problem("x1^40", 2, "symmetric", 200, noise=0), Simulation(100, 8)),
    "two runs": (problem("x1*x2", 1, "mirrored", 100), Simulation(1000, 2)),
    "three runs": (problem("x1", 2, "gaussian", 100), Simulation(200, 3)),
    "narrow": (problem("sqrt(5)*x1", 4, "symmetric", 200), Simulation(64, 20)),
    "very narrow": (problem("x1 + x1*x2", 4, "mirrored", 100), Simulation(8, 8)),
    "many narrow runs": (problem("x1", 2, "symmetric", 60), Simulation(16, 100)),
    "large target": (problem("30*x1", 2, "symmetric", 60), Simulation(200, 8)),
    "gelu": (problem("x1 + x1*x2", 3, "gaussian", 30, "gelu"), Simulation(32, 6)),
}


def trained(problem, simulation, path):
    """Train, or read what an earlier call saved."""
    if path and path.exists():
        return Runs(problem, simulation, **pickle.loads(path.read_bytes()))
    runs = train(problem, simulation, progress=False)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        saved = {name: getattr(runs, name) for name in ("dtype", "device", "steps", "records")}
        path.write_bytes(pickle.dumps(saved))
    return runs


def count_verdicts(name, seeds, cache):
    """Give a tally of the verdicts for each scale of the kernel."""
    problem, simulation = SETTINGS[name]
    shown = checkpoint_steps(problem.steps, simulation.checkpoints)
    steps = np.union1d(shown, needed_steps(problem, simulation))
    theories = [replace(problem, kernel=scale * problem.training_kernel) for scale in SCALES[1:]]
    predictions = [predict(theory, checkpoints=steps) for theory in (problem, *theories)]
    tallies = [Counter() for _ in SCALES]
    for seed in seeds:
        path = cache and cache / re.sub(r"\W+", "-", name) / f"{seed}.pickle"
        own = trained(problem, replace(simulation, seed=seed, checkpoints=steps), path)
        for tally, prediction in zip(tallies, predictions, strict=True):
            tally[compare(own, prediction).verdict] += 1
    return tallies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="Run the settings whose name matches this.")
    parser.add_argument("--cache", type=Path, help="Keep trained runs in this folder.")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    print(
        "| Setting | Width | Runs | True: agrees | early | inconclusive | disagrees "
        "| ×1.5: disagrees | agrees | ÷1.5: disagrees | agrees |"
    )
    print("|---" * 11 + "|")
    for name, (_, simulation) in SETTINGS.items():
        if not re.search(options.only, name):
            continue
        true, *rivals = count_verdicts(name, seeds, options.cache)
        counts = [true[verdict] for verdict in (*AGREEING, Verdict.INCONCLUSIVE, Verdict.DISAGREES)]
        for rival in rivals:
            counts += [rival[Verdict.DISAGREES], sum(rival[verdict] for verdict in AGREEING)]
        cells = [name, simulation.width, simulation.runs, *counts]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
