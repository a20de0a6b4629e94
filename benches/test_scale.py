"""Sweeps beyond memory and beyond one process. THALWEG_SCALE=0.01 tries them at a hundredth."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import footprint
import numpy as np
import pytest
import report
import thalweg as tw

SCALE = float(os.environ.get("THALWEG_SCALE", 1))
RUNS = [1000 * round(SCALE * thousands) for thousands in (10**4, 10**5)]
MOST_MEMORY = 1e9
#: What a run of the larger stored sweep may cost, against one of the smaller.
MOST_TIME = 1.25
SECONDS, LEAST_SHARE = 20 * SCALE, 0.8

#: For each number of runs: the seconds, the peak bytes in memory, and the bytes on disk.
stored = {}
#: For each way to use two cores: the seconds, and the sweep.
spread = {}


def store(runs, path):
    """Prints the seconds and the peak memory of this whole process, imports included."""
    sweep = footprint.descent_cells(runs)
    footprint.descent_cells(1000)(store=path / "warm")
    began = time.perf_counter()
    grid = sweep(store=path / "sweep")
    seconds = time.perf_counter() - began
    assert grid.replay(-1, -1).status is tw.Status.CONVERGED
    assert np.count_nonzero(grid.status >= 0) == runs
    print(seconds, footprint._resident("VmHWM"))


@pytest.mark.skipif(not footprint.STATUS.exists(), reason="peak memory is read from /proc")
@pytest.mark.parametrize("runs", RUNS)
def test_stored(benchmark, runs, tmp_path):
    command = [sys.executable, __file__, str(runs), tmp_path]
    try:
        seconds, peak = map(float, benchmark.pedantic(subprocess.check_output, (command,)).split())
        size = sum(file.stat().st_size for file in (tmp_path / "sweep").rglob("*"))
    finally:
        shutil.rmtree(tmp_path)
    stored[runs] = seconds, peak, size


def uneven(starts, **options):
    """Runs that converge, cycle, diverge and wander, so that chunks differ in cost."""
    axes = tw.over(np.linspace(-2, 5, starts)), tw.over(np.linspace(0.001, 0.08, 512))
    return tw.sweep(tw.descend, footprint.QUARTIC, *axes, max_iterations=100_000, **options)


@pytest.fixture(scope="module")
def starts():
    """As many as keep two threads busy for `SECONDS`."""
    began = time.perf_counter()
    uneven(128, threads=2)
    return max(1, round(128 * SECONDS / (time.perf_counter() - began)))


@contextmanager
def dask_workers():
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS here, for its workers to inherit.
        LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, **loopback
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


LOCAL = "two local threads"
ENGINES = {
    LOCAL: nullcontext,
    "two Dask workers": dask_workers,
    "a pool of two processes": lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
}


@pytest.mark.parametrize("name", ENGINES)
def test_two_cores(benchmark, name, starts):
    def timed(**options):
        began = time.perf_counter()
        grid = uneven(starts, **options)
        spread[name] = time.perf_counter() - began, grid

    with ENGINES[name]() as executor:
        options = {"executor": executor, "threads": 1 if executor else 2}
        uneven(8, **options)
        benchmark.pedantic(timed, kwargs=options)
    grid, expected = spread[name][1], spread.get(LOCAL, spread[name])[1]
    for field in grid.fields:
        np.testing.assert_array_equal(getattr(grid, field), getattr(expected, field))


class Scale(report.Report):
    title = "scale"

    def complete(self):
        return SCALE == 1 and len(stored) == len(RUNS) and len(spread) == len(ENGINES)

    def tables(self):
        return [self.storing(), self.spreading()]

    def storing(self):
        lines, first = [], None
        for runs, (seconds, peak, size) in stored.items():
            first = first or seconds / runs
            met = peak < MOST_MEMORY and seconds / runs <= MOST_TIME * first
            times = report.duration(seconds), f"{report.figure(1e9 * seconds / runs)} ns"
            sizes = map(report.megabytes, (size, peak))
            lines.append([f"{runs:,}", *times, *sizes, report.verdict(met)])
        return ["Stored runs", "Time", "Per run", "On disk", "Peak memory", "Met"], lines

    def spreading(self):
        lines = []
        for name, (seconds, grid) in spread.items() if LOCAL in spread else ():
            share, cells = spread[LOCAL][0] / seconds, f"{grid.x.size:,}"
            met = "" if name == LOCAL else report.verdict(share >= LEAST_SHARE)
            lines.append([name, cells, report.duration(seconds), f"{share:.0%}", met])
        return ["On", "Runs", "Time", "Speed", "Met"], lines


REPORT = Scale([])

if __name__ == "__main__":
    store(int(sys.argv[1]), Path(sys.argv[2]))
