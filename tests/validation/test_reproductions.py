import math

import numpy as np
import pytest

from network import TwoLayer
from spectral import Dataset, lift, sample_sphere
from validation import adversarial_study, load_result, reproduce
from validation.studies.coupling_gaps import worst_gap
from validation.studies.robustness import TRIALS


@pytest.mark.parametrize(
    "name",
    [
        "demo",
        "figure1",
        "figure3",
        "figure4",
        "figure5",
        "figure6",
        "theorem1",
        "spectral-bias",
        "width",
        "sign-polynomial",
        "adversarial",
    ],
)
def test_quick_studies_are_redrawn_from_their_numbers(name, tmp_path, rng):
    points = rng.standard_normal((60, 8))
    reproduce(
        name, quick=True, data=Dataset(points, np.sign(points[:, 0])) if name == "figure6" else None
    ).save(tmp_path)
    assert load_result(tmp_path).image() == (tmp_path / "figure.png").read_bytes()
    assert len((tmp_path / "numbers.csv").read_text().splitlines()) > 10


def test_the_worst_gap_is_attained_and_not_passed(rng):
    network, point, reach = (
        TwoLayer.draw(dim=5, width=300),
        lift(sample_sphere(1, dim=4, rng=rng)),
        0.03,
    )

    def gap(change):
        return abs(network.moved(change)(point) - network.moved(change).pseudo(point))[0]

    flip = -reach * np.sign(network.before(point)) * point.T
    assert max(gap(flip * (side * network.readout > 0)) for side in (1, -1)) == pytest.approx(
        worst_gap(network, point, reach)[0]
    )
    assert all(
        gap(reach * sample_sphere(300, dim=5, rng=rng).T) < worst_gap(network, point, reach)[0]
        for _ in range(20)
    )


def test_coupling_exponents():
    rows, m = {row["quantity"]: row for row in reproduce("coupling").findings["slopes"]}, 2**17
    slopes = {
        "worst gap, R = 1": (-0.280, 0.06),
        "worst gap, R = 4": (-0.185, 0.03),
        "trained gap, R = 1": (-0.312, 0.08),
        "trained flips": (0.836, 0.03),
    }
    for name, (slope, tolerance) in slopes.items():
        assert rows[name]["slope"] == pytest.approx(slope, abs=tolerance)
    widest = {name: row["at_largest_width"] for name, row in rows.items()}
    assert widest["mean worst push, R = 1"] == pytest.approx(
        m ** (-1 / 6) / (4 * math.pi**0.5), rel=0.02
    )
    assert widest["flippable units"] == pytest.approx(m * math.erf(m ** (-1 / 6) / 2), rel=0.01)
    assert widest["shared derivative, 1 point"] == pytest.approx(
        m ** (2 / 3) * math.erf(m ** (-1 / 8) / 2), rel=0.03
    )
    assert widest["shared derivative, 8 points"] < 8 * m ** (13 / 24)
    assert rows["own derivatives, 1 point"]["median_at_largest_width"] > 0.9 * m ** (2 / 3)


@pytest.mark.parametrize(
    ("trial", "plain", "adversarial"),
    list(zip(TRIALS, [0.55, 0.3, 0.85], [0.02, 0.1, 0.05], strict=True)),
)
def test_adversarial_training_lowers_the_robust_loss(trial, plain, adversarial):
    result = adversarial_study(**trial, runs=2)
    before, after = result.findings["final"]
    assert before["robust_loss_at_least"] > plain
    assert after["robust_loss_at_least"] < adversarial
    assert after["robust_accuracy_at_most"] == 1
    assert "lower bound" in repr(result)
