"""Each option reaches the library: a command gives what the same call from Python gives."""

import shlex
from unittest.mock import Mock

import pytest

import spectral
import validation
from network import Simulation
from ntk_spectra.main import main
from spectral import Architecture, Problem, as_target

NETWORK = "--depth 2 --activation erf --weight-std 1.5 --bias-std 0.25 --train-readout"
ARCHITECTURE = Architecture(2, "erf", weight_std=1.5, bias_std=0.25, train_readout=True)
OPTIONS = (
    f"{NETWORK} --target quadratic --dim 4 --seed 3 --init mirrored --steps 30 --lr 0.05 "
    "--schedule inverse --noise 0.5 --batch-size 2 --momentum 0.25"
)
PROBLEM = Problem(
    as_target("quadratic", dim=4, seed=3),
    architecture=ARCHITECTURE,
    init="mirrored",
    steps=30,
    lr=0.05,
    schedule="inverse",
    noise=0.5,
    batch_size=2,
    momentum=0.25,
)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        output = capsys.readouterr()
        assert stop.value.code == 0, output.err
        return output.out

    return run


@pytest.fixture
def call_of(run, monkeypatch):
    """Run a command with its study replaced, and give the arguments that the study got."""

    def call_of(name, line):
        study = Mock()
        monkeypatch.setattr(validation, name, study)
        run(f"{line} --out out --image-format svg --overwrite")
        assert study.return_value.save.call_args.kwargs == {
            "image_format": "svg",
            "overwrite": True,
        }
        return study.call_args

    return call_of


@pytest.mark.parametrize(
    ("option", "kernel"),
    [
        ("", spectral.ntk(ARCHITECTURE)),
        ("--nngp", spectral.nngp(ARCHITECTURE)),
        ("--layers 1", spectral.ntk(ARCHITECTURE, layers=[1])),
    ],
    ids=["ntk", "nngp", "layers"],
)
def test_eigenvalues(run, option, kernel):
    printed = run(
        f"eigenvalues {NETWORK} {option} --dim 3 --max-degree 2 --digits 20 --measure surface "
        "--coefficients --format csv"
    )
    found = spectral.spectrum(kernel, dim=3, max_degree=2, digits=20)
    assert printed == found.table(measure="surface", coefficients=True).render("csv")


def test_target(run):
    expected = as_target("teacher", dim=3, seed=4).table(max_degree=2)
    assert run("target teacher --dim 3 --seed 4 --max-degree 2") == expected.render()


def test_predict(run):
    expected = spectral.predict(PROBLEM, checkpoints=[5, 30]).table(by_degree=True)
    printed = run(f"predict {OPTIONS} --checkpoints 5,30 --by-degree --format json")
    assert printed == expected.render("json")


def test_plan(run):
    expected = spectral.plan(Problem("x1"), error=0.6)
    assert run("plan --target x1 --error 0.6 --format json") == expected.render("json")


def test_validate(call_of):
    call = call_of(
        "validate",
        f"validate {OPTIONS} --width 10 --runs 7 --checkpoints 4 --test-points 33 "
        "--dtype float64 --device cpu --threads 5 --axis lr-sum --no-forecast",
    )
    problem, simulation = call.args
    assert problem.settings() == PROBLEM.settings()
    assert simulation == Simulation(10, 7, 3, 33, 4, "float64", "cpu", 5)
    assert call.kwargs == {"axis": "lr-sum", "forecast": False}


def test_reproduce(call_of):
    call = call_of("reproduce", "reproduce figure3 --quick --seed 9 --device cpu")
    assert call.args == ("figure3",)
    assert call.kwargs == {"quick": True, "seed": 9, "data": None, "device": "cpu"}


def test_adversarial(call_of):
    settings = {"radius": 0.2, "loss": "absolute", "lr": 0.7, "steps": 9, "width": 8, "runs": 3}
    options = " ".join(f"--{name} {value}" for name, value in settings.items())
    call = call_of("adversarial_study", f"adversarial --toy arc --seed 5 {options}")
    assert (call.args, call.kwargs) == (("arc",), settings | {"seed": 5})
