"""Hold the grouped mini-batch curves on data against the exact recursion.

python benchmarks/data_curves.py [number of cases]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

from spectral import Architecture, Dataset, InputError, Problem, predict, stable_lr
from spectral.domains.data.sampling import moments
from tests.oracles.second_moments import normalised_curve

SIZE, STEPS, FIRST_SEED = 150, 400, 1000
SCHEDULES = ["constant", "constant", f"1 - t/{STEPS}", "1/sqrt(1 + t/20)", "(3 + cos(t/30))/4"]


def two_clusters(rng, dim):
    small = np.arange(SIZE) >= 5 * SIZE // 6
    spread = rng.choice([0.01, 0.05]) * rng.standard_normal((SIZE, dim))
    labels = np.where(small, rng.choice([-1.0, 1.0], SIZE), rng.choice([0.0, 1.0]))
    return rng.standard_normal((2, dim))[small * 1] + spread, labels


def many_clusters(rng, dim):
    count = rng.integers(3, 40)
    own = rng.choice(count, SIZE, p=rng.dirichlet(np.full(count, 0.7)))
    spread = 10 ** rng.uniform(-3, -0.3, count)[own, None] * rng.standard_normal((SIZE, dim))
    labels = rng.standard_normal(SIZE) * rng.random(count)[own] ** 4
    return rng.standard_normal((count, dim))[own] + spread, labels


def rare_labels(rng, dim):
    points = rng.standard_normal((SIZE, dim)) + rng.choice([0, 2])
    return points, np.arange(SIZE) < rng.integers(1, 4)


def duplicates(rng, dim):
    count = SIZE // 4
    own = rng.choice(count, SIZE, p=rng.dirichlet(np.full(count, 0.4)))
    labels = rng.standard_normal(count)[own] + rng.choice([0, 0.3]) * rng.standard_normal(SIZE)
    return rng.standard_normal((count, dim))[own], labels


def cube(rng, dim):
    corners = (np.arange(rng.choice([119, 128]))[:, None] >> np.arange(7) & 1) * 2.0 - 1
    return corners, corners[:, 0] * corners[:, 1] + 5 * (np.arange(len(corners)) == 3)


def flattened_circle(rng, dim):
    points = rng.standard_normal((SIZE, 2)) * [1, 0.2]
    return points, np.sign(points[:, 1])


def nearly_orthogonal(rng, dim):
    points = rng.standard_normal((SIZE, 1000))
    points[:5] = points[0] + 0.3 * points[:5]
    return points, rng.standard_normal(SIZE)


KINDS = [
    two_clusters, many_clusters, rare_labels, duplicates, cube, flattened_circle, nearly_orthogonal
]  # fmt: skip


def case(seed):
    rng = np.random.default_rng(seed)
    data = Dataset(*KINDS[seed % len(KINDS)](rng, rng.choice([3, 5, 10, 50])))
    network = Architecture(
        rng.choice([1, 3]), str(rng.choice(["relu", "erf"])), bias_std=rng.choice([0, 0.5])
    )
    problem = Problem(
        data,
        architecture=network,
        init=str(rng.choice(["mirrored", "mirrored", "gaussian"])),
        steps=STEPS,
        schedule=str(rng.choice(SCHEDULES)),
        noise=rng.choice([0, 0, 0.3]),
        batch_size=rng.choice([1, 2, 10, 50, 1000]),
        kernel="gaussian(0.25)" if rng.random() < 0.2 else None,
    )
    return replace(problem, lr=0.9 * stable_lr(problem))


def main(count):
    # Sets this small would use the exact recursion, which is what they are to be held against.
    moments._CHEAP_WORK = moments._AFFORDABLE_WORK = 0
    gaps = []
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        problem = case(seed)
        try:
            found = predict(problem, checkpoints=STEPS).error
        except InputError:
            continue
        exact = normalised_curve(problem)
        gaps.append(np.abs(found / exact - 1)[exact > 1e-5].max())
    print(f"{count} cases, of which {count - len(gaps)} would need the exact recursion.")
    print(f"Worst step of each: median {np.median(gaps):.2%}, largest {max(gaps):.2%}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 140)
