"""Every command that takes a device, and the functions for users' modules, on a card."""

import io
import json
import shlex

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from network import Simulation, empirical_ntk, model_spectrum, train
from ntk_spectra.main import main
from spectral import Problem
from validation import validate

pytestmark = pytest.mark.gpu

DATA = "--data points.csv --labels y"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, rng):
    """Run a command, and check that it used the card exactly if it was told to."""
    monkeypatch.chdir(tmp_path)
    points = rng.standard_normal((1700, 6))
    pd.DataFrame(points, columns=list("abcdef")).assign(y=1 * (points[:, 0] > 0)).to_csv(
        "points.csv", index=False
    )

    def allocations():
        return torch.cuda.memory_stats().get("allocation.all.allocated", 0)

    def run(line):
        before = allocations()
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        output = capsys.readouterr()
        assert stop.value.code == 0, output.err
        assert (allocations() > before) == ("cpu" not in line)
        return output.out

    return run


@pytest.mark.parametrize(
    ("line", "column", "tolerance"),
    [
        (f"eigenvalues {DATA} --top 10", "eigenvalue", 1e-10),
        (f"predict {DATA} --batch-size full", "predicted", 1e-8),
        (f"ridge {DATA} --sizes 10,100,1000 --runs 2 --ridge 0.01", "predicted", 1e-6),
        # Both devices train the same stand-ins, so only float32's rounding parts them.
        ("forecast --target x1 --depth 2 --steps 200 --width 4000", "forecast", 0.01),
    ],
)
def test_tables_match_the_cpus(run, line, column, tolerance):
    on_card, on_cpu = (
        pd.read_csv(io.StringIO(run(f"{line} --format csv --device {device}")))[column]
        for device in ("cuda", "cpu")
    )
    np.testing.assert_allclose(on_card, on_cpu, rtol=tolerance)


@pytest.mark.parametrize(
    "options", [f"{DATA} --batch-size full --error 0.6", "--target x1 --depth 2 --width 600"]
)
def test_plan(run, options):
    assert "step" in run(f"plan {options} --device cuda")


@pytest.mark.parametrize(
    "line",
    [
        "validate --target x1 --width 200 --runs 4 --steps 200",
        f"validate {DATA} --width 200 --runs 4 --steps 50 --batch-size 16",
        f"reproduce figure6 --quick {DATA}",
        *(
            f"reproduce {name} --quick"
            for name in "demo figure1 figure3 figure4 figure5 spectral-bias width".split()  # noqa: SIM905
        ),
    ],
)
def test_studies(run, line, tmp_path):
    run(f"{line} --out out --device cuda")
    assert json.loads((tmp_path / "out/report.json").read_text())["settings"]["device"] == "cuda"


def test_a_sweep(run, tmp_path):
    settings = 'target = "x1"\nwidth = [32, 64]\nbatch_size = [1, 2]\nsteps = 50\ndevice = "cuda"'
    (tmp_path / "study.toml").write_text(settings)
    assert "failed" not in run("sweep study.toml --out out")


def module():
    return nn.Sequential(nn.Linear(5, 32), nn.LayerNorm(32), nn.Tanh(), nn.Linear(32, 1)).double()


def test_a_module_on_the_card_has_the_kernel_that_it_has_on_the_cpu(rng):
    own, points = module(), rng.standard_normal((20, 5))
    kernel, spectrum = empirical_ntk(own, points), model_spectrum(own, dim=5, max_degree=3)
    np.testing.assert_allclose(empirical_ntk(own.cuda(), points), kernel, rtol=0, atol=1e-10)
    found = model_spectrum(own, dim=5, max_degree=3)
    np.testing.assert_allclose(found.eigenvalues, spectrum.eigenvalues, rtol=1e-8)


def test_a_module_trains_on_the_card_as_on_the_cpu():
    problem = Problem("x1", steps=30, lr=0.01)
    on_card, on_cpu = (Simulation(runs=3, device=device) for device in ("cuda", "cpu"))
    found, expected = (train(problem, own, model=module) for own in (on_card, on_cpu))
    np.testing.assert_allclose(found.records["outputs"], expected.records["outputs"], atol=1e-9)
    assert validate(problem, on_card, model=module).settings["device"] == "cuda"


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.LSTM(8, 32, batch_first=True), nn.Linear(32, 1)

    def forward(self, points):
        return self.head(self.cell(points.view(len(points), -1, 8))[0][:, -1])


def convolutions():
    layers = nn.Conv2d(8, 64, 3), nn.Tanh(), nn.Conv2d(64, 64, 3), nn.Tanh(), nn.Flatten()
    return nn.Sequential(nn.Unflatten(1, (8, 6, 6)), *layers, nn.Linear(256, 1))


@pytest.mark.parametrize("make", [convolutions, lambda: Recurrent().eval()])
def test_cudnns_layers_keep_the_digits_of_float32(make, rng):
    own, points = make(), rng.standard_normal((32, 288))
    expected = empirical_ntk(own.double(), points)
    found = empirical_ntk(own.float().cuda(), points)
    assert np.abs(found - expected).max() < 1e-5 * expected.max()
    problem = Problem("x1", dim=288, steps=5, lr=0.01, batch_size=32)
    on_card, on_cpu = (
        train(problem, Simulation(runs=1, device=device), model=own).records["outputs"]
        for device in ("cuda", "cpu")
    )
    assert np.abs(on_card - on_cpu).max() < 1e-5 * np.abs(on_cpu).max()
    assert torch.backends.cudnn.enabled
