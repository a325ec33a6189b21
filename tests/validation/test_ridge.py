"""The study of ridge regression, against plain solves and closed forms."""

import csv
import io

import numpy as np
import pytest

from ntk_spectra.main import main
from spectral import Dataset, InputError, Problem, gram_matrix, multiplicity, ridge_curve
from validation import load_result, ridge


def test_one_factorisation_gives_what_a_solve_for_each_size_does():
    problem, sizes = Problem("x1*x2 + x3", noise=0.2), [1, 7, 40]
    table = ridge(problem, sizes=sizes, ridge=0.05, runs=1, test_points=50, seed=3).table
    [rng] = np.random.default_rng(3).spawn(1)
    points, labels, tests, truth, _ = problem.domain.regression_sample(40, 50, rng)
    labels, kernel = labels + 0.2 * rng.standard_normal(40), problem.whole_kernel
    for row, size in enumerate(sizes):
        gram = gram_matrix(kernel, points[:size])
        weights = np.linalg.solve(gram + 0.05 * np.eye(size), labels[:size])
        test = np.mean((gram_matrix(kernel, tests, points[:size]) @ weights - truth) ** 2)
        training = np.mean((gram @ weights - labels[:size]) ** 2)
        found = table["observed"][row], table["training_observed"][row]
        np.testing.assert_allclose(
            np.square(found) * float(problem.target.energy), [test, training]
        )


def test_the_estimate_matches_real_regression_in_dimension_ten():
    problem = Problem("x1 + x1*x2", dim=10, noise=0.1)
    result = ridge(problem, sizes=[30, 200], ridge=0.05, runs=40)
    table = result.table
    np.testing.assert_allclose(table["observed"], table["predicted"], rtol=0.05)
    np.testing.assert_allclose(table["training_observed"], table["training_predicted"], rtol=0.05)
    assert result.findings["differs_at"] is None


def test_it_says_when_the_estimate_fails_on_the_circle():
    result = ridge(Problem("x1*x2", dim=2), sizes=[100], runs=60)
    assert result.findings["differs_at"] == "100"
    assert "The two differ at size 100" in result.notes[0]


def test_the_linear_kernel_has_the_closed_forms_of_ridge_regression():
    """With d equal eigenvalues 1/d, κ solves a quadratic, and the best ridge is τ²/‖f‖²."""
    dim, size, penalty, problem = 50, 30, 0.2, Problem("x1", dim=50, kernel="t", noise=0.1)
    result = ridge(problem, sizes=[size], ridge=penalty, runs=0)
    kappa = max(np.roots([1, size / dim - 1 - penalty, -penalty * size / dim]))
    [row] = result.rows
    assert row["kappa"] == pytest.approx(kappa)
    assert row["best_ridge"] == pytest.approx(0.1**2 * dim, rel=5e-3)
    by_degree = {own["degree"]: own for own in result.findings["degrees"]}
    assert by_degree[1]["learnability"] == pytest.approx(size / (size + dim * kappa))
    assert by_degree[1]["error"] == pytest.approx(row["predicted"])


def test_without_a_ridge_the_learnabilities_add_up_to_the_size():
    result = ridge(Problem("x1*x2", kernel="polynomial(2, 1)"), sizes=[12], runs=0)
    rows = result.findings["degrees"]
    total = sum(multiplicity(row["degree"], dim=5) * row["learnability"] for row in rows)
    assert total == pytest.approx(12)
    assert np.linalg.norm([row["error"] for row in rows]) == pytest.approx(
        result.table["predicted"]
    )


def test_dimension_100_has_a_peak_and_a_stair_at_100_points():
    problem = Problem("10*x1 + 50*x1*x2", dim=100, kernel="exp(t/100) - 1", noise=0.3)
    table = ridge(problem, sizes=[30, 105, 400, 600], runs=8, test_points=500).table
    for errors in (table["predicted"], table["observed"]):
        assert errors[1] > 1.1 * max(errors[0], errors[2])
        # Degree 1 is learned, and degree 2, a fifth of the energy, is not yet.
        assert 0.4 < errors[3] < errors[2] < 0.65


def test_the_defaults_are_the_whole_kernel_and_no_noise():
    expected = ridge_curve(Problem("x1", init="mirrored", noise=0), sizes=[30])
    assert ridge(Problem("x1"), sizes=[30], runs=0).table["predicted"] == pytest.approx(expected)


def test_on_data_no_fit_is_tested_on_its_own_points(rng):
    """Random labels cannot be predicted, but interpolation would fit those it has seen."""
    data = Dataset(rng.standard_normal((60, 40)), rng.integers(3, size=60), classes="all")
    table = ridge(data, sizes=[10, 55], runs=30).table
    assert table["observed"].min() > 0.75
    np.testing.assert_allclose(table["accuracy"], 1 / 3, atol=0.15)
    with pytest.raises(InputError, match="leaves none to test on"):
        ridge(data, sizes=[60])
    assert ridge(data.split(20), sizes=[40], runs=2).table["observed_stderr"] < 1e-12


def test_the_command_prints_and_saves_the_study(tmp_path, capsys):
    command = f"ridge --target x1 --sizes 5,20,1000000 --runs 3 --format csv --out {tmp_path}"
    with pytest.raises(SystemExit, match="0"):
        main(command.split())
    printed = capsys.readouterr()
    rows = list(csv.DictReader(io.StringIO(printed.out)))
    assert list(rows[0]) == ["size", "predicted", "observed", "observed_stderr"]
    assert [bool(row["observed"]) for row in rows] == [True, True, False]
    assert "From 1,000,000 points on there is only the estimate" in printed.err
    saved = load_result(tmp_path)
    assert saved.table["observed"][1] == float(rows[1]["observed"])
    assert (saved.settings["kernel"], saved.settings["noise"]) == ("NTK (depth 4, relu)", 0)


def test_repeated_points_are_named_as_what_spoils_the_estimate():
    points = np.repeat(np.random.default_rng(0).standard_normal((24, 4)), 4, axis=0)
    problem = Problem(Dataset(points, np.sign(points[:, 0])))
    result = ridge(problem, sizes=[24, 50], runs=10)
    # Half of the rows miss about one point in twenty, though they outnumber the rank.
    assert result.table["observed"][1] > 0.01
    assert np.isnan([result.table[name] for name in ("predicted", "kappa", "best_ridge")]).all()
    assert result.image()
    notes = " ".join(result.notes)
    assert "96 rows hold only 24 distinct points" in notes
    assert "mean error is infinite" not in notes
    assert "low dimension" not in notes
    with pytest.raises(InputError, match="24 distinct"):
        ridge_curve(problem, sizes=[50])


def test_one_repeated_point_matters_only_once_the_rows_outnumber_the_points():
    points = np.random.default_rng(0).standard_normal((300, 4))
    points[0] = points[1]
    problem = Problem(Dataset(points, np.sign(points[:, 0])))
    for size, matters in ((250, False), (299, True)):
        notes = ridge(problem, sizes=[size], runs=0).notes
        assert any("distinct points" in note for note in notes) == matters
