"""A comparison as the plain data that is printed and saved."""

from dataclasses import asdict
from typing import Any

import numpy as np

from spectral.arrays import Array
from validation.comparison.judging import Comparison, bound_curves
from validation.comparison.rates import Rate


def comparison_findings(comparison: Comparison) -> dict[str, Any]:
    """Give the verdict and the numbers behind it, under the keys of `Result.findings`."""
    speed, remedy = comparison.speed, comparison.remedy
    return {
        "verdict": comparison.verdict.value,
        "finite_width_from_step": comparison.finite_width_from_step,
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
    """Give the rows of curve.csv, at these of the runs' checkpoints."""
    prediction, observed = comparison.prediction, comparison.observed
    measured = np.searchsorted(comparison.runs.steps, steps)
    predicted = np.searchsorted(prediction.steps, steps)
    columns = {
        "step": steps,
        "observed": observed.value[measured],
        "observed_stderr": observed.stderr[measured],
        "predicted": prediction.table()["predicted"][predicted],
        **{name: bound[predicted] for name, bound in bound_curves(prediction).items()},
        "lr_sum": prediction.problem.step_sizes.elapsed(steps),
    }
    return [
        {name: values[row].item() for name, values in columns.items()} for row in range(len(steps))
    ]
