"""Thalweg among signals, forks, threads and restricted systems. Most of it runs in a child."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import thalweg as tw
from support import QUARTIC, assert_same_fields

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and interval timers")

PRELUDE = f"""
import os, sys, time
import numpy as np, thalweg as tw
def basins():
    axes = tw.over(np.linspace(-2, 5, 200)), tw.over(np.linspace(0.001, 0.08, 200))
    return tw.sweep(tw.descend, "{QUARTIC}", *axes, max_iterations=500, threads=2).x.tobytes()
"""


def child(code, **environment):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    env = {**os.environ, **environment}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def passes(code, **environment):
    done = child(code, **environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@posix
def test_ctrl_c_stops_an_endless_call_and_the_next_one_works():
    printed = passes("""
        import signal
        rng = np.random.default_rng(0)
        X, y, ever = rng.normal(size=(5000, 30)), rng.integers(0, 2, 5000), 10**18
        steps = tw.over(np.linspace(0.001, 0.002, 100))
        calls = [
            lambda: tw.descend("x", 0, 1, max_iterations=ever),
            lambda: tw.sweep(tw.descend, "x", 0, steps, max_iterations=ever),
            lambda: tw.perceptron(X, y, keep="best", max_iterations=ever),
            lambda: tw.sweep(tw.perceptron, X, y, steps, keep="average", max_iterations=ever),
            lambda: tw.neuron(X, y, shuffle=True, max_iterations=ever),
            lambda: tw.sweep(tw.neuron, X, y, steps, shuffle=True, max_iterations=ever),
        ]
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for call in calls:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            try:
                call()
            except KeyboardInterrupt:
                print(tw.descend("x^2", 1, 0.5).iterations)
    """)
    assert printed.split() == ["2"] * 6


@posix
def test_a_forked_child_gets_the_same_bits():
    passes("""
        before = basins()
        if os.fork() == 0:
            os._exit(basins() != before)
        assert os.wait()[1] == 0
    """, OPENBLAS_NUM_THREADS="1")  # fmt: skip


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_no_thread_outlives_a_call():
    passes("""
        threads = len(os.listdir("/proc/self/task"))
        basins()
        time.sleep(0.05)  # A joined thread may stay listed for a moment.
        assert len(os.listdir("/proc/self/task")) == threads
    """)


def test_python_threads_share_a_function():
    f, starts = tw.Function(QUARTIC + " + sin(x)/7"), tw.over(np.linspace(-2, 5, 3000))

    def work(step):
        return tw.sweep(tw.descend, f, starts, step, max_iterations=300), tw.descend(f, 5, step)

    steps = np.linspace(0.001, 0.02, 16)
    with ThreadPoolExecutor(8) as pool:
        for found, expected in zip(list(pool.map(work, steps)), map(work, steps), strict=True):
            for a, b in zip(found, expected, strict=True):
                assert_same_fields(a, b, ["x", "iterations", "status"])


@pytest.mark.skipif(sys.platform != "linux", reason="needs prctl")
def test_the_interpreter_runs_where_executable_memory_is_refused():
    refuse = """
        import ctypes
        PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1
        if ctypes.CDLL(None).prctl(PR_SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0):
            sys.exit(77)
        assert not tw.info().native_code
        print(basins().hex())
    """
    done = child(refuse)
    if done.returncode == 77:
        pytest.skip("this kernel cannot refuse executable memory")
    assert (done.stderr, done.stdout) == ("", passes("print(basins().hex())"))


def test_the_back_end_can_be_forced():
    printed = passes("print(*tw.info()[1:4])", THALWEG_BACKEND="portable")
    assert printed.split() == ["portable", "2", "False"]
    assert "THALWEG_BACKEND" in child("", THALWEG_BACKEND="sse9").stderr


def test_no_call_waits_on_an_import():
    """A child forked during another thread's import would wait for it for ever."""
    passes("""
        loaded = set(sys.modules)
        tw.sweep(tw.descend, "x^2", tw.over([1, 2]), 0.1)[0]
        tw.perceptron([0, 1], [0, 1]), tw.neuron([0, 1], [0, 1], 0.5)
        assert not [name for name in set(sys.modules) - loaded if name.startswith("thalweg")]
    """)


def test_importing_loads_nothing_heavy():
    loaded = set(passes("print(*sys.modules)").split())
    assert not loaded & {
        "matplotlib",
        "pandas",
        "sklearn",
        "sympy",
        "zarr",
        "dask",
        "click",
        "tqdm",
    }
