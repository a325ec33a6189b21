"""Figure 6: MNIST's 0 against 1, with mini-batches."""

import numpy as np

from network import Simulation, train
from spectral import Dataset, InputError, Problem, predict
from spectral.predictions.bounds import theorem3
from validation.reporting.figures import BLACK, GREEN, ORANGE, Panel, Series, Style
from validation.reporting.results import Result
from validation.reporting.runs import ERROR_LABEL
from validation.studies.paper import common

_POINTS_PER_CLASS = 1500
_LR = 0.7
_BATCH_SIZE = 100
_STRIDES = 200


def figure6(quick: bool, seed: int, device: str, data: Dataset | None) -> Result:
    """Hold one run against Theorem 3, from the Gram spectra of the last layer and of all."""
    if data is None:
        raise InputError(
            "figure6 needs MNIST: give its images as data, with labels and classes 0,1."
        )
    sample = _sample_of_each_class(data, np.random.default_rng([seed, 1]))
    problem = Problem(sample, lr=_LR, batch_size=_BATCH_SIZE)
    simulation = Simulation(width=500 if quick else 10_000, runs=1, seed=seed, device=device)
    runs = train(problem, simulation)
    last = predict(problem, checkpoints=_STRIDES)
    whole = theorem3(problem.whole_dynamics.modes, problem.step_sizes, last.steps)
    series = [
        common.error_series("SGD", runs),
        Series("predicted curve, last layer", last.steps, last.error, Style.EXACT, BLACK),
        Series("Theorem 3, last layer", last.steps, last.theorem3.bound, Style.BOUND, GREEN),
        Series("Theorem 3, all layers", last.steps, whole.bound, Style.GUIDE, ORANGE),
    ]
    panel = Panel(f"batch size {_BATCH_SIZE}, lr {_LR}, symmetric", "step", ERROR_LABEL, series)
    title = f"Figure 6: {len(sample.points)} points, width {simulation.width}"
    return common.figure_result("figure6", title, runs, [panel])


def _sample_of_each_class(data: Dataset, rng: np.random.Generator) -> Dataset:
    points, labels = data.single_output()
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    kept = np.concatenate([rng.permutation(rows)[:_POINTS_PER_CLASS] for rows in classes])
    return Dataset(points[kept], labels[kept], name=data.name)
