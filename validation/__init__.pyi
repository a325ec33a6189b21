from .comparison.judging import Comparison, compare, needed_steps
from .comparison.validate import validate
from .comparison.verdict import Verdict
from .forecasting.curves import forecast, forecast_cost, forecast_curves
from .forecasting.plans.planning import plan_at_width
from .forecasting.plans.width_plan import WidthPlan
from .forecasting.plans.width_search import find_width
from .forecasting.record import Forecast
from .reporting.results import Result, load_result
from .reporting.spectrum_plots import plot_gram_spectrum, plot_spectra
from .studies.concentration import kernel_concentration
from .studies.coupling import coupling_study
from .studies.degrees import spectral_bias
from .studies.drift import layer_drift
from .studies.regression.study import ridge
from .studies.reproductions import reproduce
from .studies.robustness import adversarial_study, toy_data
from .studies.widths import width_study
from .sweeps.run import sweep

__all__ = [
    "Comparison",
    "Forecast",
    "Result",
    "Verdict",
    "WidthPlan",
    "adversarial_study",
    "compare",
    "coupling_study",
    "find_width",
    "forecast",
    "forecast_cost",
    "forecast_curves",
    "kernel_concentration",
    "layer_drift",
    "load_result",
    "needed_steps",
    "plan_at_width",
    "plot_gram_spectrum",
    "plot_spectra",
    "reproduce",
    "ridge",
    "spectral_bias",
    "sweep",
    "toy_data",
    "validate",
    "width_study",
]
