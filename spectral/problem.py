"""A learning problem: what is learned, by which network, with which steps."""

from copy import copy
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import NamedTuple

from spectral import limits
from spectral.data.dataset import Dataset
from spectral.domains.base import Domain
from spectral.domains.cube.domain import CubeDomain
from spectral.domains.data.domain import DataDomain
from spectral.domains.listed.domain import ListedDomain
from spectral.domains.listed.spectrum import ListedSpectrum
from spectral.domains.listed.stand_ins import ListedKernel, ListedTarget
from spectral.domains.sphere.domain import SphereDomain
from spectral.dynamics.base import Dynamics
from spectral.dynamics.optimiser import Optimiser, sgd
from spectral.dynamics.schedule import Schedule, ScheduleLike
from spectral.eigen.spectra import Spectrum
from spectral.errors import InputError, require_type
from spectral.formulas.conversion import describe
from spectral.kernels.architecture import Architecture
from spectral.kernels.base import Kernel
from spectral.kernels.initialisations import Initialisation, read_initialisation
from spectral.kernels.named import KernelLike, as_kernel
from spectral.kernels.networks import initial_kernel, nngp, ntk
from spectral.numerics.spaces import CUBE, SPHERE, Space, read_space
from spectral.targets.base import Target
from spectral.targets.named import TargetLike, as_target

DEFAULT_DIM = 5
LARGEST_MOMENTUM = 0.9999
_PAPERS_NETWORK = Architecture()
_STEPS_CHECKED_AT_ONCE = 10_000


