"""A spectrum in the place of a kernel, held against the kernel itself and against simulation."""

from dataclasses import replace

import numpy as np
import pytest

from spectral import (
    AccuracyWarning,
    Architecture,
    Dataset,
    InputError,
    ListedSpectrum,
    Problem,
    nngp,
    ntk,
    plan,
    predict,
    ridge_curve,
    spectrum,
    stable_lr,
)

KERNEL = ntk(Architecture(2))


def cut_off(kernel=KERNEL, *, dim=5, last=6, **options):
    eigenvalues = spectrum(kernel, dim=dim, max_degree=last).eigenvalues
    return ListedSpectrum(eigenvalues, dim=dim, trace=kernel.trace, **options)


def test_a_spectrum_stands_for_its_whole_kernel_and_brings_its_dim():
    short = Problem("abs(x1)", kernel=spectrum(KERNEL, dim=3, max_degree=1))
    assert np.array_equal(predict(short).error, predict(Problem("abs(x1)", 3, kernel=KERNEL)).error)


def test_a_complete_list_equals_its_polynomial_kernel():
    kernel = "(1 + t)^3 / 8"
    listed = ListedSpectrum(spectrum(kernel, dim=4, max_degree=3).eigenvalues, dim=4, complete=True)
    ours, theirs = (
        Problem("x1*x2 + x3^4", 4, kernel=each, batch_size=3) for each in (listed, kernel)
    )
    assert predict(ours).error == pytest.approx(predict(theirs).error, rel=1e-9)
    assert not predict(ours).error_stderr.any()
    assert plan(ours, error=0.5)["value"] == pytest.approx(plan(theirs, error=0.5)["value"], 1e-4)
    sizes = [5, 100]
    assert ridge_curve(ours, sizes=sizes) == pytest.approx(ridge_curve(theirs, sizes=sizes), 1e-9)
    for table in (predict(ours).table(), plan(ours)):
        assert "taken to be the whole spectrum" in " ".join(table.notes)


@pytest.mark.parametrize("target", ["x1*x2", "abs(x1)", "x1^8"])
@pytest.mark.parametrize(("dim", "batch_size", "init"), [(2, 1, "mirrored"), (5, 8, "gaussian")])
def test_the_error_of_a_cut_off_list_covers_the_whole_kernel(target, dim, batch_size, init):
    architecture = Architecture(2)
    options = {"steps": 300, "lr": 0.5, "batch_size": batch_size, "init": init}
    listed = cut_off(dim=dim, last=10, start=cut_off(nngp(architecture), dim=dim, last=4))
    ours = predict(Problem(target, kernel=listed, **options))
    truth = predict(Problem(target, dim, architecture, kernel=KERNEL, **options))
    assert np.all(np.abs(ours.error - truth.error) <= ours.error_stderr + 1e-12)
    assert abs(ours.stable_lr - truth.stable_lr) <= ours.problem.dynamics.stable_lr_error() + 1e-9
    assert ours.error_stderr[-1] > 0
    assert "cut off after 11" in " ".join(ours.table().notes)


def test_an_answer_that_rests_on_the_unlisted_part_is_refused():
    problem = Problem("x1^6 - x2^6", kernel=cut_off(last=2), steps=10**6, noise=0)
    with pytest.raises(InputError, match="beyond the end of a list"):
        predict(problem)
    with pytest.raises(InputError, match="beyond the end of a list"):
        ridge_curve(problem, sizes=[10**5])


def test_a_power_law_follows_gradient_descent_and_its_cut_off_version_covers_it():
    ranks = np.arange(1.0, 100_001)
    eigenvalues, energies, counts = ranks**-2.5, ranks**-2.0, np.ceil(ranks**0.5)
    whole = ListedSpectrum(eigenvalues, multiplicities=counts, energies=energies, complete=True)
    found = predict(Problem(whole, lr=1.5, steps=10**5, batch_size=None))
    left = (1 - 1.5 * eigenvalues) ** (2 * found.steps[:, None]) @ energies
    assert found.error == pytest.approx(np.sqrt(left / energies.sum()), rel=1e-6)
    head = ListedSpectrum(
        eigenvalues[:300],
        multiplicities=counts[:300],
        energies=energies[:300],
        trace=whole.trace,
        energy=whole.energy,
    )
    cut, uncut = (predict(Problem(each, steps=10**4)) for each in (head, whole))
    assert np.all(np.abs(cut.error - uncut.error) <= cut.error_stderr + 1e-6)


def test_replacing_a_listed_target_replaces_its_kernel():
    first, second = (ListedSpectrum([size], energies=[1], complete=True) for size in (1, 0.5))
    assert stable_lr(replace(Problem(first), target=second)) == pytest.approx(4)


