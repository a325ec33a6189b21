import pickle
from dataclasses import replace

import numpy as np
import pytest

from spectral import Dataset, InputError, Problem, as_target, predict

DATA = Dataset(np.eye(3), [1, -1, 2])


@pytest.mark.parametrize(
    ("given", "changes"),
    [
        ({"target": "x1"}, {"target": DATA}),
        ({"target": "x1"}, {"dim": 10}),
        ({"target": "x1"}, {"target": DATA, "noise": 0.1}),
        ({"target": "x1", "noise": 0.1}, {"target": DATA}),
        ({"target": "x1"}, {"target": as_target("x2", dim=7)}),
        ({"target": "harmonic(2)", "dim": 4}, {"dim": 10}),
        ({"target": "x1", "dim": 4}, {"target": "x2"}),
        ({"target": DATA}, {"target": "x1", "dim": 3}),
    ],
    ids=str,
)
def test_replace_gives_what_the_constructor_gives(given, changes):
    expected = Problem(**given | changes)
    first = Problem(**given)
    for earlier in (first, replace(first, lr=0.3), pickle.loads(pickle.dumps(first))):
        changed = replace(earlier, **changes)
        assert changed.settings() == expected.settings()
        assert changed.target.energy == expected.target.energy


def test_replace_keeps_a_target_and_a_dimension_that_were_chosen():
    problem = Problem(as_target("x1", dim=7))
    assert replace(problem, lr=1).target is problem.target
    assert replace(problem, target="x2").dim == 7
    with pytest.raises(InputError, match="lives in dim 7"):
        replace(problem, dim=3)
    with pytest.raises(InputError, match="3 coordinates, but dim is 5"):
        replace(Problem("x1", dim=5), target=DATA)


def test_only_the_sphere_has_degrees():
    on_data = predict(Problem(DATA, steps=5))
    for ask in (lambda: on_data.error_of_degree(2), lambda: on_data.table(by_degree=True)):
        with pytest.raises(InputError, match="not on a data set"):
            ask()
    on_sphere = predict(Problem("x1 + x1*x2", dim=10, noise=0, batch_size=None))
    squares = sum(on_sphere.error_of_degree(k) ** 2 for k in (0, 1, 2, 3, 40))
    np.testing.assert_allclose(squares, on_sphere.error**2)
    with pytest.raises(InputError, match="degree must be from 0"):
        on_sphere.error_of_degree(-1)