@dataclass(frozen=True, init=False)
class Problem:
    """SGD on the loss ½(y - f)², with fresh samples at every step.

    A problem cannot be changed. `dataclasses.replace` gives a new one, with the defaults that suit
    its target.

    Args:
        target: A formula in x1, x2, ..., anything else that `as_target` reads, a labelled
            `Dataset`, or a `ListedSpectrum` with energies, which is then the kernel too.
        dim: The ambient dimension. By default the target's own or the spectrum's, or 5.
        architecture: The network.
        init: "symmetric", "mirrored" or "gaussian". By default "symmetric", or "mirrored" for a
            residual network, to which "symmetric" does not apply.
        steps: How many steps to train for.
        lr: The step size.
        schedule: A factor on `lr`: "constant", "inverse" for 1/(t+1), a formula in the step t, or
            a function of an array of steps.
        noise: The standard deviation of the label noise. By default 0.1, or 0 on data.
        batch_size: The samples in one step. None is the full batch.
        kernel: A kernel that replaces the network's in predictions. A `Spectrum` stands for its
            whole kernel, and a `ListedSpectrum` for just what it says.
        momentum: μ in v <- μv + gradient, θ <- θ - lr·v, as in `torch.optim.SGD`. From 0 to 0.9999.
        domain: "sphere", or "cube" for uniform points of {±1/√dim}^dim. By default the target's
            own or the spectrum's, or "sphere". The attribute holds the `Domain` that it names.

    >>> problem = Problem("x1*x2", dim=10)
    >>> problem.target.energies, problem.noise
    ({2: Fraction(1, 120)}, 0.1)
    """

    target: Target | Dataset
    dim: int
    architecture: Architecture
    init: str
    steps: int
    lr: float
    schedule: ScheduleLike
    noise: float
    batch_size: int | None
    kernel: Kernel | None
    momentum: float
    domain: Domain = field(compare=False, repr=False)
    _origin: InitVar[_Origin | None] = None

    def __init__(
        self,
        target: TargetLike | Dataset | ListedSpectrum,
        dim: int | None = None,
        architecture: Architecture = _PAPERS_NETWORK,
        init: str | None = None,
        steps: int = 2000,
        lr: float = 0.3,
        schedule: ScheduleLike = "constant",
        noise: float | None = None,
        batch_size: int | None = 1,
        kernel: KernelLike | Spectrum | ListedSpectrum | None = None,
        momentum: float = 0.0,
        domain: str | Domain | None = None,
        _origin: _Origin | None = None,
    ) -> None:
        require_type("architecture", architecture, Architecture)
        if isinstance(target, ListedSpectrum):
            # `dataclasses.replace` hands on the kernel that came with the list before.
            inherited = _origin is not None and isinstance(_origin.target, ListedTarget)
            kernel = target if kernel is None or inherited else kernel
            # A list that is not by degree holds in any dim.
            asked_dim = DEFAULT_DIM if dim is None else limits.require_dim(dim)
            target = ListedTarget(target, target.dim or asked_dim)
        if _origin is not None and target is _origin.target and _is_another(domain, target):
            target = _origin.source
        space = _read_space(domain, target, kernel)
        kernel, spectrum_dim = _read_kernel(kernel)
        if kernel is not None:
            kernel.require_finite()
        usual_dim = (spectrum_dim or DEFAULT_DIM) if dim is None else dim
        if _origin is not None:
            target, dim, noise = _origin.as_given(target, dim, noise)
            init = None if isinstance(init, _UsualInit) and init == _origin.init else init
        named = read_initialisation(init, architecture).name
        init = _UsualInit(named) if init is None else named
        if isinstance(target, ListedTarget) and dim is not None:
            _require_spectrum_dim(spectrum_dim, dim)
        built = _read_target(target, dim, usual_dim, space)
        _require_spectrum_dim(spectrum_dim, built.dim)
        source = _origin.source if _origin and built is _origin.target else target
        if batch_size is not None:
            batch_size = limits.require_integer("batch_size", batch_size, 1, limits.BATCH_SIZE)
        # A frozen dataclass refuses plain assignment.
        vars(self).update(
            target=built,
            dim=built.dim,
            architecture=architecture,
            init=init,
            steps=limits.require_integer("steps", steps, 1, limits.STEPS),
            lr=limits.require_positive("lr", lr),
            schedule=schedule,
            batch_size=batch_size,
            kernel=kernel,
            momentum=_read_momentum(momentum),
            domain=_domain_of(built, kernel),
        )
        usual_noise = _UsualNoise(self.domain.usual_noise)
        if noise is None:
            noise = usual_noise
        else:
            noise = limits.require_positive("noise", noise, or_zero=True)
        vars(self).update(noise=noise, _origin=_Origin(source, built, dim is not None, noise, init))
        self.step_sizes.rates(0, min(self.steps, _STEPS_CHECKED_AT_ONCE))

    @property
    def given_noise(self) -> float | None:
        """The label noise if it was asked for, and None if it is only the default."""
        return None if isinstance(self.noise, _UsualNoise) else self.noise

    @property
    def initialisation(self) -> Initialisation:
        """The initialisation that `init` names."""
        return read_initialisation(self.init, self.architecture)

    @property
    def optimiser(self) -> Optimiser:
        """What turns a batch's gradient into a step."""
        return sgd(self.batch_size, self.momentum)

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
    def has_silent_layers(self) -> bool:
        """Whether training starts with less than the whole kernel."""
        return self.training_kernel.name != self.whole_kernel.name

    @cached_property
    def start_kernel(self) -> Kernel | None:
        """The covariance of the initial output, where that is not 0."""
        if self.initialisation.starts_at_zero:
            return None
        if not isinstance(self.kernel, ListedKernel):
            return nngp(self.architecture)
        if self.kernel.listed.start is None:
            raise InputError("A random start needs its own spectrum, which the list lacks.")
        return ListedKernel(self.kernel.listed.start)

    @cached_property
    def dynamics(self) -> Dynamics:
        """What training does at infinite width. It is built once, and serves every question."""
        return self._dynamics_under(self.training_kernel)

    @cached_property
    def whole_dynamics(self) -> Dynamics:
        """The same under the whole kernel, which sets the stable step."""
        return self._dynamics_under(self.whole_kernel) if self.has_silent_layers else self.dynamics

    def _dynamics_under(self, kernel: Kernel) -> Dynamics:
        return self.domain.dynamics(kernel, self.start_kernel, self.optimiser, self.noise)

    def with_steps(self, steps: int) -> Problem:
        """Change the length of training, and keep the spectrum or Gram matrix that is built.

        Args:
            steps: How many steps to train for.

        Returns:
            The new problem.
        """
        longer = copy(self)
        vars(longer).update(steps=limits.require_integer("steps", steps, 1, limits.STEPS))
        return longer

    def settings(self) -> dict[str, object]:
        """Give the fields as plain data.

        Returns:
            Each field by name, with the architecture's among them, and functions as text.
        """
        settings: dict[str, object] = {
            "target": self.target.name,
            **self.architecture.settings(),
            "dim": self.dim,
            "init": str(self.init),
            "steps": self.steps,
            "lr": self.lr,
            "noise": float(self.noise),
            "batch_size": self.batch_size,
            "schedule": describe(self.schedule),
            **self.domain.settings(),
        }
        if self.momentum:
            settings["momentum"] = self.momentum
        if self.kernel is not None:
            settings["kernel"] = self.kernel.name
        if isinstance(self.kernel, ListedKernel) and self.kernel.listed.dim is None:
            del settings["dim"]
        return settings


