"""The options that choose columns and arrays reach the reader from commands and from studies."""

import numpy as np
import pandas as pd
import pytest

from ntk_spectra.main import main
from spectral import InputError
from validation.sweeps.cells import build_cells
from validation.sweeps.study_file import cells_of, read_study

POINTS = np.random.default_rng(0).standard_normal((8, 3))
LABELS = np.arange(8) % 2


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(POINTS, columns=["a", "b", "target"]).assign(größe=LABELS)
    frame.assign(id=range(8), note="fine").to_csv("untidy.csv")
    np.savez("split.npz", x_train=POINTS, y_train=LABELS, x_test=POINTS[:2])
    np.save("clean.npy", np.column_stack([POINTS, LABELS]))


@pytest.mark.parametrize("command", ["eigenvalues", "predict --steps 10"])
def test_commands_give_the_clean_result_and_the_remark(command, capsys):
    def run(options):
        with pytest.raises(SystemExit) as stop:
            main(f"{command} --format csv --data {options}".split())
        assert stop.value.code == 0
        return capsys.readouterr()

    clean = run("clean.npy --labels -1")
    assert run("split.npz --array x_train --labels y_train").out == clean.out
    for drop in ("--drop id,note", "--drop id --drop -1"):
        untidy = run(f"untidy.csv --labels größe --keep target {drop}")
        assert untidy.out == clean.out
        assert untidy.err.count("untidy.csv: Column 1 was taken for row names") == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_study_chooses_columns_and_remarks_once(tmp_path, encoding, caplog):
    text = 'data = "untidy.csv"\nlabels = "größe"\ndrop = "id, note"\nkeep = 4\nlr = [0.1, 0.2]\n'
    (tmp_path / "a.toml").write_text(text, encoding=encoding)
    for cell in build_cells(cells_of(read_study("a.toml"))):
        points, labels = cell.problem.target.labelled()
        np.testing.assert_allclose(points, POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True))
        np.testing.assert_array_equal(labels, LABELS)
    assert caplog.text.count("row names") == caplog.text.count("whole numbers") == 1


def test_columns_to_drop_are_not_an_axis():
    with pytest.raises(InputError, match="write drop as text"):
        read_study({"data": "untidy.csv", "drop": ["id", "note"]})
