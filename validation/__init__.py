"""Theory against practice: comparisons, studies, sweeps and their figures.

Names load on first use, so that drawing a spectrum or a saved result does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from validation.results import Result, load_result
from validation.spectrum_plots import plot_gram_spectrum, plot_spectra

if TYPE_CHECKING:
    from validation.comparison import validate
    from validation.coupling import coupling_study
    from validation.judging import Comparison, compare, needed_steps
    from validation.reproductions import reproduce
    from validation.robustness import adversarial_study, toy_data
    from validation.studies import kernel_concentration, layer_drift, spectral_bias, width_study
    from validation.sweeps import sweep
    from validation.verdict import Verdict

__all__ = [
    "Comparison",
    "Result",
    "Verdict",
    "adversarial_study",
    "compare",
    "coupling_study",
    "kernel_concentration",
    "layer_drift",
    "load_result",
    "needed_steps",
    "plot_gram_spectrum",
    "plot_spectra",
    "reproduce",
    "spectral_bias",
    "sweep",
    "toy_data",
    "validate",
    "width_study",
]

_HOMES = ("comparison", "judging", "studies", "sweeps", "coupling", "robustness", "reproductions")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := import_module(f"validation.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'validation' has no attribute {name!r}")
