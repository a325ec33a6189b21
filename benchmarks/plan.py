"""Check each answer of `plan --width` by training the real network, or time it."""

import argparse
import math
import time
from dataclasses import replace

import numpy as np
from tabulate import tabulate

from network import Simulation, train
from spectral import Architecture, DivergenceError, Problem, predict
from validation import find_width, forecast_curves, plan_at_width
from validation.reporting.statistics import normalised_error

SEED, RUNS = 2024, 24
RUNS_FOR_A_GAP = 300
"""A gap of 10% is small beside the scatter of single runs."""
SHALLOW = Architecture(depth=2)
# Each row is a name, a problem, the width to plan for and the error to reach.
CASES = [
    ("linear", Problem("5*x1", architecture=SHALLOW, lr=1, noise=0.5), 3000, 0.3),
    ("product", Problem("x1*x2", 4, SHALLOW, "mirrored", lr=1.5, noise=0.02), 800, 0.15),
    ("depth 1", Problem("9*x1*x2", 10, Architecture(1), "mirrored", lr=1), 4000, 0.1),
]
# Each row is a name, a problem and the error to reach.
SEARCHES = [
    ("product", Problem("x1*x2", 10, SHALLOW, "mirrored", lr=1, noise=0), 0.1),
    ("depth 1", Problem("x1*x2", 20, Architecture(1), "mirrored", lr=0.5, noise=0), 0.1),
    ("symmetric", Problem("x1*x2", 5, Architecture(3), lr=2, noise=0.02), 0.15),
]
SLOW_DEGREE = Problem("x1*x2*x3", 6, init="mirrored", lr=3, noise=0)
STABILITY = Problem("60*x1", 3, SHALLOW, steps=100, noise=0)
STABILITY_WIDTH, STABILITY_STEPS = 1500, (0.5, 1, 2, 3.5)


def planned(problem, width, error):
    table = plan_at_width(problem, width=width, error=error)
    return dict(zip(table["quantity"], table["value"], strict=True)), table


def real(problem, width, steps, checkpoints, runs=RUNS):
    simulation = Simulation(int(width), runs, SEED, checkpoints=checkpoints)
    trained = train(problem.with_steps(int(steps)), simulation)
    return trained.steps, normalised_error(trained.records["squared_error"])


def check(name, problem, width, error):
    answers, table = planned(problem, width, error)
    print(table)
    row = {"problem": name, "width": width, "error": error, "steps": answers["steps_to_error"]}
    _, reached = real(problem, width, answers["steps_to_error"], 1)
    row["real error then"] = f"{reached.value[-1]:.3f} ± {reached.margin()[-1]:.3f}"
    if math.isfinite(answers["floor"]):
        [meaning] = (own["meaning"] for own in table.rows() if own["quantity"] == "floor")
        last = int(meaning.split(" to ")[1].split(", ")[0].replace(",", ""))
        steps, late = real(problem, width, last, 12)
        row |= {"floor": answers["floor"], "real floor": late.value[2 * steps >= last].mean()}
    wide = 2 * round(answers["width_for_10_percent"] / 2)
    steps, whole = real(problem, wide, answers["steps_to_error_infinite"], 8, RUNS_FOR_A_GAP)
    exact = predict(problem.with_steps(steps[-1]), checkpoints=steps).error
    at = np.abs(whole.value / exact - 1).argmax()
    gap, margin = abs(whole.value[at] / exact[at] - 1), whole.margin()[at] / exact[at]
    return row | {"width for 10%": wide, "real gap there": f"{gap:.0%} ± {margin:.0%}"}


def check_stability(lr):
    problem = replace(STABILITY, lr=lr)
    answers, _ = planned(problem, STABILITY_WIDTH, 0.3)
    try:
        real(problem, STABILITY_WIDTH, problem.steps, 1)
    except DivergenceError:
        return {"lr": lr, "stable": answers["stable"], "really stable": 0}
    return {"lr": lr, "stable": answers["stable"], "really stable": 1}


def check_search(name, problem, error):
    found = find_width(problem, error=error)
    print(found, flush=True)
    last = found.forecasts[0].problem.steps
    row = {"problem": name, "error": error, "width": found.width, "steps": found.steps}
    for title, width, steps in [
        ("real error then", found.width, found.steps),
        ("half the width, at the last step", found.width // 2, last),
    ]:
        _, reached = real(problem, width, steps, 1)
        row[title] = f"{reached.value[-1]:.3f} ± {reached.margin()[-1]:.3f}"
    return row | {"last step": last}


def answers():
    print(tabulate([check(*case) for case in CASES], "keys", "github", floatfmt=".3g"), flush=True)
    print(tabulate(map(check_stability, STABILITY_STEPS), "keys", "github"))


def search():
    print(tabulate([check_search(*case) for case in SEARCHES], "keys", "github"))


def speed(width=3000, error=0.2):
    """Time a whole plan beside one ordinary forecast over the same steps."""
    real(SLOW_DEGREE, 64, 10, 1, runs=2)
    start = time.process_time()
    found, _ = planned(SLOW_DEGREE, width, error)
    middle = time.process_time()
    forecast_curves(SLOW_DEGREE.with_steps(2 * int(found["steps_to_error_infinite"])), width=width)
    print(f"CPU seconds: plan {middle - start:.1f}, forecast {time.process_time() - middle:.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (answers, search, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="?", default="answers")
    parts[parser.parse_args().part]()