class _UsualNoise(float):
    """A noise level that nobody asked for."""


class _UsualInit(str):
    """An initialisation that nobody asked for."""


class _Origin(NamedTuple):
    """What a problem was given, beside what it derived from that.

    `dataclasses.replace` hands a new problem the derived values as if the caller had written them.
    It hands over this record too, so that they can be told apart.
    """

    source: TargetLike | Dataset
    target: Target | Dataset
    dim_was_given: bool
    noise: float
    init: str

    def as_given(
        self, target: TargetLike | Dataset, dim: int | None, noise: float | None
    ) -> tuple[TargetLike | Dataset, int | None, float | None]:
        """Undo what was derived: read a formula again in a new dim, and drop old defaults."""
        same_dim = dim == self.target.dim
        if target is self.target and not same_dim:
            target = self.source
        if same_dim and not self.dim_was_given:
            dim = None
        if isinstance(noise, _UsualNoise) and noise == self.noise:
            noise = None
        return target, dim, noise


def _require_spectrum_dim(spectrum_dim: int | None, dim: int) -> None:
    if spectrum_dim not in (None, dim):
        raise InputError(
            f"The spectrum is for dim {spectrum_dim}, not {dim}. Make the problem's dim the same."
        )


def _is_another(domain: str | Domain | None, target: Target | Dataset) -> bool:
    return isinstance(target, Target) and isinstance(domain, str) and domain != target.space.name


def _read_space(domain: str | Domain | None, target: object, kernel: object) -> Space:
    """Give the space that is named, or that the target or a spectrum belongs to.

    A `Domain` is what `dataclasses.replace` hands on, so it counts only if nothing else does.
    """
    claims = {}
    if not isinstance(domain, Domain | None):
        claims["The domain is"] = read_space(domain)
    if isinstance(target, Target):
        claims["The target is on"] = target.space
    if isinstance(target, Dataset):
        claims["Data brings its own points, on"] = SPHERE
    if isinstance(kernel, Spectrum):
        claims["The spectrum is for"] = kernel.space
    if len(set(claims.values())) > 1:
        raise InputError(" ".join(f"{whose} the {own.name}." for whose, own in claims.items()))
    return next(iter(claims.values()), domain.space if isinstance(domain, Domain) else SPHERE)


def _domain_of(target: Target | Dataset, kernel: Kernel | None) -> Domain:
    if isinstance(target, Dataset):
        if isinstance(kernel, ListedKernel):
            raise InputError("On data, the kernel's values are needed, and not its spectrum.")
        return DataDomain(target)
    if isinstance(kernel, ListedKernel):
        return ListedDomain(target, kernel.listed)
    if isinstance(target, ListedTarget):
        raise InputError("A list with energies is its own kernel, so give no other.")
    return CubeDomain(target) if target.space == CUBE else SphereDomain(target)


def _read_momentum(momentum: float) -> float:
    momentum = limits.require_positive("momentum", momentum, or_zero=True)
    if momentum > LARGEST_MOMENTUM:
        raise InputError(f"momentum must be from 0 to {LARGEST_MOMENTUM}, not {momentum:g}.")
    return momentum


def _read_kernel(
    source: KernelLike | Spectrum | ListedSpectrum | None,
) -> tuple[Kernel | None, int | None]:
    """Give the kernel, and the dim that it is tied to if it came as a spectrum."""
    if isinstance(source, Spectrum):
        return source.kernel, source.dim
    if isinstance(source, ListedSpectrum):
        source = ListedKernel(source)
    if isinstance(source, ListedKernel):
        return source, source.listed.dim
    return None if source is None else as_kernel(source), None


def _read_target(
    source: TargetLike | Dataset, dim: int | None, usual_dim: int, space: Space
) -> Target | Dataset:
    """Read a target in the given dim, or else in its own, or else in the usual one."""
    if dim is None:
        dim = source.dim if isinstance(source, Target | Dataset) else usual_dim
    if not isinstance(source, Dataset):
        return as_target(source, dim=dim, domain=space.name)
    if limits.require_dim(dim) != source.dim:
        raise InputError(f"The data has {source.dim} coordinates, but dim is {dim}.")
    return source