def test_a_listed_target_can_replace_a_formula_whose_dim_was_given():
    formula, listing = Problem("x1^2", dim=4), {"energies": [1, 1], "complete": True}
    plain, by_degree = (ListedSpectrum([0.5, 0.1], dim=dim, **listing) for dim in (None, 6))
    curves = (predict(own).error for own in (replace(formula, target=plain), Problem(plain)))
    assert np.array_equal(*curves)
    with pytest.raises(InputError, match="The spectrum is for dim 6, not 4"):
        replace(formula, target=by_degree)
    assert replace(formula, target=by_degree, dim=6).dim == 6


def test_standard_errors_match_the_scatter_of_repeated_measurements():
    exact = cut_off()
    errors, rng = 0.03 * exact.eigenvalues, np.random.default_rng(0)

    def curve(eigenvalues, trace, **options):
        listed = ListedSpectrum(eigenvalues, dim=5, trace=trace, errors=errors, **options)
        return Problem("x1 + x1*x2", kernel=listed, steps=300)

    problems = [
        curve(rng.normal(exact.eigenvalues, errors), rng.normal(exact.trace, 0.01))
        for _ in range(200)
    ]
    steps = np.array([0, 300])
    curves = np.array([each.dynamics.curve(each.step_sizes, steps) for each in problems])
    found = predict(curve(exact.eigenvalues, exact.trace, trace_error=0.01), checkpoints=1)
    # The scatter of 200 draws is itself known to 5%.
    assert found.error_stderr[-1] == pytest.approx(np.sqrt(curves[:, 1] / curves[:, 0]).std(), 0.15)


def test_measured_errors_reach_every_number_that_is_shown():
    exact = cut_off()
    listed = cut_off(errors=0.05 * exact.eigenvalues, trace_error=0.01 * exact.trace)
    problem = Problem("x1*x2", kernel=listed, steps=300)
    last = predict(problem).table(by_degree=True).rows()[-1]
    for name in ("predicted", "corollary4", "corollary4_paper", "theorem3", "degree_2"):
        assert len(last[name].as_tuple().digits) <= 3, name
    table = plan(problem, error=0.5)
    assert table["stderr"][0] == pytest.approx(0.01 * stable_lr(problem), rel=0.5)
    assert all(table["stderr"] > 0)
    with pytest.warns(AccuracyWarning, match="standard error"):
        ridge_curve(problem, sizes=[50])


def test_deviations_carry_errors_that_move_together():
    # Scaling the whole kernel leaves regression without a ridge as it is.
    exact = cut_off()
    rows = np.outer([-0.1, 0.1], np.append(exact.eigenvalues, exact.trace))
    problem = Problem("x1*x2", kernel=cut_off(deviations=rows))
    assert problem.dynamics.stable_lr_error() == pytest.approx(0.1 * stable_lr(problem), rel=0.03)
    with pytest.warns(AccuracyWarning) as exactly:
        ridge_curve(Problem("x1*x2", kernel=exact), sizes=[20])
    with pytest.warns(AccuracyWarning, match=str(exactly[0].message)):
        ridge_curve(problem, sizes=[20])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ListedSpectrum([1, 0.5]), "Say how the list"),
        (lambda: ListedSpectrum([1, 0.5], trace=2, complete=True), "Say how the list"),
        (lambda: ListedSpectrum([1], complete=True, trace_error=0.1), "leave `trace_error` out"),
        (lambda: ListedSpectrum([1, 0.5], trace=1), "more than the trace"),
        (lambda: ListedSpectrum([1, -0.5], complete=True), "negative"),
        (lambda: ListedSpectrum([1, np.nan], complete=True), "finite"),
        (lambda: ListedSpectrum([1], energies=[1], trace=2), "whole `energy`"),
        (lambda: ListedSpectrum([1], energies=[1, 2], complete=True), "1 numbers"),
        (lambda: ListedSpectrum([1], multiplicities=[1.5], complete=True), "whole numbers"),
        (lambda: ListedSpectrum([1, 1], dim=3, multiplicities=[1, 2], trace=9), "not the mult"),
        (lambda: Problem(cut_off()), "only if it has energies"),
        (lambda: Problem("x1", kernel=ListedSpectrum([1], complete=True)), "give it a dim"),
        (lambda: Problem("x1", 4, kernel=cut_off()), "for dim 5"),
        (lambda: Problem("x1", 4, kernel=spectrum("t", dim=5, max_degree=1)), "for dim 5"),
        (lambda: Problem(Dataset(np.eye(5), np.ones(5)), kernel=cut_off()), "On data"),
        (lambda: predict(Problem("x1", kernel=cut_off(), init="gaussian")), "random start"),
        (lambda: predict(Problem("x1", kernel=cut_off())).error_of_degree(9), "ends before"),
    ],
)
def test_bad_lists_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_start_may_be_longer_than_a_list_with_energies():
    """Degree 0 is learned in one step. The start's 2·0.25 in each of two more degrees never is."""
    start = ListedSpectrum([1, 0.25, 0.25], dim=2, complete=True)
    listed = ListedSpectrum([1], dim=2, energies=[2], complete=True, start=start)
    problem = Problem(listed, init="gaussian", lr=1, steps=1, batch_size=None)
    assert predict(problem).error == pytest.approx([1, np.sqrt(1 / 4)])
