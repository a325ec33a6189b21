"""A study of ridge regression as a table, a figure and words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectral import Dataset, Problem
from spectral.arrays import Array
from spectral.dynamics.regression import RidgeEstimate
from spectral.dynamics.uncertainty import Uncertain
from spectral.numerics.digits import known_digits
from spectral.predictions.ridge import RidgeTheory
from spectral.runtime.progress import progress_bar
from validation.reporting.figures import BLACK, BLUE, GREEN, GREY, ORANGE, Panel, Series, Style
from validation.reporting.results import Result, Row, Settings, rows_of
from validation.reporting.runs import observed_series, target_and_place
from validation.reporting.statistics import Measured, mean, normalised_error
from validation.studies.regression.draws import Fits

MAIN_COLUMNS = ("size", "predicted", "observed", "observed_stderr")
_SMALL_GAP, _LARGE_GAP = 0.05, 0.25
"""A gap below the first is not worth a remark. One above the second is, even if it is unclear."""
_ROUNDING = 1e-6
"""Two errors below this share of the target's norm are both 0, as far as a fit can show."""
_SAME = 1e-12
_LOW_DEGREES, _MOST_DEGREES = 3, 8
_LOW_DIM = 5
_ERROR_LABEL, _SIZE_LABEL = "error / norm of the target", "training points"


@dataclass(frozen=True)
class RidgeStudy:
    """The estimate at each of the increasing sizes, and real fits at the first of them."""

    problem: Problem
    theory: RidgeTheory
    sizes: Sequence[int]
    ridge: float
    predicted: Uncertain
    fits: Fits | None

    @cached_property
    def estimates(self) -> list[RidgeEstimate]:
        """The whole estimate at each size."""
        return [self.theory.at(size, self.ridge) for size in self.sizes]

    @cached_property
    def observed(self) -> dict[str, Measured]:
        """The fits' `test` and `training` errors and their `accuracy`. NaN was not measured."""
        found = dict.fromkeys(("test", "training", "accuracy"), Measured([], [], 0))
        if self.fits is not None:
            target, ones = self.problem.target, np.ones(len(self.fits.test_errors))
            tested = (target.test or target) if isinstance(target, Dataset) else target
            found = {
                "test": _root_mean(self.fits.test_errors, float(tested.energy) * ones),
                "training": _root_mean(self.fits.training_errors, float(target.energy) * ones),
                "accuracy": mean(self.fits.accuracies),
            }
        return {name: self._padded(measured) for name, measured in found.items()}

    def _padded(self, measured: Measured) -> Measured:
        missing = [math.nan] * (len(self.sizes) - len(measured.value))
        value, stderr = np.append(measured.value, missing), np.append(measured.stderr, missing)
        return Measured(value, stderr, measured.runs)

    def gaps(self) -> tuple[Array, Array]:
        """Mark the sizes at which the fits clearly leave the estimate, and those where they may."""
        observed, predicted = self.observed["test"], self.predicted.value
        gaps = np.abs(observed.value - predicted)
        scale = np.minimum(observed.value, predicted)
        # The chance of one false alarm is shared among the sizes.
        margin = observed.margin(0.01 / len(self.sizes)) + 3 * self.predicted.stderr
        is_real = np.isfinite(predicted) & (gaps > _ROUNDING)
        clear = is_real & (gaps > _SMALL_GAP * scale) & (gaps > margin)
        return clear, is_real & (gaps > _LARGE_GAP * scale) & ~clear


def _root_mean(squares: Array, energies: Array) -> Measured:
    found, is_zero = normalised_error(squares, energies), ~squares.any(axis=0)
    # Fits that all use the same points differ only by rounding, and errors of 0 not at all.
    is_same = is_zero | (found.stderr < _SAME * found.value)
    stderr = np.where(is_same & (found.runs > 1), 0, found.stderr)
    return Measured(np.where(is_zero, 0, found.value), stderr, found.runs)


