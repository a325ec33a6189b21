import errno
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from spectral import Architecture, InputError, ntk, spectrum
from validation import load_result, plot_spectra

STORED = Path(__file__).parents[1] / "data" / "result-format-1"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_format_version_1_opens_whole(tmp_path):
    result = load_result(STORED)
    assert result.settings["target"] == "x1*x2"
    assert result.findings["rates"][0]["degree"] == 2
    result.save(tmp_path)
    assert (tmp_path / "curve.csv").read_text() == (STORED / "curve.csv").read_text()
    assert json.loads((tmp_path / "report.json").read_text()) == json.loads(
        (STORED / "report.json").read_text()
    )


@pytest.mark.parametrize(
    ("ending", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
def test_redrawing(tmp_path, ending, start):
    load_result(STORED).save_figure(tmp_path / f"figure.{ending}")
    assert (tmp_path / f"figure.{ending}").read_bytes().startswith(start)


def test_nothing_is_overwritten_unasked(tmp_path):
    load_result(STORED).save(tmp_path)
    with pytest.raises(InputError, match="already exists"):
        load_result(STORED).save(tmp_path)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_earlier_results_whole(tmp_path, monkeypatch, failure):
    load_result(STORED).save(tmp_path)
    before, allowed = contents(tmp_path), [1, 2]

    def sync(_):
        if not allowed:
            raise failure
        allowed.pop()

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(type(failure)):
        replace(load_result(STORED), rows=[{"a": 1}]).save(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"format_version": 99}', "Upgrade"), ('{"format_ver', "not a whole"), ("[]", "not a whole")],
)
def test_unreadable_reports(tmp_path, text, cause):
    (tmp_path / "report.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_result(tmp_path)


def test_titles_are_not_typeset_as_mathematics():
    assert replace(load_result(STORED), title=r"$\broken{$").image().startswith(b"\x89PNG")


def test_the_plotted_slope_is_the_limit_and_not_a_fit():
    points, guide = (
        plot_spectra(spectrum(ntk(Architecture()), dim=100, max_degree=20)).panels[0].series
    )
    # The ReLU kernel's eigenvalues fall as degree^(-dim) in the limit. A separate computation of
    # degrees 10 to 20 gave the far shallower slope below.
    assert np.diff(guide.y) / np.diff(np.log10(guide.x)) == pytest.approx(-100)
    assert np.polyfit(np.log10(points.x[10:]), points.y[10:], 1)[0] == pytest.approx(-30.7, abs=0.1)
