"""Timing helpers that the benchmarks share."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))


def best_time(function, repeats=3):
    """Give the shortest of several timings, after one call to warm up."""
    function()
    return min(once(function) for _ in range(repeats))


def once(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def _worker(cores, build, arguments, barrier, results):
    os.sched_setaffinity(0, cores)
    os.environ["OMP_NUM_THREADS"] = str(len(cores))
    run = build(*arguments)
    run()
    times = []
    for _ in range(3):
        barrier.wait()
        times.append(once(run))
    results.put(times)


def in_processes(core_sets, build, *arguments):
    """Time build(*arguments)() in one fresh process for each set of cores, all at once."""
    context = multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(len(core_sets)), context.Queue()
    workers = [
        context.Process(target=_worker, args=(cores, build, arguments, barrier, results))
        for cores in core_sets
    ]
    for worker in workers:
        worker.start()
    times = [results.get(timeout=900) for _ in workers]
    for worker in workers:
        worker.join()
    return min(map(max, zip(*times, strict=True)))


def pinned(build, *arguments):
    """Give the seconds for each job, with one pinned process on every core."""
    return in_processes([[core] for core in CORES], build, *arguments) / len(CORES)


def _measured(function, arguments):
    start = time.perf_counter()
    value = function(*arguments)
    return value, time.perf_counter() - start, high_water_mark()


def high_water_mark():
    """Give this process's peak resident bytes. Unlike getrusage, it leaves out the parent's."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def peak_memory(function, *arguments):
    """Call a function in a fresh process. Give its value, its seconds and the peak bytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, function, arguments).result()
