"""Theory against practice: comparisons, studies, sweeps and their figures.

Each name loads on first use, so that drawing a spectrum or a saved result does not import torch.
"""

lazy from validation.comparison.judging import Comparison, compare, needed_steps
lazy from validation.comparison.validate import validate
lazy from validation.comparison.verdict import Verdict
lazy from validation.forecasting.curves import forecast, forecast_cost, forecast_curves
lazy from validation.forecasting.plans.planning import plan_at_width
lazy from validation.forecasting.plans.width_plan import WidthPlan
lazy from validation.forecasting.plans.width_search import find_width
lazy from validation.forecasting.record import Forecast
lazy from validation.reporting.results import Result, load_result
lazy from validation.reporting.spectrum_plots import plot_gram_spectrum, plot_spectra
lazy from validation.studies.concentration import kernel_concentration
lazy from validation.studies.coupling import coupling_study
lazy from validation.studies.degrees import spectral_bias
lazy from validation.studies.drift import layer_drift
lazy from validation.studies.regression.study import ridge
lazy from validation.studies.reproductions import reproduce
lazy from validation.studies.robustness import adversarial_study, toy_data
lazy from validation.studies.widths import width_study
lazy from validation.sweeps.run import sweep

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
