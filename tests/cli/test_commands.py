import csv
import io
import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

from ntk_spectra.main import main
from spectral import Problem, multiplicity
from tests.oracles.recursion import plain_recursion

PAPERS_KERNEL = ["4", "all", "5"]  # The depth, the layers and the dim.
TRAIN = "validate --width 32 --runs 3 --steps 40 --out out"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output.err if status else output.out

    return run


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_eigenvalues(run):
    table = rows(
        run("eigenvalues --depth 4 --dim 5 --max-degree 20 --format csv --layers 4 --digits 30")
    )
    assert list(table[0])[:4] == ["degree", "multiplicity", "eigenvalue", "error"]
    # This is the row 4,last,5,1 of tests/data/eigenvalues.csv.
    assert table[1]["eigenvalue"].startswith("2.802538165415")
    assert len(table[1]["eigenvalue"]) == len("2.") + 29 + len("e-3")
    # Depths 1 and 2 have three layers in all, each with three dims and two degrees.
    assert (
        len(rows(run("eigenvalues --depth 1,2 --dim 3,5,7 --max-degree 1 --by-layer --format csv")))
        == 18
    )
    assert run("eigenvalues --columns eigenvalue,degree --format csv").startswith(
        "eigenvalue,degree\n"
    )
    # At depth 1 the kernel is t·(π - arccos t)/(2π), whose odd part is t/4, and E[t²] = 1/d.
    assert "1/(4*d)" in run("eigenvalues --depth 1 --dim d --max-degree 1 --exact")
    assert "indefinite" in run("eigenvalues --kernel abs(t) --plot spectrum.svg")


def test_a_plot_of_eigenvalues_takes_a_size_and_a_panel(run, tmp_path):
    run("eigenvalues --plot column.svg --figure-size 3.5 --panel 0")
    picture = (tmp_path / "column.svg").read_text()
    assert 'width="252pt"' in picture and "Eigenvalues" in picture and "h(t)" not in picture
    assert "without --plot" in run("eigenvalues --figure-size 3.5", 2)


def test_target_predict_and_plan(run, reference):
    # In dim 5, E[x1⁴] - E[x1²]² = 3/35 - 1/25.
    assert "8/175" in run("target x1^2")
    table = rows(
        run(
            "predict --target sqrt(5)*x1 --init mirrored --checkpoints 100,500 "
            "--by-degree --format csv"
        )
    )
    # The expected curve comes from the independent eigenvalues, one step at a time.
    known = [row for row in reference("eigenvalues.csv") if list(row.values())[:3] == PAPERS_KERNEL]
    eigenvalues = np.array([float(row["eigenvalue"]) for row in known])
    traces = eigenvalues * [multiplicity(k, dim=5) for k in range(len(known))]
    start = np.arange(len(known)) == 1
    for row, steps in zip(table[1:], (100, 500, 2000), strict=True):
        energies = plain_recursion(eigenvalues, traces, start, Problem("x1", steps=steps))
        assert float(row["predicted"]) == pytest.approx(np.sqrt(energies.sum()), rel=1e-4)
    # One-sample SGD is stable below 2/h(1), and the depth-4 kernel has h(1) = 4/16.
    assert float(rows(run("plan --target x1 --format csv"))[0]["value"]) == pytest.approx(8)


def test_validate_writes_its_files_once(run, tmp_path):
    assert "Verdict" in run(f"{TRAIN} --target x1*x2 --seed 5")
    curve = (tmp_path / "out" / "curve.csv").read_text()
    assert curve.startswith("step,observed,observed_stderr,predicted,corollary4,corollary4_paper")
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert (report["format_version"], report["settings"]["seed"]) == (1, 5)
    assert "torch" in report["versions"]
    assert "already exists" in run(f"{TRAIN} --target x1", 2)
    assert "below 8" in run(f"{TRAIN} --target x1 --lr 9 --overwrite", 2)
    assert (tmp_path / "out" / "curve.csv").read_text() == curve
    run(f"{TRAIN} --target x1 --overwrite --schedule inverse --axis lr-sum")
    assert (tmp_path / "out" / "curve.csv").read_text() != curve
    run("redraw out again.pdf")
    assert (tmp_path / "again.pdf").read_bytes().startswith(b"%PDF")
    run("redraw out column.svg --figure-size 3.5x2.5 --no-title")
    picture = (tmp_path / "column.svg").read_text()
    assert 'width="252pt" height="180pt"' in picture and "Target" not in picture
    assert "takes inches" in run("redraw out other.svg --figure-size 7cm", 2)


