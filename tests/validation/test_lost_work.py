"""Nothing that a user has made is replaced, and nothing stale passes for new."""

import json
import shutil
import signal
import threading
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from network.steps.cpu.fused import FusedStep
from ntk_spectra.main import main
from spectral import InputError, settings
from validation import load_result, sweep
from validation.reporting.storage import write_files
from validation.sweeps import cells
from validation.sweeps import run as sweeps

STUDY = {"target": "x1", "depth": 1, "steps": 5, "runs": 2, "width": [8, 10]}
STORED = Path(__file__).parents[1] / "data" / "result-format-1"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("name", ["results.csv", "sweep.png"])
def test_an_edited_file_is_kept(tmp_path, undrawn, name):
    sweep(STUDY, tmp_path)
    ours = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(ours + b"my remark")
    assert "earlier-1" in sweep(STUDY, tmp_path).notes[-1]
    assert (tmp_path / "earlier-1" / name).read_bytes() == ours + b"my remark"
    assert (tmp_path / name).read_bytes() == ours


def test_a_users_table_beside_a_folder_of_cells_is_left_alone(tmp_path):
    (tmp_path / "cells").mkdir()
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="results.csv already exists"):
        sweep(STUDY, tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_cell_file_that_holds_anything_else_is_computed_again(tmp_path, undrawn):
    sweep(STUDY, tmp_path)
    victim, other = (tmp_path / "cells").iterdir()
    whole = victim.read_bytes()
    edited = json.dumps(json.loads(whole) | {"rows": []}).encode()
    junk = [b"{}", b"[]", b"", b"\xff", b'{"status": "finished"}', edited, other.read_bytes()]
    for content in junk:
        victim.write_bytes(content)
        assert "1 of 2 cells" in sweep(STUDY, tmp_path).notes[-1]
        assert victim.read_bytes() == whole


def test_cells_of_other_code_are_neither_used_nor_deleted(tmp_path, undrawn, monkeypatch):
    sweep(STUDY, tmp_path)
    monkeypatch.setattr(cells, "RELEASE", "another")
    assert "0 of 2 cells" in sweep(STUDY, tmp_path).notes[-1]
    assert len(names(tmp_path / "cells")) == 4


def test_data_is_read_once_and_each_cell_is_built_once(tmp_path, undrawn, monkeypatch, rng):
    calls = []
    for module, name in ((settings, "read_dataset"), (cells, "build")):
        spy = Mock(wraps=getattr(module, name))
        calls.append(spy)
        monkeypatch.setattr(module, name, spy)
    np.save(tmp_path / "a.npy", rng.standard_normal((9, 4)))
    study = {"data": tmp_path / "a.npy", "labels": -1, "batch_size": "full"}
    sweep(study | {"steps": 5, "runs": 1, "width": [8, 10]}, tmp_path / "out")
    assert [spy.call_count for spy in calls] == [1, 2]


def test_a_cell_that_fails_is_named_and_is_tried_again_next_time(tmp_path, undrawn, monkeypatch):
    def run_cell(cell, *rest):
        if cell.settings["width"] == 8:
            raise MemoryError
        return cells.run_cell(cell, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "run_cell", run_cell)
        result = sweep(STUDY, tmp_path)
    assert [row["status"] for row in result.findings["cells"]] == ["failed", "finished"]
    assert result.notes[0] == "The cell with width = 8 failed. Out of memory."
    assert "1 of 2 cells" in sweep(STUDY, tmp_path).notes[0]


def test_ctrl_c_stops_the_threads_of_a_sweep_with_one_run(tmp_path, monkeypatch, ctrl_c):
    advance, slices, first = FusedStep.advance, [], threading.Lock()

    def interrupting(*arguments):
        slices.append(advance(*arguments))
        if first.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(FusedStep, "advance", interrupting)
    with pytest.raises(KeyboardInterrupt):
        sweep(STUDY | {"runs": 1, "steps": 10**7, "width": [200, 202]}, tmp_path)
    # Each cell has 10⁷/2048 slices, which is nearly 5,000.
    assert len(slices) < 1000
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("run_")]


def test_ctrl_c_between_two_files_waits_for_both(tmp_path, monkeypatch, ctrl_c):
    move = Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda *paths: (move(*paths), signal.raise_signal(signal.SIGINT))
    )
    with pytest.raises(KeyboardInterrupt):
        write_files({tmp_path / "a": b"1", tmp_path / "b": b"2"}, overwrite=False)
    assert names(tmp_path) == ["a", "b"]


def test_no_picture_of_the_old_numbers_stays(tmp_path):
    old = load_result(STORED)
    old.save(tmp_path)
    replace(old, title="new").save(tmp_path, overwrite=True, image_format="pdf")
    assert names(tmp_path) == ["curve.csv", "decay.pdf", "report.json"]
    replace(old, kind="demo").save(tmp_path, overwrite=True, image_format="svg")
    assert names(tmp_path) == ["figure.svg", "numbers.csv", "report.json"]


def test_a_picture_that_may_be_the_users_is_moved_and_not_deleted(tmp_path, undrawn, caplog):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "decay.svg").write_text("mine")
    (tmp_path / "other.png").write_text("mine")
    load_result(STORED).save(tmp_path, overwrite=True)
    assert names(tmp_path) == ["curve.csv", "decay.png", "earlier-1", "other.png", "report.json"]
    assert (tmp_path / "earlier-1" / "decay.svg").read_text() == "mine"
    assert "Moved decay.svg" in caplog.text


def test_the_command_fails_if_a_cell_did(tmp_path, undrawn, monkeypatch, capsys):
    def run_cell(cell, *rest):
        return cells.failure("No room.") if cell.settings["width"] == 8 else real(cell, *rest)

    real = sweeps.run_cell
    monkeypatch.setattr(sweeps, "run_cell", run_cell)
    (tmp_path / "a.toml").write_text('target = "x1"\nsteps = 5\nruns = 2\nwidth = [8, 10]')
    with pytest.raises(SystemExit) as stop:
        main(["sweep", str(tmp_path / "a.toml"), "--out", str(tmp_path)])
    assert stop.value.code == 1
    assert "width = 8 failed" in capsys.readouterr().out
    assert (tmp_path / "results.csv").exists()
