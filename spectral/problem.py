"""A learning problem: what is learned, by which network, with which steps."""

from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from spectral import limits
from spectral.architecture import INITS, Architecture
from spectral.conversion import describe
from spectral.custom_kernels import as_kernel
from spectral.data import Dataset
from spectral.dynamics import Dynamics
from spectral.errors import InputError, require_choice, require_type
from spectral.gram_dynamics import DataDynamics
from spectral.kernels import Kernel
from spectral.network_kernels import initial_kernel, nngp, ntk
from spectral.schedule import Schedule
from spectral.sphere_dynamics import SphereDynamics
from spectral.target_sources import as_target
from spectral.targets import Target

DEFAULT_DIM = 5
DEFAULT_NOISE = 0.1


class _UsualNoise(float):
    """A noise level that nobody asked for."""


class _Origin(NamedTuple):
    """What a problem was given, beside what it derived from that.

    `dataclasses.replace` hands a new problem the derived values as if the caller had written them.
    It hands over this record too, so that they can be told apart.
    """

    source: Any
    target: Target | Dataset
    dim_was_given: bool
    noise: float

    def as_given(self, target: Any, dim: int | None, noise: float | None) -> tuple[Any, ...]:
        """Undo what was derived: read a formula again in a new dim, and drop old defaults."""
        same_dim = dim == self.target.dim
        if target is self.target and not same_dim:
            target = self.source
        if same_dim and not self.dim_was_given:
            dim = None
        if isinstance(noise, _UsualNoise) and noise == self.noise:
            noise = None
        return target, dim, noise


def _read_target(source: Any, dim: int | None, usual_dim: int) -> Target | Dataset:
    """Read a target in the given dim, or else in its own, or else in the usual one."""
    if dim is None:
        dim = source.dim if isinstance(source, Target | Dataset) else usual_dim
    if not isinstance(source, Dataset):
        return as_target(source, dim=dim)
    if not source.labelled()[1].any():
        raise InputError("The labels are all 0: there is nothing to learn.")
    if limits.require_dim(dim) != source.dim:
        raise InputError(f"The data has {source.dim} coordinates, but dim is {dim}.")
    return source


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
    _origin: InitVar[_Origin | None] = None

    def __post_init__(self, earlier: _Origin | None) -> None:
        require_choice("init", self.init, INITS)
        require_type("architecture", self.architecture, Architecture)
        source, dim, noise = self.target, self.dim, self.noise
        if earlier is not None:
            source, dim, noise = earlier.as_given(source, dim, noise)
        target = _read_target(source, dim, DEFAULT_DIM if self.dim is None else self.dim)
        if earlier is not None and target is earlier.target:
            source = earlier.source
        if noise is None:
            noise = _UsualNoise(0.0 if isinstance(target, Dataset) else DEFAULT_NOISE)
        else:
            noise = limits.require_positive("noise", noise, or_zero=True)
        checked: dict[str, object] = {
            "target": target,
            "dim": target.dim,
            "noise": noise,
            "steps": limits.require_integer("steps", self.steps, 1, limits.STEPS),
            "lr": limits.require_positive("lr", self.lr),
            "kernel": None if self.kernel is None else as_kernel(self.kernel),
            "_origin": _Origin(source, target, dim is not None, noise),
        }
        if self.batch_size is not None:
            checked["batch_size"] = limits.require_integer(
                "batch_size", self.batch_size, 1, limits.BATCH_SIZE
            )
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

    @cached_property
    def dynamics(self) -> Dynamics:
        """What SGD does at infinite width, under the kernel that training starts with."""
        return self._dynamics_under(self.training_kernel)

    @cached_property
    def whole_dynamics(self) -> Dynamics:
        """The same under Φ, which sets the stable step."""
        same = self.whole_kernel.name == self.training_kernel.name
        return self.dynamics if same else self._dynamics_under(self.whole_kernel)

    def _dynamics_under(self, kernel: Kernel) -> Dynamics:
        kind = DataDynamics if self.on_data else SphereDynamics.of
        return kind(self.target, kernel, self.start_kernel, self.noise, self.batch_size)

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
