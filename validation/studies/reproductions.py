"""Every ready-made study, by name."""

from collections.abc import Callable
from dataclasses import replace

from spectral import Dataset, InputError, limits
from spectral.errors import require_choice
from spectral.limits import require_device
from validation.reporting.results import Result
from validation.studies.coupling import coupling_study
from validation.studies.paper.demo import demo
from validation.studies.paper.figure1 import figure1
from validation.studies.paper.figure6 import figure6
from validation.studies.paper.finite_width import by_degree, by_width, figure5, theorem1
from validation.studies.paper.targets import figure3, figure4
from validation.studies.robustness import adversarial_trials
from validation.studies.sign_study import sign_polynomials


def _coupling(quick: bool, seed: int) -> Result:
    widths = [2**power for power in range(8, 14 if quick else 18)]
    return coupling_study(widths=widths, runs=4 if quick else 10, seed=seed)


_ON_ANY_DEVICE: dict[str, Callable[[bool, int, str], Result]] = {
    "demo": demo,
    "figure1": figure1,
    "figure3": figure3,
    "figure4": figure4,
    "figure5": figure5,
    "spectral-bias": by_degree,
    "width": by_width,
}
_ON_THE_CPU: dict[str, Callable[[bool, int], Result]] = {
    "theorem1": theorem1,
    "coupling": _coupling,
    "sign-polynomial": sign_polynomials,
    "adversarial": adversarial_trials,
}


def reproduce(
    name: str,
    *,
    quick: bool = False,
    seed: int = 0,
    data: Dataset | None = None,
    device: str = "auto",
) -> Result:
    """Run a ready-made study.

    Args:
        name: "demo", "figure1", "figure3", "figure4", "figure5", "figure6", "theorem1",
            "spectral-bias", "width", "coupling", "sign-polynomial" or "adversarial".
        quick: Whether to use small settings in place of the papers'.
        seed: The seed of everything random.
        data: MNIST, for "figure6" alone.
        device: Where to train, as in `Simulation`. "theorem1", "coupling", "sign-polynomial"
            and "adversarial" run only on the CPU.

    Returns:
        The study's numbers and figure.

    >>> result = reproduce("sign-polynomial", quick=True)
    >>> result.title
    'Sign polynomials for gap 0.2 and tolerance 0.01'
    """
    require_choice("study", name, [*_ON_ANY_DEVICE, "figure6", *_ON_THE_CPU])
    require_device(device)
    seed = limits.require_seed(seed)
    if name == "figure6":
        result = figure6(quick, seed, device, data)
    elif data is not None:
        raise InputError("Only figure6 takes data.")
    elif name in _ON_ANY_DEVICE:
        result = _ON_ANY_DEVICE[name](quick, seed, device)
    elif device in ("auto", "cpu"):
        result = _ON_THE_CPU[name](quick, seed)
    else:
        raise InputError(f"The study {name} runs only on the CPU. Leave the device out.")
    return replace(result, settings=result.settings | {"study": name, "quick": quick})
