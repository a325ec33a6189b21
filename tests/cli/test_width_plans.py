"""`plan --width` prints a command that trains just what was planned."""

import json
import shlex
from unittest.mock import Mock

import numpy as np
import pytest

import validation
from ntk_spectra.main import main
from validation.forecasting import spending

NETWORK = "--depth 1 --weight-std 'sqrt(2)' --bias-std 0.5 --train-readout --init mirrored"
ON_SPHERE = f"{NETWORK} --target '-x1 + x2' --dim 3 --lr 0.1 --noise 0 --seed 4 --steps 30"
ON_DATA = (
    "--depth 1 --data 'my points.csv' --labels y --drop a --drop b --batch-size full --steps 9"
)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(spending, "_MOST_RUNS", 12)
    points = np.random.default_rng(0).standard_normal((8, 5))
    table = np.column_stack([points, points[:, 2] + points[:, 3]])
    np.savetxt("my points.csv", table, delimiter=",", header="a,b,c,d,e,y", comments="")

    def run(words):
        with pytest.raises(SystemExit) as stop:
            main(words)
        return stop.value.code, capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("options", "width"), [(ON_SPHERE, "auto"), (ON_SPHERE, "64"), (ON_DATA, "auto")]
)
def test_the_printed_command_trains_the_planned_problem(options, width, run, monkeypatch):
    _, output = run(shlex.split(f"plan {options} --error 0.5 --width {width} --format json"))
    planned = json.loads(output.out)
    [command] = (note.split(": ", 1)[1] for note in planned["notes"] if note.startswith("Check"))
    if width == "auto":
        [chosen] = (row for row in planned["rows"] if row["outcome"] == "chosen")
        expected = chosen["width"], chosen["steps_high"]
    else:
        expected = int(width), planned["rows"][0]["value"]

    study = Mock()
    monkeypatch.setattr(validation, "validate", study)
    assert run(shlex.split(command)[1:])[0] == 0
    problem, simulation = study.call_args.args
    assert (simulation.width, problem.steps) == expected
    assert simulation.seed == (4 if "--seed" in options else 0)
    settings = problem.settings()
    del settings["steps"]
    assert settings.items() <= planned["settings"].items()


def test_without_a_width_to_train_no_command_is_printed(run):
    for width in ("auto", "100"):
        status, output = run(["plan", "--target", "x1", "--lr", "9", "--width", width])
        assert status == 0
        assert "With --lr" in output.out
        assert "validate" not in output.out


@pytest.mark.parametrize("width", ["wide", "100,200", "1.5"])
def test_a_width_is_a_whole_number_or_auto(width, run):
    status, output = run(["plan", "--target", "x1", "--width", width])
    assert status != 0
    assert "a whole number or auto" in output.err
