"""`progress=False` silences every bar, the theory's too."""

import inspect

import pytest
import tqdm

import network
import validation
from network import Simulation
from spectral import Problem, plan, predict
from spectral.runtime.cancellation import cancellable_pool
from spectral.runtime.progress import obeys_progress, progress_bar

SMALL = Simulation(width=32, runs=3)
COMMANDS = {
    "plan": plan,
    "validate": lambda problem, **given: validation.validate(problem, SMALL, **given),
    "width_study": lambda problem, **given: validation.width_study(
        problem, SMALL, widths=[16, 32], **given
    ),
    "ridge": lambda problem, **given: validation.ridge(problem, sizes=[5], runs=2, **given),
}


@pytest.fixture
def bars(monkeypatch):
    """Collect the titles of the bars that would appear, were their work long enough."""
    titles = []
    build = tqdm.tqdm.__init__

    def noting(bar, *args, **options):
        if not options.get("disable"):
            titles.append(options.get("desc"))
        build(bar, *args, **options)

    monkeypatch.setattr(tqdm.tqdm, "__init__", noting)
    return titles


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_shows_bars_only_if_it_may(command, bars, two_classes):
    COMMANDS[command](Problem(two_classes, steps=20, batch_size=4), progress=False)
    assert bars == []
    COMMANDS[command](Problem(two_classes, steps=20, batch_size=4))
    assert bars


@pytest.mark.slow
def test_a_sweep_is_silent_on_its_threads(bars, tmp_path, undrawn):
    study = {"target": "sign(x1)", "steps": [20, 30], "width": 32, "runs": 3}
    validation.sweep(study, tmp_path, progress=False)
    assert bars == []


def test_silence_reaches_inner_calls_and_threads_and_ends_with_the_call(bars):
    @obeys_progress
    def inner(*, progress=True):
        with cancellable_pool(1) as pool:
            pool.submit(lambda: progress_bar(desc="Deep", shown=True).close()).result()

    @obeys_progress
    def failing(*, progress=True):
        inner()
        predict(Problem("x1", schedule="inverse", steps=20))
        raise ValueError("planted")

    with pytest.raises(ValueError, match="planted"):
        failing(progress=False)
    assert bars == []
    inner()
    assert bars == ["Deep"]


def test_every_study_and_training_with_the_keyword_obeys_it():
    functions = [network.train, *(getattr(validation, name) for name in validation.__all__)]
    takers = [
        own
        for own in filter(inspect.isfunction, functions)
        if "progress" in inspect.signature(own).parameters
    ]
    wrapper = obeys_progress(print).__code__
    assert len(takers) > 10
    assert [own.__name__ for own in takers if own.__code__ is not wrapper] == []
