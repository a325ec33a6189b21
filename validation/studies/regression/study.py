"""The study `ridge`: what is asked, estimated and measured."""

import numpy as np
from numpy.typing import ArrayLike

from spectral import Dataset, InputError, Problem, TargetLike, limits
from spectral.domains.listed.stand_ins import ListedKernel
from spectral.predictions.ridge import RidgeTheory
from spectral.runtime.progress import obeys_progress
from validation.reporting.results import Result, Settings
from validation.studies.regression.draws import Regression, affordable_sizes
from validation.studies.regression.report import RidgeStudy, ridge_result

_USUAL_SIZES = (10, 20, 50, 100, 200, 500, 1000)


@obeys_progress
def ridge(
    problem: Problem | Dataset | TargetLike,
    *,
    sizes: ArrayLike | None = None,
    ridge: float = 0.0,
    runs: int = 20,
    test_points: int = 1000,
    measure_up_to: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Result:
    """Estimate kernel ridge regression against sample size, and run it to see if that holds.

    The fit is k(x)ᵀ(K + ridge·I)⁻¹y. Unlike `ridge_curve`, this takes the network's whole NTK, and
    adds no label noise unless the problem was given some.

    Args:
        problem: Gives the target or the data, the network or the kernel, and any noise. Its
            initialisation and its steps play no part. A target or a data set alone will do.
        sizes: The numbers of training points. By default 10 to 1000, as far as any data allows.
        ridge: What is added to the Gram matrix's diagonal.
        runs: How many independent samples to fit. With 0 there is only the estimate.
        test_points: How many new points each fit is tested on. A test set is used whole.
        measure_up_to: The largest size to fit. By default, what takes a few minutes at most.
        seed: Decides the samples and the noise.
        progress: Whether to show a progress bar for the fits.

    Returns:
        A table with a row for each `size`, a figure and findings. Errors are root mean squares over
        the target's norm. The table has the test error as `predicted` and `observed`, the training
        error, `kappa` and `best_ridge`, and any accuracy. `findings["degrees"]` has each degree's
        `learnability` and `error`, and `findings["differs_at"]` names the sizes at which real
        regression clearly leaves the estimate.

    >>> result = ridge("x1*x2", sizes=[10, 100], runs=4)
    >>> result.table["predicted"].round(2).tolist()
    [0.94, 0.26]
    """
    if not isinstance(problem, Problem):
        problem = Problem(problem)
    ridge = limits.require_positive("ridge", ridge, or_zero=True)
    runs = limits.require_integer("runs", runs, 0, limits.RUNS)
    test_points = limits.require_integer("test_points", test_points, 1, limits.POINTS)
    seed, counts = limits.require_seed(seed), _read_sizes(problem, sizes)
    theory = RidgeTheory(problem.domain, problem.whole_kernel, problem.given_noise or 0.0)
    measured = _sizes_to_measure(problem, counts, runs, test_points, measure_up_to)
    predicted = theory.errors(counts, ridge)
    predicted.require_resolved()
    fits = None
    if measured:
        regression = Regression(
            theory.domain, theory.kernel, ridge, theory.noise, measured, test_points
        )
        fits = regression.measure(runs, seed, progress)
    settings: Settings = {"ridge": ridge, "runs": runs, "test_points": test_points, "seed": seed}
    return ridge_result(RidgeStudy(problem, theory, counts, ridge, predicted, fits), settings)


def _read_sizes(problem: Problem, sizes: ArrayLike | None) -> list[int]:
    if sizes is None:
        if not isinstance(data := problem.target, Dataset):
            return list(_USUAL_SIZES)
        # Without a test set, a fifth of the points is left to test on.
        most = len(data.points) if data.test else max(1, 4 * len(data.points) // 5)
        return sorted({min(size, most) for size in _USUAL_SIZES})
    given = np.ravel(sizes).tolist()
    limits.require_integer("The number of sizes", len(given), 1, limits.RIDGE_SIZES)
    return sorted({limits.require_integer("A size", size, 1, limits.SAMPLES) for size in given})


def _sizes_to_measure(
    problem: Problem, sizes: list[int], runs: int, test_points: int, most: int | None
) -> list[int]:
    is_listed = isinstance(problem.whole_kernel, ListedKernel)
    if most is None:
        return (
            [] if is_listed or not runs else affordable_sizes(sizes, runs, problem.dim, test_points)
        )
    if is_listed or not runs:
        raise InputError("Nothing can be measured with no runs, or on a list of eigenvalues.")
    most = limits.require_integer("measure_up_to", most, 1, limits.POINTS)
    measured = [size for size in sizes if size <= most]
    limits.require_memory(
        "The samples", 24 * problem.dim * (max(measured, default=0) + test_points)
    )
    return measured
