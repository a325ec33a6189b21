"""Gather a sweep's cells into one tidy table and a faceted figure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields

from network import Simulation
from spectral import Table
from validation.reporting.figures import GREY, Panel, Series, Style
from validation.reporting.results import Result, Row
from validation.reporting.runs import ERROR_LABEL, observed_series
from validation.reporting.statistics import Measured
from validation.sweeps.cells import Cell, Record, Status
from validation.sweeps.study_file import Grid

_MOST_PANELS = 24
_NAMED_IN_TITLE = ("target", "dim", "depth", "lr")
# These settings leave the prediction as it is. The seed does not, since it draws some targets.
_SAME_PREDICTION = {field.name for field in fields(Simulation)} - {"seed"}

Outcomes = Sequence[tuple[Cell, Record]]


def sweep_result(grid: Grid, outcomes: Outcomes) -> Result:
    """Give a row for each cell and step. The last swept setting is the colour, the rest panels."""
    swept = [key for key, values in grid.items() if len(values) > 1] or list(grid)[:1]
    rows, summary = [], []
    for cell, record in outcomes:
        label: Row = {key: cell.settings[key] for key in swept}
        label |= {"status": record.status.value, "verdict": record.findings.get("verdict")}
        curve = record.rows or [{}]  # A cell with no curve still has one row.
        rows += [label | row for row in curve]
        last = curve[-1]
        ends = {"final_observed": last.get("observed"), "final_predicted": last.get("predicted")}
        if whole := record.findings.get("forecast"):
            ends |= {
                "final_forecast": last["forecast"],
                "forecast_verdict": whole["verdict"],
                "cause": whole["cause"],
            }
        summary.append(label | ends)
    panels = _panels(grid, swept, outcomes)
    notes = _reasons(swept, outcomes)
    if len(panels) > _MOST_PANELS:
        notes.append(f"The figure shows {_MOST_PANELS} of {len(panels)} panels. The table has all.")
    fixed = [f"{key} {grid[key][0]}" for key in _NAMED_IN_TITLE if key in grid and key not in swept]
    return Result(
        kind="sweep",
        title=", ".join([f"Sweep over {' and '.join(swept)}", *fixed]),
        settings=dict(grid),
        panels=panels[:_MOST_PANELS],
        findings={"cells": summary},
        notes=notes,
        rows=rows,
    )


def _panels(grid: Grid, swept: list[str], outcomes: Outcomes) -> list[Panel]:
    *by_panel, by_colour = swept
    lines: dict[str, list[Series]] = defaultdict(list)
    for cell, record in outcomes:
        if record.status is not Status.FINISHED:
            continue
        series = lines[_name(cell, by_panel)]
        value = cell.settings[by_colour]
        colour = grid[by_colour].index(value)
        table = Table.of_rows(record.rows)
        steps, predicted = table["step"], table["predicted"]
        observed = Measured(table["observed"], table["observed_stderr"], cell.simulation.runs)
        is_first = not series
        series.append(observed_series(_name(cell, [by_colour]), steps, observed, colour))
        if by_colour not in _SAME_PREDICTION:
            series.append(Series(f"{value}, predicted", steps, predicted, Style.BOUND, colour))
        elif is_first:
            series.append(Series("predicted", steps, predicted, Style.BOUND, GREY))
        if "forecast" in table.columns:
            forecast = table["forecast"]
            reach = table["forecast_high"] - forecast
            series.append(Series(f"{value}, forecast", steps, forecast, Style.GUIDE, colour, reach))
    if not lines:
        return [Panel("No cell finished", "step", ERROR_LABEL, [])]
    return [Panel(title, "step", ERROR_LABEL, series) for title, series in lines.items()]


def _reasons(swept: list[str], outcomes: Outcomes) -> list[str]:
    """Say why cells diverged, and name each one that failed."""
    notes = []
    for cell, record in outcomes:
        if record.status is Status.FAILED:
            notes.append(f"The cell with {_name(cell, swept)} failed. {record.reason}")
        elif record.status is Status.DIVERGED:
            notes.append(record.reason)
    return list(dict.fromkeys(notes))


def _name(cell: Cell, keys: Sequence[str]) -> str:
    return ", ".join(f"{key} = {cell.settings[key]}" for key in keys)
