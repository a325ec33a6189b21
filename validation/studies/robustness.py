"""Plain against adversarial training."""

from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from network import TwoLayer, adversarial_steps, robust_loss
from spectral import (
    Dataset,
    InputError,
    lift,
    limits,
)
from spectral.dynamics.schedule import checkpoint_steps
from spectral.errors import require_choice
from spectral.runtime.progress import progress_bar
from validation.comparison.validate import observed_series
from validation.reporting.figures import Panel
from validation.reporting.results import Result
from validation.reporting.statistics import mean

_LOWER_BOUND = (
    "Robust losses come from a search, so each is a lower bound on the true robust loss, "
    "and each robust accuracy is an upper bound."
)
TRIALS: list[dict[str, Any]] = [
    {"data": "octahedron", "loss": "hinge", "radius": 0.45, "lr": 0.5, "steps": 4000},
    {"data": "octahedron", "loss": "absolute", "radius": 0.3, "lr": 0.2, "steps": 8000},
    {"data": "arc", "loss": "hinge", "radius": 0.39, "lr": 1.0, "steps": 16_000},
]


def toy_data(name: str) -> Dataset:
    """Give a small labelled set of directions: "octahedron", "arc" or "cube"."""
    corners, angles = np.array(list(product([1, -1], repeat=3))), np.array([-1.0, 0.0, 1.0])
    sets = {
        "octahedron": (np.vstack([np.eye(3), -np.eye(3)]), [1, -1, -1] * 2),
        "arc": (np.column_stack([np.cos(angles), np.sin(angles)]), [-1, 1, -1]),
        "cube": (corners, corners.prod(axis=1)),
    }
    require_choice("built-in data set", name, sets)
    return Dataset(*sets[name], name=name)


def adversarial_study(
    data: Dataset | str,
    *,
    radius: float,
    loss: str = "hinge",
    lr: float = 0.5,
    steps: int = 4000,
    width: int = 1024,
    runs: int = 4,
    seed: int = 0,
    progress: bool = True,
) -> Result:
    """Train the two-layer network plainly and adversarially, and follow its robust loss."""
    data = toy_data(data) if isinstance(data, str) else data
    directions, labels = data.labelled()
    if loss == "hinge" and np.any(np.abs(labels) != 1):
        raise InputError("The hinge loss needs labels -1 and +1. Choose two classes.")
    marks = checkpoint_steps(limits.require_integer("steps", steps, 1, limits.STEPS), 8)
    seed, runs = (
        limits.require_seed(seed),
        limits.require_integer("runs", runs, 1, limits.RUNS),
    )
    series, rows = [], []
    for colour, (name, training_radius) in enumerate({"plain": 0.0, "adversarial": radius}.items()):
        history, gaps = [], []
        for run in progress_bar(range(runs), desc=name, shown=progress):
            rng = np.random.default_rng([seed, run])
            network = TwoLayer.draw(dim=data.dim + 1, width=width, seed=rng)
            later = adversarial_steps(
                network, data, radius=training_radius, loss=loss, lr=lr, rng=rng
            )
            scores = [robust_loss(network, data, radius=radius, loss=loss)]
            for stride in np.diff(marks).tolist():
                network = next(islice(later, stride - 1, None))
                scores.append(robust_loss(network, data, radius=radius, loss=loss))
            history.append(scores)
            gaps.append(np.abs(network(lift(directions)) - network.pseudo(lift(directions))).max())
        losses, accuracies = np.moveaxis(np.array(history), -1, 0)
        series.append(observed_series(f"{name} training", marks, mean(losses), 3 * (1 - colour)))
        rows.append(
            {"data": data.name, "loss": loss, "training": name}
            | {"robust_loss_at_least": losses[:, -1].mean(), "stderr": mean(losses[:, -1]).stderr}
            | {"robust_accuracy_at_most": accuracies[:, -1].mean(), "gap_to_pseudo": max(gaps)}
        )
    settings = {"data": data.name, "loss": loss, "radius": radius, "lr": lr, "steps": steps}
    panel = Panel(
        f"{data.name}, {loss} loss, radius {radius:g}",
        "step",
        "robust loss (lower bound)",
        series,
        yscale="linear",
    )
    settings |= {"width": width, "runs": runs, "seed": seed}
    title = f"Two-layer network, width {width}, {runs} runs"
    return Result("adversarial", title, settings, [panel], {"final": rows}, [_LOWER_BOUND])


def adversarial_trials(quick: bool, seed: int) -> Result:
    """Plain against adversarial training on the built-in sets."""
    results = [
        adversarial_study(**trial, runs=2 if quick else 10, seed=seed)
        for trial in TRIALS[: 1 if quick else None]
    ]
    return replace(
        results[0],
        settings={
            name: [result.settings[name] for result in results] for name in results[0].settings
        },
        panels=[result.panels[0] for result in results],
        findings={"final": [row for result in results for row in result.findings["final"]]},
    )
