"""Test sets and several classes in theory, against plain gradient descent on the Gram matrix."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectral import (
    Dataset,
    InputError,
    Problem,
    gram_matrix,
    gram_spectrum,
    limits,
    load_data,
    predict,
    stable_lr,
)
from spectral.domains.data import basis
from spectral.domains.data.scoring import scores
from tests.oracles.second_moments import normalised_curve


@pytest.fixture
def three_classes(rng):
    """The classes overlap, so that not even the training points are soon all classified."""
    points = rng.standard_normal((90, 5))
    labels = (points[:, :3] + rng.standard_normal((90, 3))).argmax(axis=1)
    return Dataset(points, labels, classes="all").split(30)


def trained_outputs(problem, runs, rng):
    """Train in the space of functions, one step at a time. Give (runs, all points, outputs)."""
    data, momentum = problem.target, problem.optimiser.momentum
    points, labels = np.vstack([data.points, data.test.points]), data.label_columns
    gram = gram_matrix(problem.training_kernel, data.points, points)
    outputs = np.zeros((runs, len(points), data.outputs))
    if problem.start_kernel is not None:
        covariance = gram_matrix(problem.start_kernel, points)
        outputs += rng.multivariate_normal(0 * points[:, 0], covariance, (runs, data.outputs)).mT
    start, velocity = outputs.copy(), 0
    for lr in problem.step_sizes.rates(0, problem.steps):
        drawn = np.tile(np.arange(len(labels)), (runs, 1))
        if problem.batch_size is not None:
            drawn = rng.integers(len(labels), size=(runs, problem.batch_size))
        errors = outputs[np.arange(runs)[:, None], drawn] - labels[drawn]
        errors += problem.noise * rng.standard_normal(errors.shape)
        velocity = momentum * velocity + gram[drawn].mT @ errors / drawn.shape[1]
        outputs -= lr * velocity
    return start, outputs


def expected_scores(problem, runs, rng):
    data = problem.target
    start, outputs = trained_outputs(problem, runs, rng)
    errors = [np.mean((own[:, 60:] - data.test.labels) ** 2) for own in (start, outputs)]
    right = outputs.argmax(axis=2) == np.vstack([data.labels, data.test.labels]).argmax(axis=1)
    return {
        "held_out": np.sqrt(errors[1] / errors[0]),
        "accuracy": right[:, :60].mean(),
        "held_out_accuracy": right[:, 60:].mean(),
    }


@pytest.mark.parametrize("is_large", [False, True])
def test_full_batch_scores_are_exact(three_classes, is_large, rng, monkeypatch):
    if is_large:
        monkeypatch.setattr(basis, "ALWAYS_WHOLE", 0)
        monkeypatch.setattr(limits, "WHOLE_SPECTRUM_POINTS", 0)
    problem = Problem(three_classes, batch_size=None, lr=20, steps=60, schedule="1 - t/100")
    table = predict(problem).table()
    for name, expected in expected_scores(problem, 1, rng).items():
        assert table[name][-1] == pytest.approx(expected, rel=1e-7)
    assert table["accuracy"][0] == pytest.approx(1 / 3)
    assert "held_out_stderr" not in table.columns


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 1, "noise": 0.3},
        {"batch_size": 3, "momentum": 0.8},
        {"batch_size": 50, "init": "gaussian"},
        {"batch_size": None, "init": "gaussian"},
    ],
)
def test_simulated_scores_are_within_their_standard_errors(three_classes, options, rng):
    problem = Problem(three_classes, **{"init": "mirrored", "steps": 20} | options)
    problem = replace(problem, lr=0.5 * stable_lr(problem))
    found = predict(problem).scores
    for name, expected in expected_scores(problem, 300, rng).items():
        assert abs(found[name].value[-1] - expected) < 3.5 * found[name].stderr[-1] < 0.15
    again = predict(problem, checkpoints=[7]).scores["held_out"]
    assert again.value[-1] == pytest.approx(found["held_out"].value[-1])


def test_steps_too_many_to_simulate_are_left_empty(three_classes, monkeypatch):
    monkeypatch.setattr(scores, "_MOST_WORK", 1e8)
    prediction = predict(Problem(three_classes, steps=1000), checkpoints=[50])
    assert np.isnan(prediction.scores["accuracy"].value).tolist() == [False, False, True]
    assert "beyond step 50" in str(prediction)


@pytest.mark.parametrize("init", ["mirrored", "gaussian"])
def test_the_curve_of_several_classes_adds_up_those_of_their_outputs(three_classes, init):
    problem = Problem(three_classes, init=init, noise=0.2, lr=4, steps=50, batch_size=2)
    parts = [
        replace(problem, target=Dataset(three_classes.points, column), noise=0.2)
        for column in three_classes.labels.T
    ]
    squared = sum(normalised_curve(own) ** 2 * own.dynamics.start for own in parts)
    found = predict(problem, checkpoints=50).error
    np.testing.assert_allclose(found, np.sqrt(squared / squared[0]), rtol=1e-9)
    shares = gram_spectrum("exp(t)", three_classes).table()["label_share"]
    assert shares.sum() == pytest.approx(1)


@given(st.lists(st.integers(0, 4), min_size=3, max_size=20).filter(lambda y: len(set(y)) > 2))
def test_names_numbers_and_one_hot_rows_give_the_same_classes(numbers):
    points, present = np.ones((len(numbers), 2)), sorted(set(numbers))
    one_hot = np.equal.outer(numbers, present)
    for data in (
        Dataset(points, numbers, classes="all"),
        Dataset(points, numbers, classes=present),
        Dataset(points, [f"kind {number}" for number in numbers]),
        Dataset(points, one_hot),
    ):
        np.testing.assert_array_equal(data.labels, one_hot)
        assert data.accuracy(one_hot) == 1
        assert not data.remarks
    values = Dataset(points, numbers)
    assert values.labels.tolist() == numbers
    assert "learned as values" in values.remarks[0]


@given(st.integers(1, 19), st.integers(0, 100))
def test_a_split_puts_each_row_on_one_side(count, seed):
    data = Dataset(np.ones((20, 2)), np.arange(20) + 0.5).split(count, seed=seed)
    assert len(data.test.labels) == count
    assert sorted([*data.labels, *data.test.labels]) == (np.arange(20) + 0.5).tolist()


def test_a_test_set_is_read_as_the_training_set_was(tmp_path):
    (tmp_path / "a.csv").write_text("u,v,kind\n1,.5,ant\n2,.1,bee\n.3,1,cow\n.2,1,dog\n")
    (tmp_path / "b.csv").write_text("u,v,kind\n1,.2,cow\n.5,1,dog\n.4,1,eel\n")
    (tmp_path / "c.csv").write_text("V,U,kind\n.8,.6,cow\n")
    (tmp_path / "d.csv").write_text("v,w,kind\n.8,.6,cow\n")

    def load(test, **options):
        return load_data(tmp_path / "a.csv", labels="kind", test_data=tmp_path / test, **options)

    assert load("b.csv", classes=["dog", "cow", "ant"]).test.labels.tolist() == [
        [0, 1, 0],
        [1, 0, 0],
    ]
    assert load("b.csv", classes=["dog", "ant"]).test.labels.tolist() == [-1]
    with pytest.raises(InputError, match="class eel, which is not among"):
        load("b.csv", classes="all")
    np.testing.assert_allclose(load("c.csv").test.points, [[0.6, 0.8]])
    with pytest.raises(InputError, match="They differ in: u, w"):
        load("d.csv")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: Dataset(x, [0.5] * 4).split(0.01), "leaves some on both sides"),
        (lambda x: Dataset(x, [0.5] * 4).split(1.5), "leaves some on both sides"),
        (lambda x: Dataset(x, [0.5] * 4).split(1).split(1), "test set already"),
        (lambda x: Dataset(x, [0.5] * 4, test=(x[:, :2] + 1, [1] * 4)), "test set has 2"),
        (lambda x: Dataset(x, x / 2, test=(x, [1] * 4)), "test labels have the shape"),
        (lambda x: Dataset(x, x / 2, classes="all"), "only if each row is one-hot"),
        (lambda x: Dataset(x, x).single_output(), "one output"),
    ],
)
def test_bad_test_sets_and_classes_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make(np.eye(4))


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_missing_name_is_no_class(gap):
    names = ["cat", gap, "dog", "cat"]
    with pytest.raises(InputError, match="row 2 has no valid label"):
        Dataset(np.eye(4), names)
    assert Dataset(np.eye(4), names, classes=["cat", "dog"]).labels.tolist() == [-1, 1, -1]


def test_one_hot_test_rows_are_not_shifted_against_classes_that_count_from_1():
    with pytest.raises(InputError, match="classes 0 to 2"):
        Dataset(np.eye(3), [1, 2, 3], classes=[1, 2, 3], test=(np.eye(3), np.eye(3)))
