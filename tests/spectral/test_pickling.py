"""What users hand to other processes, after it has been used."""

import copy
import pickle

import numpy as np
import pytest
from flint import arb

from spectral import Problem, predict, spectrum
from spectral.numerics.arithmetic import precision

COPIES = [copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))]


@pytest.mark.parametrize("copied", COPIES)
def test_a_spectrum_keeps_every_digit(copied):
    original = spectrum("exp(t)", dim=4, max_degree=40, digits=50)
    assert copied(original).table().render("csv") == original.table().render("csv")


@pytest.mark.parametrize("copied", COPIES)
@pytest.mark.parametrize("domain", ["sphere", "cube"])
def test_a_used_problem_and_its_prediction(copied, domain):
    problem = Problem("x1*x2", steps=50, domain=domain)
    prediction = predict(problem)
    np.testing.assert_array_equal(predict(copied(problem)).error, prediction.error)
    assert copied(prediction).table().render() == prediction.table().render()


@pytest.mark.parametrize("copied", COPIES)
def test_a_ball_keeps_its_midpoint_and_never_shrinks(copied):
    with precision(300):
        ball = -arb.pi() * arb(10) ** -5000
    found = copied(ball)
    with precision(300):
        assert found.mid() == ball.mid()
        assert ball.rad() <= found.rad() < 1.001 * ball.rad()
    assert copied(arb(3)).is_exact()
    assert not copied(arb(1) / 0).is_finite()
    assert not copied(arb(0, np.inf)).is_finite()
