"""Gather a sweep's cells into one tidy table and a faceted figure."""

from collections import defaultdict
from typing import Any

from network import Simulation
from spectral import Table
from validation.comparison.validate import ERROR_LABEL, observed_series
from validation.reporting.figures import Panel, Series
from validation.reporting.results import Result
from validation.reporting.statistics import Measured

_MOST_PANELS = 24


def sweep_result(
    grid: dict[str, list[Any]], cells: list[dict[str, Any]], records: list[dict[str, Any]]
) -> Result:
    """Give a row for each cell and step. The last swept setting is the colour, the rest panels."""
    swept = [key for key, values in grid.items() if len(values) > 1] or list(grid)[:1]
    facets: dict[str, list[Series]] = defaultdict(list)
    rows, summary = [], []
    for cell, record in zip(cells, records, strict=True):
        findings = record.get("findings", {})
        label = {key: cell[key] for key in swept} | {
            "status": record["status"],
            "verdict": findings.get("verdict"),
        }
        curve = record.get("rows", [{}])
        rows += [label | row for row in curve]
        summary.append(
            label | {f"final_{name}": curve[-1].get(name) for name in ("observed", "predicted")}
        )
        title = ", ".join(f"{key} = {cell[key]}" for key in swept[:-1])
        if record["status"] == "finished":
            table, colour = Table.of_rows(curve), grid[swept[-1]].index(cell[swept[-1]])
            observed = Measured(
                table["observed"], table["observed_stderr"], cell.get("runs", Simulation.runs)
            )
            facets[title].append(
                observed_series(f"{swept[-1]} = {cell[swept[-1]]}", table["step"], observed, colour)
            )
            # Settings such as the width leave the prediction as it is, so it is drawn once.
            shared = swept[-1] in vars(Simulation()) and swept[-1] != "seed"
            name = "predicted" if shared else f"{cell[swept[-1]]}, predicted"
            if all(series.label != name for series in facets[title]):
                facets[title].append(
                    Series(
                        name, table["step"], table["predicted"], "bound", -1 if shared else colour
                    )
                )
    panels = [
        Panel(title, "step", ERROR_LABEL, series)
        for title, series in (facets or {"No cell finished": []}).items()
    ]
    notes = _reasons(swept, cells, records)
    if len(panels) > _MOST_PANELS:
        notes.append(f"The figure shows {_MOST_PANELS} of {len(panels)} panels. The table has all.")
    fixed = [
        f"{key} {grid[key][0]}"
        for key in ("target", "dim", "depth", "lr")
        if key in grid and key not in swept
    ]
    title = ", ".join([f"Sweep over {' and '.join(swept)}", *fixed])
    return Result("sweep", title, grid, panels[:_MOST_PANELS], {"cells": summary}, notes, rows)


def _reasons(
    swept: list[str], cells: list[dict[str, Any]], records: list[dict[str, Any]]
) -> list[str]:
    """Say why cells diverged, and name each one that failed."""
    notes = []
    for cell, record in zip(cells, records, strict=True):
        if record["status"] == "failed":
            name = ", ".join(f"{key} = {cell[key]}" for key in swept)
            notes.append(f"The cell with {name} failed. {record['reason']}")
        elif record["status"] == "diverged":
            notes.append(record["reason"])
    return list(dict.fromkeys(notes))
