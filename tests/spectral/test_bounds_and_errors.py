"""The paper's bounds and the stated errors, each against its own definition."""

import math

import numpy as np
import pytest

from spectral import (
    Architecture,
    Dataset,
    Problem,
    RobustInterpolant,
    Table,
    as_target,
    gram_matrix,
    ntk,
    predict,
    remark5_horizon,
)

# At dim 5 the kernel 1 + t has β_0 = 1 and β_1 = 1/5, and 1 + x1 has the energies 1 and 1/5.
OVERSHOOTING = Problem("1 + x1", kernel="1 + t", lr=1.9, steps=10, noise=0, batch_size=None)


def test_the_bounds_hold_when_a_step_overshoots():
    # Degree 0 shrinks by |1 - 1.9| in a step, more slowly than degree 1 does by 1 - 0.38.
    prediction = predict(OVERSHOOTING, checkpoints=1)
    assert prediction.corollary4[-1] == pytest.approx(0.9**10)
    assert prediction.theorem3.bound[-1] == pytest.approx(0.9**10)
    assert prediction.error[-1] == pytest.approx(math.sqrt((0.9**20 + 0.62**20 / 5) / 1.2))


def test_remark5_allows_for_label_noise():
    # θ = 9ε/(8√44·(‖f*‖ + τ)·L), with ‖f*‖ = 1 and L = 4.
    theta, _ = remark5_horizon(Problem("sqrt(5)*x1", noise=2), error=0.5)
    assert theta == pytest.approx(9 * 0.5 / (8 * math.sqrt(44) * 3 * 4))


def test_the_steps_of_a_schedule_add_up():
    table = predict(Problem("x1", lr=1, schedule="inverse", steps=4), checkpoints=2).table()
    np.testing.assert_allclose(table["lr_sum"], [0, 1 + 1 / 2, 1 + 1 / 2 + 1 / 3 + 1 / 4])


def test_redrawn_energies_scatter_by_one_standard_error():
    target = as_target("sin(3x1*x2) + x3", dim=3)
    for degree in (1, 2):
        shifts = [other.energies[degree] - target.energies[degree] for other in target.redrawn()]
        # Sixteen batches measure a spread to 18%, so this allows about three times that.
        assert np.sqrt(np.mean(np.square(shifts))) == pytest.approx(target.stderrs[degree], rel=0.5)


def test_the_interpolants_bound_counts_every_other_point():
    # The least distance is the same in both sets, and so is the tolerance for each point.
    pair, five = (
        RobustInterpolant(Dataset(np.eye(5)[:n], np.ones(n)), radius=0.1, tolerance=0.1 * n)
        for n in (2, 5)
    )
    # Another point's neighbourhood comes no closer than the separation less the radius.
    farthest = 1 - (pair.separation - 0.1) ** 2 / 2
    stray = np.abs(pair.step(np.linspace(-0.5, farthest, 20_001))).max()
    assert five.error_bound - pair.error_bound == pytest.approx(3 * stray, rel=1e-3, abs=0)


@pytest.mark.parametrize("start", "=+-@")
def test_no_text_in_a_csv_starts_like_a_formula(start):
    assert Table.of({"name": [f"{start}1"]}).render("csv") == f"name\n'{start}1\n"


def test_a_gram_matrix_resolves_points_that_all_but_coincide():
    # The cosine of 1e-9 rounds to 1, and the depth-1 kernel is cos θ·(1 - θ/π)/2.
    gram = gram_matrix(ntk(Architecture(1)), [[1, 0], [1, 1e-9]])
    assert 1 - 2 * gram[0, 1] == pytest.approx(1e-9 / math.pi, rel=1e-5, abs=0)
