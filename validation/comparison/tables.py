"""A comparison as the plain data that is printed and saved."""

from dataclasses import asdict
from typing import Any

import numpy as np

from spectral.arrays import Array
from validation.comparison.judging import Comparison, bound_curves
from validation.comparison.rates import Rate
from validation.comparison.scores import score_columns
from validation.comparison.whole_curve import WholeCurve
from validation.forecasting.report import forecast_columns
from validation.reporting.results import rows_of


def comparison_findings(comparison: Comparison) -> dict[str, Any]:
    """Give the verdict and the numbers behind it, under the keys of `Result.findings`."""
    speed, remedy, whole = comparison.speed, comparison.remedy, comparison.whole_curve
    return {
        "verdict": comparison.verdict.value,
        "finite_width_from_step": comparison.finite_width_from_step,
        "forecast": None if whole is None else _forecast_findings(whole),
        "speed": {
            "observed": speed.value,
            "low_95": speed.value - speed.margin(),
            "high_95": speed.value + speed.margin(),
            "runs": speed.runs,
            "verdict": speed.verdict.value,
        },
        "remedy": None if remedy is None else asdict(remedy),
        "paired_to_step": comparison.paired_to_step,
        "rates": [_rate_row(rate) for rate in comparison.rates],
        "rates_fitted_to_step": comparison.rates_fitted_to_step,
        "bounds": {
            name: {"status": bound.status.value, "step": bound.step}
            for name, bound in comparison.bounds.items()
        },
        **comparison.prediction.summary(),
    }


def _forecast_findings(whole: WholeCurve) -> dict[str, Any]:
    cause = whole.forecast.cause
    return {
        "verdict": whole.verdict.value,
        "status": whole.forecast.status.value,
        "parting_step": whole.parting_step,
        "largest_gap": whole.largest_gap,
        "cause": None if cause is None else cause.value,
    }


def _rate_row(rate: Rate) -> dict[str, Any]:
    return {
        "degree": rate.degree,
        "observed_rate": rate.observed,
        "low_95": rate.observed - rate.margin,
        "high_95": rate.observed + rate.margin,
        "eigenvalue": rate.eigenvalue,
        "verdict": rate.verdict.value,
        "paper_eigenvalue": rate.paper_eigenvalue,
        "paper_verdict": rate.paper_verdict.value,
    }


def curve_rows(comparison: Comparison, steps: Array) -> list[dict[str, Any]]:
    """Give the rows of curve.csv, at these of the runs' checkpoints. A forecast has the same."""
    prediction, observed = comparison.prediction, comparison.observed
    measured = np.searchsorted(comparison.runs.steps, steps)
    predicted = np.searchsorted(prediction.steps, steps)
    table = prediction.table()
    columns = {
        "step": steps,
        "observed": observed.value[measured],
        "observed_stderr": observed.stderr[measured],
        "predicted": table["predicted"][predicted],
        **{name: bound[predicted] for name, bound in bound_curves(table).items()},
        "lr_sum": prediction.problem.step_sizes.elapsed(steps),
    }
    columns |= score_columns(comparison.runs, prediction, steps)
    if whole := comparison.whole_curve:
        columns |= forecast_columns(whole.forecast)
    return rows_of(columns)