def test_data(run, tmp_path, rng):
    points = rng.standard_normal((30, 4))
    np.savetxt(tmp_path / "a.csv", np.column_stack([points, points[:, 0] > 0]), delimiter=",")
    data = "--data a.csv --labels 5 --classes 0,1"
    table = rows(run(f"eigenvalues {data} --format csv --plot gram.png"))
    # The eigenvalues of Gram/n add up to h(1) = 4/16.
    assert sum(float(row["eigenvalue"]) for row in table) == pytest.approx(0.25)
    assert float(table[-1]["cumulative_label_share"]) == pytest.approx(1)
    assert "Theorem 3" in run(f"{TRAIN} {data} --batch-size 5")
    assert "lower bound" in run(
        f"adversarial {data} --radius 0.1 --steps 20 --width 32 --out robust"
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("eigenvalues --dim 1", "dim must be from 2"),
        ("eigenvalues --depth two", "whole numbers"),
        ("eigenvalues --format cvs", "Did you mean 'csv'"),
        ("eigenvalues --kernel t --depth 3", "--depth has no meaning with --kernel"),
        ("eigenvalues --data missing.csv", "No such file"),
        ("eigenvalues --labels 3", "without --data"),
        ("predict", "--target"),
        ("predict --target x1 --lr nan", "finite"),
        ("predict --target x1 --batch-size 0", "batch_size"),
        ("predict --target x1 --schedule 1-t", "negative"),
        ("predict --target x1 --kernel abs(t)", "indefinite"),
        ("plan --target x1 --kernel t --residual 0.5", "--residual has no meaning with --kernel"),
        ("validate --target x1 --width 33 --out out", "even"),
        ("validate --target x1 --batch-size full --out out", "finite data set"),
        ("reproduce figure2 --out out", "Unknown study"),
        ("reproduce figure6 --out out", "MNIST"),
        ("sweep missing.toml --out out", "No such file"),
    ],
)
def test_bad_input_is_one_short_line(run, tmp_path, line, cause):
    message = run(line, 2)
    assert cause in message
    assert message.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_small_table_imports_nothing_heavy():
    script = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules));"
        "from ntk_spectra.main import main; main(['eigenvalues'])"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "numpy" in modules
    assert not modules & {"torch", "numba", "sympy", "scipy", "matplotlib", "pandas"}


def test_a_sweep_cell_is_the_same_as_validate(run, tmp_path):
    (tmp_path / "a.toml").write_text(
        'target = "teacher"\nseed = 3\nwidth = 32\nruns = 3\nsteps = 40'
    )
    run("sweep a.toml --out swept")
    run(f"{TRAIN} --target teacher --seed 3")
    swept, alone = (
        rows((tmp_path / name).read_text()) for name in ("swept/results.csv", "out/curve.csv")
    )
    assert [row["observed"] for row in swept] == [row["observed"] for row in alone]


def test_forecast(run, tmp_path):
    line = "forecast --target x1 --depth 1 --steps 30 --checkpoints 2 --precision 0.5"
    table = rows(run(f"{line} --width 64,4000 --format csv --out out --no-bounds"))
    assert list(table[0])[:5] == ["step", "predicted", "forecast", "forecast_low", "forecast_high"]
    assert [row["width"] for row in table] == 3 * ["64"] + 3 * ["4000"]
    exact = rows(run("predict --target x1 --depth 1 --steps 30 --checkpoints 2 --format csv"))
    assert table[-1]["predicted"] == exact[-1]["predicted"]
    assert "Corollary 4, " not in (tmp_path / "out" / "report.json").read_text()
    assert run(f"{line} --width 64").startswith("Width 64: at step 30 the error is")
    assert "without --out" in run(f"{line} --no-bounds", status=2)


def test_plan_takes_a_width(run):
    table = rows(run("plan --target x1 --lr 9 --width 1000 --format csv"))
    assert (table[0]["quantity"], table[0]["value"]) == ("stable", "0")
    assert "without --width" in run("plan --target x1 --precision 0.1", status=2)
