"""What report.json holds, field by field, so that renaming an attribute cannot change it."""

import json
from pathlib import Path
from typing import Any

from spectral import InputError
from spectral.tables import FORMAT_VERSION
from validation.reporting.figures import Panel, Series, Style
from validation.reporting.storage import to_json
lazy from validation.reporting.results import Result

_JsonObject = dict[str, Any]


def write_report(result: Result) -> bytes:
    """Give the contents of a result's report.json."""
    return to_json(
        {
            "format_version": FORMAT_VERSION,
            "kind": result.kind,
            "title": result.title,
            "settings": result.settings,
            "panels": [_write_panel(panel) for panel in result.panels],
            "findings": result.findings,
            "notes": result.notes,
            "rows": result.rows,
            "versions": result.versions,
        }
    )


def _write_panel(panel: Panel) -> _JsonObject:
    return {
        "title": panel.title,
        "xlabel": panel.xlabel,
        "ylabel": panel.ylabel,
        "series": [_write_series(series) for series in panel.series],
        "xscale": panel.xscale,
        "yscale": panel.yscale,
        "mark": panel.mark,
    }


def _write_series(series: Series) -> _JsonObject:
    return {
        "label": series.label,
        "x": series.x,
        "y": series.y,
        "style": series.style,
        "colour": series.colour,
        "band": series.band,
    } | ({} if series.in_legend else {"in_legend": False})


def read_report(path: Path) -> dict[str, Any]:
    """Give the arguments of the `Result` that a report.json holds."""
    try:
        report = json.loads(path.read_bytes())
        version = report["format_version"]
        if version == FORMAT_VERSION:
            return _read_version_1(report)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is not a whole report.json of ntk-spectra.") from None
    raise InputError(
        f"{path} has format version {version}, which this release cannot read. Upgrade it."
    )


def _read_version_1(report: _JsonObject) -> dict[str, Any]:
    return {
        "kind": report["kind"],
        "title": report["title"],
        "settings": report["settings"],
        "panels": [_read_panel(panel) for panel in report["panels"]],
        "findings": report["findings"],
        "notes": report["notes"],
        "rows": report["rows"],
        "versions": report["versions"],
    }


def _read_panel(panel: _JsonObject) -> Panel:
    return Panel(
        title=panel["title"],
        xlabel=panel["xlabel"],
        ylabel=panel["ylabel"],
        series=[_read_series(series) for series in panel["series"]],
        xscale=panel["xscale"],
        yscale=panel["yscale"],
        mark=None if panel["mark"] is None else tuple(panel["mark"]),
    )


def _read_series(series: _JsonObject) -> Series:
    return Series(
        label=series["label"],
        x=series["x"],
        y=series["y"],
        style=Style(series["style"]),
        colour=series["colour"],
        band=series["band"],
        in_legend=series.get("in_legend", True),
    )
