"""A learning problem: what is learned, by which network, with which steps."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from spectral import limits
from spectral.architecture import INITS, Architecture
from spectral.conversion import describe
from spectral.custom_kernels import as_kernel
from spectral.data import Dataset
from spectral.errors import InputError, require_choice, require_type
from spectral.kernels import Kernel
from spectral.network_kernels import initial_kernel, nngp, ntk
from spectral.schedule import Schedule
from spectral.target_sources import as_target
from spectral.targets import Target

DEFAULT_DIM = 5


@dataclass(frozen=True)
class Problem:
    """SGD on the loss ½(y - f)², with fresh samples at every step.

    `target` is anything that `as_target` reads, or a labelled `Dataset`. `dim` defaults to the
    target's own, or to 5. `batch_size=None` is the full batch. `noise` is the labels' standard
    deviation: by default the paper's 0.1, or 0 on data. `kernel` replaces the network's
    kernel in predictions.
    """

    target: Any
    dim: Any = None
    architecture: Architecture = field(default_factory=Architecture)
    init: str = "symmetric"
    steps: int = 2000
    lr: float = 0.3
    schedule: Any = "constant"
    noise: Any = None
    batch_size: int | None = 1
    kernel: Any = None

    def __post_init__(self) -> None:
        require_choice("init", self.init, INITS)
        require_type("architecture", self.architecture, Architecture)
        built = isinstance(self.target, Target | Dataset)
        dim = self.dim if self.dim is not None else self.target.dim if built else DEFAULT_DIM
        noise = self.noise if self.noise is not None else 0.0 if self.on_data else 0.1
        checked: dict[str, Any] = {
            "dim": limits.require_dim(dim),
            "steps": limits.require_integer("steps", self.steps, 1, limits.STEPS),
            "lr": limits.require_positive("lr", self.lr),
            "noise": limits.require_positive("noise", noise, or_zero=True),
            "kernel": None if self.kernel is None else as_kernel(self.kernel),
        }
        if self.batch_size is not None:
            checked["batch_size"] = limits.require_integer(
                "batch_size", self.batch_size, 1, limits.BATCH_SIZE
            )
        if not self.on_data:
            checked["target"] = as_target(self.target, dim=dim)
        elif not self.target.labelled()[1].any():
            raise InputError("The labels are all 0: there is nothing to learn.")
        elif dim != self.target.dim:
            raise InputError(f"The data has {self.target.dim} coordinates, but dim is {dim}.")
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self.step_sizes.rates(0, min(self.steps, 10_000))

    @property
    def on_data(self) -> bool:
        """Whether samples come from a finite data set instead of the whole sphere."""
        return isinstance(self.target, Dataset)

    @cached_property
    def step_sizes(self) -> Schedule:
        """The schedule, parsed."""
        return Schedule(self.lr, self.schedule)

    @cached_property
    def whole_kernel(self) -> Kernel:
        """Φ, from all trained layers."""
        return self.kernel or ntk(self.architecture)

    @cached_property
    def training_kernel(self) -> Kernel:
        """The kernel that training really starts with."""
        return self.kernel or initial_kernel(self.architecture, self.init)

    @property
    def start_kernel(self) -> Kernel | None:
        """The covariance of the initial output, where that is not 0."""
        return nngp(self.architecture) if self.init == "gaussian" else None

    def settings(self) -> dict[str, Any]:
        """Give the fields as plain data."""
        names = ("dim", "init", "steps", "lr", "noise", "batch_size")
        return {
            "target": self.target.name,
            **self.architecture.settings(),
            **{name: getattr(self, name) for name in names},
            "schedule": describe(self.schedule),
            **({"kernel": self.kernel.name} if self.kernel else {}),
        }
