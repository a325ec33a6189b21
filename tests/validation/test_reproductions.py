import math

import numpy as np
import pytest

from network import TwoLayer
from spectral import lift, sample_sphere
from validation import adversarial_study, coupling_study, load_result, reproduce
from validation.studies.coupling_gaps import worst_gap
from validation.studies.robustness import TRIALS

STUDIES = [
    *("demo", "figure1", "figure3", "figure4", "figure5", "figure6", "theorem1"),
    *("spectral-bias", "width", "coupling", "sign-polynomial", "adversarial"),
]


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_keeps_its_name_its_seed_and_its_numbers(
    name, tmp_path, two_classes, tiny_networks, undrawn
):
    data = two_classes if name == "figure6" else None
    result = reproduce(name, quick=True, seed=7, data=data)
    result.save(tmp_path)
    loaded = load_result(tmp_path)
    assert loaded.table.render("csv") == (tmp_path / "numbers.csv").read_text()
    assert (loaded.settings["study"], loaded.settings["quick"]) == (name, True)
    if name != "sign-polynomial":  # It has nothing random.
        assert loaded.settings["seed"] in (7, [7])


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_quick_studies_are_redrawn_from_their_numbers(name, tmp_path, two_classes):
    reproduce(name, quick=True, data=two_classes if name == "figure6" else None).save(tmp_path)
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


def closed_forms(m):
    """Give three means at width m, where each unit's input is normal with variance 2/m.

    A unit can flip within a reach r with chance erf(r·√m/2). The reach is m^(-2/3), or m^(-5/8) for
    the gradient, to which each flip adds the readout's size m^(-1/3). The push is that size times
    the mean of max(r - |input|, 0), summed over the half of the units with a positive readout.
    """
    return {
        "mean worst push, R = 1": m ** (-1 / 6) / (4 * math.sqrt(math.pi)),
        "flippable units": m * math.erf(m ** (-1 / 6) / 2),
        "shared derivative, 1 point": m ** (2 / 3) * math.erf(m ** (-1 / 8) / 2),
    }


def test_coupling_follows_its_closed_forms():
    result = coupling_study(widths=[4096, 1024], runs=10)
    rows = {row["quantity"]: row for row in result.findings["slopes"]}
    lines = {s.label.rpartition(":")[0]: s for panel in result.panels for s in panel.series}
    for name, expected in closed_forms(4096).items():
        # Twice the 95% band is four and a half standard errors.
        allowed = 2 * lines[name].band[0]
        assert abs(rows[name]["at_largest_width"] - expected) < allowed < 0.2 * expected
    # These are the exponents of the paper's three bounds.
    assert [rows[name]["paper_exponent"] for name in closed_forms(1)] == [-1 / 6, 5 / 6, 13 / 24]


@pytest.mark.slow
def test_coupling_exponents():
    rows = {row["quantity"]: row for row in reproduce("coupling").findings["slopes"]}
    m = 2**17
    # These slopes have no closed form. They and their tolerances come from a separate simulation,
    # written before this code, with the same widths and 8 to 10 seeds.
    slopes = {
        "worst gap, R = 1": (-0.280, 0.06),
        "worst gap, R = 4": (-0.185, 0.03),
        "trained gap, R = 1": (-0.312, 0.08),
        "trained flips": (0.836, 0.03),
    }
    for name, (slope, tolerance) in slopes.items():
        assert rows[name]["slope"] == pytest.approx(slope, abs=tolerance)
    widest = {name: row["at_largest_width"] for name, row in rows.items()}
    for (name, expected), share in zip(closed_forms(m).items(), (0.02, 0.01, 0.03), strict=True):
        assert widest[name] == pytest.approx(expected, rel=share)
    # Lemma 10.10 bounds the gap by n·m^(13/24) on n points. With opposite derivatives, each of the
    # half of the units that are on adds 2·m^(-1/3), which gives m^(2/3).
    assert widest["shared derivative, 8 points"] < 8 * m ** (13 / 24)
    assert rows["own derivatives, 1 point"]["median_at_largest_width"] > 0.9 * m ** (2 / 3)


# The limits leave room around the robust losses of docs/adversarial.md, which are 0.649, 0.400 and
# 0.958 after plain training, and 0, 0.058 and 0 after adversarial training.
@pytest.mark.parametrize(
    ("trial", "plain", "adversarial"),
    [
        (TRIALS[0], 0.55, 0.02),
        pytest.param(TRIALS[1], 0.3, 0.1, marks=pytest.mark.slow),
        pytest.param(TRIALS[2], 0.85, 0.05, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_adversarial_training_lowers_the_robust_loss(trial, plain, adversarial):
    result = adversarial_study(**trial, runs=2)
    before, after = result.findings["final"]
    assert before["robust_loss_at_least"] > plain
    assert after["robust_loss_at_least"] < adversarial
    assert after["robust_accuracy_at_most"] == 1
    assert "lower bound" in repr(result)