def ridge_result(study: RidgeStudy, settings: Settings) -> Result:
    """Give what `ridge` returns."""
    problem, theory, columns = study.problem, study.theory, _columns(study)
    degrees = _degree_rows(study)
    noise = f"noise {theory.noise:g}" if theory.noise else "no noise"
    target = {"target": problem.target.name, "dim": problem.dim, **problem.domain.settings()}
    clear = np.compress(study.gaps()[0], study.sizes).tolist()
    return Result(
        kind="ridge",
        title=f"Regression on {target_and_place(problem)}, ridge {study.ridge:g}, "
        f"{noise}\n{theory.kernel}",
        settings=target | {"kernel": theory.kernel.name, "noise": theory.noise} | settings,
        panels=_panels(study, columns, degrees),
        findings={
            "differs_at": ", ".join(map(str, clear)) or None,
            "measured_up_to": None if study.fits is None else study.fits.sizes[-1],
            "errors": rows_of({name: columns[name] for name in MAIN_COLUMNS}),
            "degrees": degrees,
        },
        notes=_notes(study, noise),
        rows=rows_of(columns),
    )


def _columns(study: RidgeStudy) -> dict[str, Array]:
    theory, observed, predicted = study.theory, study.observed, study.predicted
    sizes = progress_bar(study.sizes, desc="Finding the best ridge", shown=True)
    best_ridges, best_errors = np.transpose([theory.best_ridge(size) for size in sizes])
    columns = {
        "size": np.array(study.sizes),
        "predicted": np.array(
            list(map(known_digits, predicted.value, predicted.stderr, strict=True)), float
        ),
        "observed": observed["test"].value,
        "observed_stderr": observed["test"].stderr,
    }
    if predicted.stderr.any():
        columns["predicted_stderr"] = predicted.stderr
    if study.problem.domain.has_classes:
        columns["accuracy"], columns["accuracy_stderr"], _ = observed["accuracy"]
    return columns | {
        "training_predicted": theory.normalised([own.training_error for own in study.estimates]),
        "training_observed": observed["training"].value,
        "training_observed_stderr": observed["training"].stderr,
        "kappa": np.array([own.kappa for own in study.estimates]),
        "best_ridge": best_ridges,
        "at_best_ridge": best_errors,
    }


def _degree_rows(study: RidgeStudy) -> list[Row]:
    """List the lowest degrees and the target's main ones, at each size."""
    target = study.problem.domain.harmonic_target
    if target is None:
        return []
    main = sorted(target.energies, key=lambda degree: -target.energies[degree])
    degrees = sorted(list(dict.fromkeys([*range(_LOW_DEGREES), *main]))[:_MOST_DEGREES])
    return [
        {
            "size": size,
            "degree": degree,
            "learnability": float(found.learnabilities[degree]),
            "error": float(study.theory.normalised(found.errors[degree])),
        }
        for size, found in zip(study.sizes, study.estimates, strict=True)
        for degree in degrees
        if degree < len(found.errors)
    ]


def _panels(study: RidgeStudy, columns: dict[str, Array], degrees: list[Row]) -> list[Panel]:
    sizes, observed = study.sizes, study.observed

    def drawn(values: Array) -> Array:
        return np.where(np.isfinite(values) & (values > 0), values, np.nan)

    errors = [
        Series("test error, estimate", sizes, drawn(study.predicted.value), Style.EXACT, BLACK)
    ]
    if study.fits is not None:
        errors.append(observed_series("test error, with 95% band", sizes, observed["test"], BLUE))
    if np.any(columns["best_ridge"] != study.ridge):
        best = drawn(columns["at_best_ridge"])
        errors.append(Series("estimate at the best ridge", sizes, best, Style.BOUND, GREEN))
    if np.any(columns["training_predicted"] > 0):
        training = drawn(columns["training_predicted"])
        errors.append(Series("training error, estimate", sizes, training, Style.EXACT, GREY))
        if study.fits is not None:
            errors.append(observed_series("training error", sizes, observed["training"], ORANGE))
    panels = [Panel("Error", _SIZE_LABEL, _ERROR_LABEL, errors, "log")]
    if degrees:
        panels += [
            Panel(
                "Error by degree, estimate",
                _SIZE_LABEL,
                _ERROR_LABEL,
                _by_degree(degrees, "error"),
                "log",
            ),
            Panel(
                "Learnability",
                _SIZE_LABEL,
                "share learned",
                _by_degree(degrees, "learnability"),
                "log",
                "linear",
            ),
        ]
    if study.fits is not None and study.problem.domain.has_classes:
        series = [observed_series("held out, with 95% band", sizes, observed["accuracy"])]
        panels.append(
            Panel("Accuracy", _SIZE_LABEL, "share classified correctly", series, "log", "linear")
        )
    return panels


