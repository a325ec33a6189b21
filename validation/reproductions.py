"""Every ready-made study, by name."""

from collections.abc import Callable
from dataclasses import replace

from spectral import Dataset, InputError, limits
from spectral.errors import require_choice
from validation import paper, robustness, sign_study
from validation.coupling import coupling_study
from validation.results import Result


def _coupling(quick: bool, seed: int) -> Result:
    widths = [2**power for power in range(8, 14 if quick else 18)]
    return coupling_study(widths=widths, runs=4 if quick else 10, seed=seed)


_STUDIES: dict[str, Callable[[bool, int], Result]] = {
    "demo": paper.demo,
    "figure1": paper.figure1,
    "figure3": paper.figure3,
    "figure4": paper.figure4,
    "figure5": paper.figure5,
    "theorem1": paper.theorem1,
    "spectral-bias": paper.by_degree,
    "width": paper.by_width,
    "coupling": _coupling,
    "sign-polynomial": sign_study.sign_polynomials,
    "adversarial": robustness.adversarial_trials,
}


def reproduce(
    name: str, *, quick: bool = False, seed: int = 0, data: Dataset | None = None
) -> Result:
    """Run a study at the papers' settings, or at small ones. Only "figure6" takes data."""
    require_choice("study", name, [*_STUDIES, "figure6"])
    seed = limits.require_seed(seed)
    if name != "figure6" and data is not None:
        raise InputError("Only figure6 takes data.")
    result = paper.figure6(quick, seed, data) if name == "figure6" else _STUDIES[name](quick, seed)
    return replace(result, settings=result.settings | {"study": name, "quick": quick})
