"""Every kind of result that release 0.1.0 saved still opens."""

import gzip
import json
from pathlib import Path

import pytest

from validation import load_result

REPORTS = sorted((Path(__file__).parents[1] / "data" / "released").glob("*.json.gz"))


def test_every_kind_is_stored():
    kinds = {json.loads(gzip.decompress(path.read_bytes()))["kind"] for path in REPORTS}
    assert kinds == {
        *("validate", "sweep", "spectra", "gram", "adversarial", "sign-polynomial", "coupling"),
        *("spectral-bias", "layer-drift", "width", "concentration"),
        *("demo", "figure1", "figure3", "figure4", "figure5", "figure6"),
    }


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.name.removesuffix(".json.gz"))
def test_a_result_opens_whole_and_saves_prints_and_draws(path, tmp_path, undrawn):
    original = gzip.decompress(path.read_bytes())
    report = json.loads(original)
    (tmp_path / "report.json").write_bytes(original)
    result = load_result(tmp_path)

    result.save(tmp_path / "again")
    assert (tmp_path / "again" / "report.json").read_bytes() == original

    series = [line for panel in report["panels"] for line in panel["series"]]
    rows = len(report["rows"] or []) or sum(len(line["x"]) for line in series)
    [table] = (tmp_path / "again").glob("*.csv")
    assert len(table.read_text().splitlines()) == 1 + rows

    printed = repr(result)
    assert all(text in printed for text in [report["title"], *report["notes"]])

    figure = result.figure()
    figure.savefig(tmp_path / "small.png", dpi=10)
    for axes, panel in zip(figure.axes, report["panels"], strict=True):
        assert axes.get_title() == panel["title"]
        assert axes.lines[0].get_xdata().tolist() == panel["series"][0]["x"]
