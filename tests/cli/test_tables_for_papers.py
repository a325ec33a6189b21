"""Layouts for a paper, and numbers that are written as formulas."""

import csv
import shlex

import pytest

from ntk_spectra.commands import app
from ntk_spectra.main import main
from spectral import Architecture, Table, ntk, spectrum
from validation.sweeps.study_file import read_study


@pytest.fixture
def output_of(capsys):
    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        printed = capsys.readouterr()
        return printed.err if stop.value.code else printed.out

    return run


def test_exact_eigenvalues_are_written_as_latex(output_of):
    """E t² is 1/d."""
    table = output_of("eigenvalues --kernel t^2 --exact --dim d --max-degree 0 --format latex")
    assert r"$0$ & $\frac{1}{d}$ \\" in table
    table = output_of("eigenvalues --depth 1 --exact --dim d --max-degree 0 --format latex")
    assert r"\Gamma" in table
    assert "**" not in table


def test_latex_keeps_fractions_apart_and_options_as_typed(output_of):
    table = output_of("eigenvalues --depth 1 --dim 5 --exact --max-degree 2 --format latex")
    assert table.count(r"\\ \addlinespace") == 2
    assert "{-{}-lr 1e-3}" in Table.of({"meaning": ["--lr 1e-3"]}).render("latex")


def test_a_grid_can_have_a_column_for_each_depth(output_of):
    grid = "eigenvalues --depth 2,3 --dim 4,7 --max-degree 2 --format csv"
    rows = list(csv.DictReader(output_of(f"{grid} --across depth").splitlines()))
    assert list(rows[0]) == ["dim", "degree", "multiplicity", "depth_2", "depth_3"]
    assert len(rows) == 6
    for row in rows:
        found = spectrum(ntk(Architecture(3)), dim=int(row["dim"]), max_degree=2)
        assert float(row["depth_3"]) == pytest.approx(found.eigenvalues[int(row["degree"])], 1e-12)
    assert output_of(f"{grid} --across dim").splitlines()[0] == "depth,degree,dim_4,dim_7"
    assert "needs a split by layer" in output_of(f"{grid} --across layer")


@pytest.mark.parametrize("command", [own.callback.__name__ for own in app.registered_commands])
def test_no_option_takes_only_a_plain_float(command, output_of):
    assert "float>" not in output_of(f"{command} --help").lower()
    assert " FLOAT" not in output_of(f"{command} --help")


def test_a_formula_reaches_the_library(output_of):
    """The linear network's NTK is s⁴t, so its eigenvalue is 4/3."""
    network = "--depth 1 --activation linear --dim 3 --max-degree 1"
    assert "1." + "3" * 29 in output_of(f"eigenvalues {network} --weight-std sqrt(2) --digits 30")
    plain, written = (
        output_of(f"predict --target x1 --format json {numbers}")
        for numbers in ("--lr 0.25 --steps 100 --noise 0.5", "--lr 1/4 --steps 10^2 --noise 2^-1")
    )
    assert plain == written
    assert "takes a number or a formula" in output_of("predict --target x1 --lr exit()")


def test_a_sweep_takes_formulas_and_starts_residual_cells_alike():
    grid = read_study({"target": "x1", "lr": ["1/4", 0.5], "residual": [False, "1/sqrt(4)"]})
    assert (grid["lr"], grid["residual"], grid["init"]) == ([0.25, 0.5], [False, 0.5], ["mirrored"])
