"""A plan that cannot be carried out names settings that can."""

import re
from dataclasses import replace

import numpy as np
import pytest

from spectral import Architecture, Dataset, Problem, plan, predict, stable_lr
from spectral.predictions import remedies

SLOW = Problem("x1*x2*x3", dim=10)
KINDS = {"init": str, "schedule": str, "batch_size": int}


def changed(problem, text):
    """Apply the options that a sentence names, as a user would."""
    named = {name.replace("-", "_"): value for name, value in re.findall(r"--(\S+) ([^ ,]+)", text)}
    settings = {name: KINDS.get(name, float)(value) for name, value in named.items()}
    if "bias_std" in settings:
        settings["architecture"] = replace(problem.architecture, bias_std=settings.pop("bias_std"))
    return replace(problem, **settings)


def suggestions(table):
    return [row for row in table.rows() if row["quantity"].startswith("steps_with_change")]


def require_reached_just_then(problem, steps, error, slack=0):
    assert problem.lr < 0.55 * stable_lr(problem)
    before, then = predict(problem.with_steps(steps), checkpoints=[steps - 1, steps]).error[-2:]
    assert then * (1 - slack) <= error < before * (1 + slack)


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (SLOW, "--init mirrored --noise 0 --lr"),
        # Without biases, one hidden layer has the eigenvalue 0 at degree 3.
        (replace(SLOW, architecture=Architecture(1)), "--bias-std 1 --noise 0 --lr"),
        (Problem("x1*x2", init="gaussian", noise=5, domain="cube"), "With --noise 0 --lr"),
        (Problem("x1", lr=9, momentum=0.5), "With --lr"),
        (Problem("x1", schedule="1 - t/10", steps=10), "With --schedule constant --lr"),
    ],
    ids=["noisy", "stuck", "random start", "diverging", "ending"],
)
def test_each_suggestion_holds_for_a_problem_built_afresh(problem, expected):
    table = plan(problem, error=0.2)
    assert table.leading_notes == 2
    assert expected in table.notes[1]
    named = int(re.search(r"takes ([\d,]+) steps", table.notes[1])[1].replace(",", ""))
    assert named <= remedies.PRACTICAL_STEPS
    require_reached_just_then(changed(problem, table.notes[1]), named, 0.2)
    for row in suggestions(table):
        require_reached_just_then(changed(problem, row["meaning"]), row["value"], 0.2)


def test_suggestions_on_data_hold_too(monkeypatch):
    monkeypatch.setattr(remedies, "PRACTICAL_STEPS", 1)
    points = np.random.default_rng(0).standard_normal((12, 4))
    problem = Problem(Dataset(points, np.sign(points[:, 0])), steps=1, noise=0.5)
    rows = suggestions(plan(problem, error=0.5))
    assert any("--init mirrored" in row["meaning"] and "--batch" in row["meaning"] for row in rows)
    for row in rows:
        require_reached_just_then(changed(problem, row["meaning"]), row["value"], 0.5, slack=1e-3)


def test_a_change_that_does_not_pay_is_not_named():
    # With one hidden layer no layer is silent, so the mirrored start has the same kernel.
    problem = replace(SLOW, architecture=Architecture(1, bias_std=1), noise=1e-4, lr=1e-3)
    [row] = suggestions(plan(problem, error=0.2))
    assert re.findall(r"--\S+", row["meaning"]) == ["--lr"]


@pytest.mark.parametrize(
    "problem", [Problem("x1"), Problem("random_labels"), Problem("x1", lr=1e-4, steps=10**7)]
)
def test_nothing_is_suggested_if_the_plan_will_do_or_nothing_helps(problem):
    table = plan(problem, error=0.2)
    assert suggestions(table) == []
    assert table.leading_notes == 1
