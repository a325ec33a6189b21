"""Plain against adversarial training."""

from dataclasses import dataclass, replace
from itertools import islice, product
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from network import TwoLayer, adversarial_steps, robust_loss
from spectral import Dataset, InputError, lift, limits
from spectral.arrays import Array
from spectral.dynamics.schedule import checkpoint_steps
from spectral.errors import require_choice
from spectral.runtime.progress import obeys_progress, progress_bar
from validation.reporting.figures import BLUE, ORANGE, Panel
from validation.reporting.results import Result, as_rows
from validation.reporting.runs import observed_series
from validation.reporting.statistics import mean

_STRIDES = 8
_LOWER_BOUND = (
    "Robust losses come from a search, so each is a lower bound on the true robust loss, "
    "and each robust accuracy is an upper bound."
)


class Trial(TypedDict):
    """Arguments of `adversarial_study`."""

    data: str
    loss: str
    radius: float
    lr: float
    steps: int


TRIALS = [
    Trial(data="octahedron", loss="hinge", radius=0.45, lr=0.5, steps=4000),
    Trial(data="octahedron", loss="absolute", radius=0.3, lr=0.2, steps=8000),
    Trial(data="arc", loss="hinge", radius=0.39, lr=1.0, steps=16_000),
]


@dataclass(frozen=True)
class Robustness:
    """How one way of training ends. The gap is the largest of any run, and the rest are means."""

    data: str
    loss: str
    training: str
    robust_loss_at_least: float
    stderr: float
    robust_accuracy_at_most: float
    gap_to_pseudo: float


class _Run(NamedTuple):
    """One network's robust loss at each checkpoint, and its state at the last."""

    losses: list[float]
    accuracy: float
    gap_to_pseudo: float


def toy_data(name: str) -> Dataset:
    """Give a small labelled set of directions.

    Args:
        name: "octahedron" for ± the three axes, with the first axis labelled +1; "arc" for three
            points of a circle, one radian apart, with the middle one +1; or "cube" for the eight
            corners, each labelled by the product of its signs.

    Returns:
        The points, on the unit sphere, with labels -1 and +1.

    >>> toy_data("arc").labels.tolist()
    [-1.0, 1.0, -1.0]
    """
    corners = np.array(list(product([1, -1], repeat=3)))
    angles = np.array([-1.0, 0.0, 1.0])
    sets: dict[str, tuple[Array, ArrayLike]] = {
        "octahedron": (np.vstack([np.eye(3), -np.eye(3)]), [1, -1, -1] * 2),
        "arc": (np.column_stack([np.cos(angles), np.sin(angles)]), [-1, 1, -1]),
        "cube": (corners, corners.prod(axis=1)),
    }
    require_choice("built-in data set", name, sets)
    return Dataset(*sets[name], name=name)


@obeys_progress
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
    """Train the two-layer network plainly and adversarially, and follow its robust loss.

    Args:
        data: A labelled data set, or a name that `toy_data` knows.
        radius: How far the attack may move a point.
        loss: "hinge", which needs labels -1 and +1, or "absolute".
        lr: The step size.
        steps: How many steps to train for.
        width: The number of hidden units.
        runs: How many networks to train in each way. Both ways start from the same ones.
        seed: The seed of the networks and the attacks.
        progress: Whether to show a progress bar.

    Returns:
        The two curves. `findings["final"]` has a row for each way of `training`, with its
        `robust_loss_at_least` and `stderr`, its `robust_accuracy_at_most`, and its `gap_to_pseudo`:
        the largest distance on the data between a network and its linearisation.
    """
    data = toy_data(data) if isinstance(data, str) else data
    _, labels = data.single_output()
    if loss == "hinge" and np.any(np.abs(labels) != 1):
        raise InputError("The hinge loss needs labels -1 and +1. Choose two classes.")
    marks = checkpoint_steps(limits.require_integer("steps", steps, 1, limits.STEPS), _STRIDES)
    seed = limits.require_seed(seed)
    runs = limits.require_integer("runs", runs, 1, limits.RUNS)
    training = _Training(data, loss, radius, lr, width, marks)
    series, final = [], []
    for name, training_radius, colour in (("plain", 0.0, ORANGE), ("adversarial", radius, BLUE)):
        trained = [
            training.run(training_radius, np.random.default_rng([seed, run]))
            for run in progress_bar(range(runs), desc=name, shown=progress)
        ]
        losses = mean([run.losses for run in trained])
        series.append(observed_series(f"{name} training", marks, losses, colour))
        last_loss = mean([run.losses[-1] for run in trained])
        final.append(
            Robustness(
                data=data.name,
                loss=loss,
                training=name,
                robust_loss_at_least=last_loss.value,
                stderr=last_loss.stderr,
                robust_accuracy_at_most=mean([run.accuracy for run in trained]).value,
                gap_to_pseudo=max(run.gap_to_pseudo for run in trained),
            )
        )
    heading = f"{data.name}, {loss} loss, radius {radius:g}"
    return Result(
        kind="adversarial",
        title=f"Two-layer network, width {width}, {runs} runs",
        settings={
            "data": data.name,
            "loss": loss,
            "radius": radius,
            "lr": lr,
            "steps": steps,
            "width": width,
            "runs": runs,
            "seed": seed,
        },
        panels=[Panel(heading, "step", "robust loss (lower bound)", series, yscale="linear")],
        findings={"final": as_rows(final)},
        notes=[_LOWER_BOUND],
    )


@dataclass(frozen=True)
class _Training:
    """What all runs of a study share. `radius` is that of the attack which scores them."""

    data: Dataset
    loss: str
    radius: float
    lr: float
    width: int
    checkpoints: Array

    def run(self, training_radius: float, rng: np.random.Generator) -> _Run:
        """Draw a network, and train it against an attack of `training_radius`."""
        network = TwoLayer.draw(dim=self.data.dim + 1, width=self.width, seed=rng)
        later = adversarial_steps(
            network, self.data, radius=training_radius, loss=self.loss, lr=self.lr, rng=rng
        )
        scores = [self._score(network)]
        for stride in np.diff(self.checkpoints).tolist():
            network = next(islice(later, stride - 1, None))  # The last of `stride` more steps.
            scores.append(self._score(network))
        losses, accuracies = zip(*scores, strict=True)
        points = lift(self.data.points)
        gap = np.abs(network(points) - network.pseudo(points)).max()
        return _Run(list(losses), accuracies[-1], gap)

    def _score(self, network: TwoLayer) -> tuple[float, float]:
        return robust_loss(network, self.data, radius=self.radius, loss=self.loss)


def adversarial_trials(quick: bool, seed: int) -> Result:
    """Plain against adversarial training on the built-in sets, with a panel for each trial."""
    trials, runs = (TRIALS[:1], 2) if quick else (TRIALS, 10)
    results = [adversarial_study(**trial, runs=runs, seed=seed) for trial in trials]
    first = results[0]
    return replace(
        first,
        settings={name: [result.settings[name] for result in results] for name in first.settings},
        panels=[result.panels[0] for result in results],
        findings={"final": [row for result in results for row in result.findings["final"]]},
    )
