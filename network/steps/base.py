"""What a step is: a way to advance a model's weights, which says where it applies."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from network.models.base import Model
from spectral import Architecture
from spectral.arrays import Array
from spectral.dynamics.optimiser import Optimiser


class Job(NamedTuple):
    """All that the choice of a step depends on. The device is "cpu" or "cuda"."""

    model: type[Model]
    optimiser: type[Optimiser]
    device: str
    architecture: Architecture
    batch: int


class Step[ModelT: Model](ABC):
    """Advances one model, and keeps what its optimiser carries from step to step.

    Attributes:
        models: The kinds of model that it can train, or None for all. A subclass may compute
            something else, so it does not count.
        optimisers: The same for optimisers.
        devices: The kinds of device that it runs on.
        weight_arrays: How many arrays as large as the weights exist while it works, beside
            any velocity.
    """

    models: ClassVar[tuple[type[Model], ...] | None] = None
    optimisers: ClassVar[tuple[type[Optimiser], ...] | None] = None
    devices: ClassVar[tuple[str, ...]] = ("cpu", "cuda")
    weight_arrays: ClassVar[int] = 1

    def __init__(self, model: ModelT, optimiser: Optimiser) -> None:
        self.model = model
        self.optimiser = optimiser

    @classmethod
    def supports(cls, job: Job) -> bool:
        """Say whether this step should take the job."""
        if cls.models is not None and job.model not in cls.models:
            return False
        if cls.optimisers is not None and job.optimiser not in cls.optimisers:
            return False
        return job.device in cls.devices and cls.suits(job.architecture, job.batch)

    @classmethod
    def suits(cls, architecture: Architecture, batch: int) -> bool:
        """Say whether it serves this activation and this many samples at once."""
        return True

    def share_among(self, threads: int) -> None:  # noqa: B027  (Doing nothing is right.)
        """Offer this many threads to each run. Using them must not change the result."""

    def close(self) -> None:  # noqa: B027
        """Free what the step holds on a card, even if a traceback keeps the step alive."""

    @abstractmethod
    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        """Take one step on the loss ½(y - f)² for each rate, changing the weights in place.

        Args:
            points: Unit vectors, with shape (runs, steps, batch, dim).
            labels: Their labels, with shape (runs, steps, batch). Several outputs add a last axis.
            rates: The step sizes, with shape (steps,).
        """
