"""The curves of the paper's figures, against values that come from elsewhere."""

import numpy as np
import pytest

from network import train
from spectral import Architecture, gram_matrix, ntk
from validation import reproduce
from validation.studies.paper import figure1

pytestmark = pytest.mark.usefixtures("tiny_networks")


@pytest.fixture
def eigenvalue(reference):
    """Look up the paper's network in dim 5, in the independently computed table."""
    table = {
        (row["layers"], int(row["degree"])): float(row["eigenvalue"])
        for row in reference("eigenvalues.csv")
        if (row["depth"], row["dim"]) == ("4", "5")
    }
    return lambda layers, degree: table[layers, degree]


def curves(panel):
    return {series.label: series for series in panel.series}


def assert_rates(panel, lr, degree, eigenvalue):
    for layers, name in (("all", "all layers"), ("last", "last layer")):
        line = curves(panel)[f"λ{degree + 1} of {name}"]
        np.testing.assert_allclose(line.y, (1 - lr * eigenvalue(layers, degree)) ** line.x, 1e-9)


def test_figure_1_draws_the_rates_of_degree_1(eigenvalue):
    result = reproduce("figure1", quick=True)
    assert len(result.panels) == 2
    for panel in result.panels:
        assert_rates(panel, 0.2, 1, eigenvalue)  # The paper's caption gives the step 0.2.


def test_figure_1_tests_gradient_descent_on_the_sphere_and_not_on_its_sample(monkeypatch):
    trained = []

    def keeping(*arguments, **options):
        trained.append(train(*arguments, **options))
        return trained[-1]

    monkeypatch.setattr(figure1, "train", keeping)
    drawn = curves(reproduce("figure1", quick=True).panels[0])["test error"].y[-1]
    records = {name: values.mean(axis=0) for name, values in trained[0].records.items()}
    # A linear target has norm 1, and the network starts at 0. 2000 test points fix that to 3%.
    assert records["test_error"][0] == pytest.approx(1, abs=0.1)
    assert drawn == pytest.approx(np.sqrt(records["test_error"][-1] / records["test_error"][0]))


def test_figure_3_draws_the_floor_of_a_fair_coin():
    [panel] = reproduce("figure3", quick=True).panels
    # Labels 0 and 1 have the mean square 1/2, of which the variance 1/4 is never learned.
    assert curves(panel)["floor for random labels"].y == pytest.approx([np.sqrt(1 / 2)] * 2)


def test_figure_4_draws_the_rates_of_degrees_1_2_and_3(eigenvalue):
    result = reproduce("figure4", quick=True)
    assert [panel.title for panel in result.panels] == ["linear", "quadratic", "teacher"]
    for degree, panel in enumerate(result.panels, start=1):
        assert_rates(panel, 0.3, degree, eigenvalue)
    last = {(row["panel"], row["curve"]): row["last_value"] for row in result.findings["final"]}
    assert last["linear", "λ2 of last layer"] == pytest.approx(
        (1 - 0.3 * eigenvalue("last", 1)) ** 2000
    )


def test_figure_6_draws_theorem_3_for_both_kernels(two_classes):
    [panel] = reproduce("figure6", quick=True, data=two_classes).panels
    points, labels = two_classes.labelled()
    for layers, name in ((None, "all layers"), ([4], "last layer")):
        gram = gram_matrix(ntk(Architecture(), layers=layers), points) / len(points)
        values, vectors = np.linalg.eigh(gram)
        # The bound is the least, over r, of (1 - lr·λ_r)^t plus the labels' part beyond the top r.
        shares = (labels @ vectors) ** 2 / (labels @ labels)
        beyond = np.sqrt(np.append(0, np.cumsum(shares)[:-1]))
        line = curves(panel)[f"Theorem 3, {name}"]
        bound = ((1 - 0.7 * values) ** line.x[:, None] + beyond).min(axis=1)
        np.testing.assert_allclose(line.y, bound, rtol=1e-8)


def test_the_demo_keeps_its_two_halves_apart(eigenvalue):
    result = reproduce("demo", quick=True)
    rates = {row["init"]: row["eigenvalue"] for row in result.findings["rates"]}
    assert rates == pytest.approx(
        {"symmetric": eigenvalue("last", 1), "mirrored": eigenvalue("all", 1)}
    )
    assert [panel.title.split(":")[0] for panel in result.panels] == ["symmetric", "mirrored"]