def _by_degree(rows: list[Row], name: str) -> list[Series]:
    series = []
    for colour, degree in enumerate(dict.fromkeys(row["degree"] for row in rows)):
        own = np.array([(row["size"], row[name]) for row in rows if row["degree"] == degree])
        values = np.where(np.isfinite(own[:, 1]), own[:, 1], np.nan)
        if name == "error":
            values[values == 0] = np.nan
        series.append(Series(f"degree {degree}", own[:, 0], values, Style.EXACT, colour))
    return series


def _notes(study: RidgeStudy, noise: str) -> list[str]:
    fits, sizes, predicted = study.fits, study.sizes, study.predicted.value
    last = len(sizes if fits is None else fits.sizes) - 1
    answer = f"On {sizes[last]:,} points the estimated test error is {predicted[last]:.3g}."
    if math.isnan(predicted[last]):
        answer = f"On {sizes[last]:,} points there is no estimate."
    if fits is not None:
        value, stderr = (own[last] for own in study.observed["test"][:2])
        answer += f" Real regression gives {value:.3g}{f' ± {stderr:.2g}' if stderr > 0 else ''}"
        accuracy = study.observed["accuracy"].value[last]
        answer += f", and an accuracy of {accuracy:.1%}." if math.isfinite(accuracy) else "."
        if not math.isnan(predicted[last]):
            answer += f" {_agreement(study)}"
    notes = [
        answer,
        f"Kernel: {study.theory.kernel}. Ridge {study.ridge:g}, and {noise} on the labels. Errors "
        "are root mean squares, over the target's norm.",
    ]
    if last + 1 < len(sizes):
        notes.append(
            f"From {sizes[last + 1]:,} points on there is only the estimate. To fit those too, "
            "give --measure-up-to, or fewer runs."
        )
    if obstacle := study.theory.obstacle(sizes):
        notes.insert(1, obstacle)
    if np.isinf(predicted).any():
        peaks = _listed(np.compress(np.isinf(predicted), sizes))
        notes.append(f"At {peaks}, which is the kernel's rank, the mean error is infinite.")
    if fits is not None and fits.singular_from is not None:
        notes.append(
            f"From {fits.singular_from:,} points on, Gram matrices are singular to rounding, so "
            "the fits take the shortest weights that fit best."
        )
    if isinstance(data := study.problem.target, Dataset) and data.test is not None:
        notes.append(
            "The estimate takes the test set to be drawn as the training set was. The fits' "
            "standard errors leave out the luck of that one test set."
        )
        return [*notes, *(own for own in study.problem.domain.remarks if "are held out" not in own)]
    return [*notes, *study.problem.domain.remarks]


def _agreement(study: RidgeStudy) -> str:
    (clear, possible), observed = study.gaps(), study.observed["test"]
    if not (clear.any() or possible.any()):
        told = (observed.value > _ROUNDING) & np.isfinite(study.predicted.value)
        largest = np.abs(study.predicted.value[told] / observed.value[told] - 1).max(initial=0)
        if largest <= _SMALL_GAP:
            return f"They agree to {_SMALL_GAP:.0%} at every size."
        if observed.runs == 1:
            return f"Their largest gap is {largest:.0%}. One run cannot tell if that is chance."
        return f"Their largest gap is {largest:.0%}, which may be the chance of so few runs."
    marked = clear if clear.any() else possible
    with np.errstate(divide="ignore"):
        ratios = observed.value[marked] / study.predicted.value[marked]
        worst = ratios[np.abs(np.log(ratios)).argmax()]
    where = f"at {_listed(np.compress(marked, study.sizes))}"
    size = f"the real error is as far off as {worst:.3g} times the estimate"
    if not clear.any():
        return f"The two may differ {where}: {size}, but the runs vary too much to be sure."
    is_low = study.problem.dim <= _LOW_DIM
    reason = " The estimate is poor in low dimension." if is_low else ""
    return f"The two differ {where}: {size}.{reason} Trust the real regression there."


def _listed(sizes: Array) -> str:
    return f"size{'s' if len(sizes) > 1 else ''} {', '.join(map(str, sizes))}"
