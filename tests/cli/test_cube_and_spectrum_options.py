"""--domain and --spectrum give what the same call from Python gives."""

import shlex

import pytest

from ntk_spectra.main import main
from spectral import Architecture, ListedSpectrum, Problem, as_target, ntk, plan, predict, spectrum

LISTED = {"multiplicities": [1, 4], "energies": [1, 0.5], "errors": [0.01, 0.002]}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "l.csv").write_text(
        "eigenvalue,multiplicity,energy,stderr\n.5,1,1,.01\n.05,4,.5,.002"
    )
    (tmp_path / "typo.csv").write_text("eigenvalue,multiplicty\n1,2")
    (tmp_path / "gap.csv").write_text("degree,eigenvalue\n0,1\n2,0.1")
    (tmp_path / "gram.csv").write_text("position,eigenvalue\n1,0.5\n2,0.1")
    (tmp_path / "flat.csv").write_text("eigenvalue,area\n1,0")
    (tmp_path / "text.csv").write_text("eigenvalue\n1\nsmall")

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        output = capsys.readouterr()
        return output.out if stop.value.code == 0 else output.err

    return run


def test_the_domain_arrives(run):
    found = spectrum(ntk(Architecture()), dim=6, max_degree=6, domain="cube")
    assert run("eigenvalues --domain cube --dim 6 --format csv") == found.table().render("csv")
    target = as_target("x1^2+x2", dim=5, domain="cube")
    assert run("target x1^2+x2 --domain cube") == target.table().render("text")
    expected = plan(Problem("parity(2)", domain="cube")).render("json")
    assert run("plan --target parity(2) --domain cube --format json") == expected


def test_a_listed_spectrum_arrives(run, tmp_path):
    ends = {"trace": 0.71, "trace_error": 0.01, "energy": 1.501}
    expected = predict(Problem(ListedSpectrum([0.5, 0.05], **LISTED, **ends), steps=50))
    line = "--spectrum l.csv --trace 0.71 --trace-error 0.01 --energy 1.501 --steps 50"
    assert run(f"predict {line} --format csv") == expected.table().render("csv")
    (tmp_path / "own.csv").write_text(
        run("eigenvalues --kernel (1+t)^2 --max-degree 2 --format csv")
    )
    last = run("predict --spectrum own.csv --complete --target x1 --lr 0.1").splitlines()[0]
    assert last == run("predict --kernel (1+t)^2 --target x1 --lr 0.1").splitlines()[0]


@pytest.mark.parametrize("dim", [5, 1000])
@pytest.mark.parametrize("end", ["--complete", "--trace 4"])
def test_a_table_in_the_surface_measure_is_converted(run, tmp_path, dim, end):
    table = f"eigenvalues --kernel (1+t)^2 --dim {dim} --max-degree 2 --format csv"
    (tmp_path / "own.csv").write_text(run(f"{table} --measure surface"))
    question = f"--target x1 --dim {dim} --lr 0.1"
    last = run(f"predict --spectrum own.csv {end} {question}").splitlines()[0]
    assert last == run(f"predict --kernel (1+t)^2 {question}").splitlines()[0]


def test_the_shares_reveal_a_surface_table_that_has_no_area(run, tmp_path):
    table = "eigenvalues --dim 30 --measure surface --columns eigenvalue,trace_share --format csv"
    (tmp_path / "old.csv").write_text(run(table))
    refusal = run("predict --spectrum old.csv --trace 0.25 --target x1 --dim 30")
    assert "--measure surface" in refusal


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict --spectrum gram.csv --complete --target x1", "positions and not degrees"),
        ("predict --spectrum flat.csv --complete --target x1", "areas above 0"),
        ("predict --spectrum l.csv", "Say how the list"),
        ("predict --spectrum typo.csv --complete", "Did you mean 'multiplicity'"),
        ("predict --spectrum gap.csv --complete --target x1", "none left out"),
        ("predict --spectrum text.csv --complete", "must be numbers"),
        ("predict --spectrum absent.csv --complete", "Cannot read"),
        ("predict --spectrum l.csv --complete --depth 2", "no meaning with --spectrum"),
        ("predict --target x1 --trace 1", "no meaning without --spectrum"),
        ("eigenvalues --domain cube --exact", "for the sphere"),
    ],
)
def test_mistakes_are_named(run, line, message):
    assert message in run(line)
