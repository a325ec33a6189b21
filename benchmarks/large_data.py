"""Time the work on real data, beside the plain way where there is one.

python benchmarks/large_data.py FOLDER [case ...] [--points N]

FOLDER holds MNIST's test files. Beyond their 10,000 images, shifted copies are used. The cases
`predict`, `plan` and `ridge` take under a minute each. Those that start with `full` work on 60,000
points in a fresh process, take minutes, and run only if they are named.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg
from timing import best_time, once, peak_memory

sys.path.append(str(Path(__file__).parents[1]))

import spectral as sp
from spectral.eigen.matrices.tiles import TiledGram
from validation import ridge

PHI = sp.ntk(sp.Architecture())
SHIFTS = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1)]


def images(folder, size, ten_classes=False):
    """Give so many images, labelled by digit or by whether the digit is 5 or more."""
    data = sp.load_data(
        Path(folder, "t10k-images-idx3-ubyte.gz"),
        labels=Path(folder, "t10k-labels-idx1-ubyte.gz"),
        classes="all",
    )
    squares = data.points.reshape(-1, 28, 28)[: max(size // len(SHIFTS), min(size, 5000))]
    shifts = SHIFTS[: -(-size // len(squares))]
    points = np.concatenate([np.roll(squares, shift, axis=(1, 2)) for shift in shifts])[:size]
    digits = np.tile(data.labels.argmax(axis=1)[: len(squares)], len(shifts))[:size]
    return sp.Dataset(points, digits if ten_classes else digits >= 5, classes="all")


def by_eigendecomposition(problem, steps):
    points, labels = problem.target.labelled()
    gram = sp.gram_matrix(problem.training_kernel, points) / len(points)
    values, vectors = scipy.linalg.eigh(gram, driver="evd", check_finite=False, overwrite_a=True)
    left = (1 - problem.lr * values) ** (2 * steps[:, None]) @ (labels @ vectors) ** 2
    return np.sqrt(left / left[0])


def problems(data):
    return {
        "full batch": sp.Problem(data, batch_size=None),
        "full batch, mirrored, lr 10": sp.Problem(data, init="mirrored", lr=10, batch_size=None),
        "one sample": sp.Problem(data),
    }


def predict(folder, size):
    cases, plain = problems(images(folder, size or 5000)), None
    for name, problem in cases.items():
        # A copy of the problem has nothing cached.
        ours = best_time(lambda problem=problem: sp.predict(replace(problem)), 2)
        with_table = once(lambda problem=problem: sp.predict(replace(problem)).table())
        found, gap = sp.predict(problem), ""
        if problem.batch_size is None:
            curves = []
            plain = once(partial(keep, curves, by_eigendecomposition, problem, found.steps))
            gap = f", curves {np.abs(found.error - curves[0]).max():.0e} apart"
        print(
            f"predict, {name}: {ours:.2f} s ({with_table:.2f} s with Theorem 3), against "
            f"{plain:.1f} s: {plain / ours:.1f}x ({plain / with_table:.1f}x){gap}"
        )


def keep(results, function, *arguments):
    results.append(function(*arguments))


def plan(folder, size):
    for name, problem in problems(images(folder, size or 5000)).items():
        predicting = best_time(lambda problem=problem: sp.predict(replace(problem)), 1)
        planning = once(lambda problem=problem: sp.plan(replace(problem)))
        print(f"plan, {name}: {planning:.2f} s, {planning / predicting:.1f} times predict")


def plain_loop(problem, sizes, runs):
    rng = np.random.default_rng(0)
    for _ in range(runs):
        tests, truth = problem.domain.draw(1000, rng)
        for size in sizes:
            points, labels = problem.domain.draw(size, rng)
            weights = np.linalg.solve(PHI(np.clip(points @ points.T, -1, 1)), labels)
            np.mean((PHI(tests @ points.T) @ weights - truth) ** 2)


def ridge_study(folder, size):
    problem = sp.Problem("x1 + x1*x2", dim=10)
    sizes = np.geomspace(10, size or 2000, 12).round().astype(int).tolist()
    ours = best_time(lambda: ridge(replace(problem), sizes=sizes, runs=20, progress=False), 1)
    plain = once(lambda: plain_loop(problem, sizes, 20))
    print(f"ridge, 12 sizes and 20 runs: {ours:.2f} s, against {plain:.1f} s: {plain / ours:.1f}x")


FULL_SIZE = {
    "full-eigenvalues": (False, lambda data: sp.gram_spectrum(PHI, data).eigenvalues[-1]),
    "full-predict": (False, lambda data: sp.predict(sp.Problem(data)).table()["predicted"][-1]),
    "full-predict-classes": (
        True,
        lambda data: sp.predict(sp.Problem(data, lr=10, batch_size=None)).table()["accuracy"][-1],
    ),
    "full-fit": (
        True,
        lambda data: data.rows(slice(500)).accuracy(
            sp.KernelRegressor(PHI, data, ridge=1e-3).mean(data.points[:500])
        ),
    ),
}


def full_size_job(name, folder, size):
    """Do one job, and count its products with Gram matrices."""
    columns, multiply = [], TiledGram.__matmul__

    def counted(gram, vectors):
        columns.append(vectors.size // len(vectors))
        return multiply(gram, vectors)

    TiledGram.__matmul__ = counted
    ten_classes, job = FULL_SIZE[name]
    return float(job(images(folder, size, ten_classes))), len(columns), sum(columns)


def full_size(name, folder, size):
    size = size or 60_000
    (value, products, columns), seconds, peak = peak_memory(full_size_job, name, folder, size)
    print(
        f"{name}, {size:,} points: {seconds:.0f} s, {peak / 1e9:.1f} GB, {products} products "
        f"with {columns} columns in all, last value {value:.6g}"
    )


QUICK = {"predict": predict, "plan": plan, "ridge": ridge_study}
CASES = QUICK | {name: partial(full_size, name) for name in FULL_SIZE}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("cases", nargs="*", metavar="|".join(CASES))
    parser.add_argument("--points", type=int)
    given = parser.parse_args()
    for case in given.cases or QUICK:
        CASES[case](given.folder, given.points)
