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
from thalweg._base import memory

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and interval timers")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")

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


#: Gives the exit code of a child that makes `call`. One that hangs is ended by an alarm.
FORKED = """
import signal, threading, warnings
warnings.filterwarnings("ignore", "This process .* is multi-threaded")
def forked(call):
    if os.fork() == 0:
        signal.alarm(30)
        call()
        os._exit(0)
    return os.wait()[1]
"""


def passes_with_forks(code):
    passes(FORKED + textwrap.dedent(code), OPENBLAS_NUM_THREADS="1")


@posix
def test_a_fork_while_another_thread_lowers_a_function():
    passes_with_forks("""
        inside, release = threading.Event(), threading.Event()
        def pause(frame, event, argument):
            if frame.f_code.co_name == "lower":
                inside.set(), release.wait()
        def work():
            sys.setprofile(pause)
            tw.Function("x^2")(1)
        threading.Thread(target=work).start()
        assert inside.wait(30)
        code = forked(lambda: tw.Function("x^3")(1))
        release.set()
        assert code == 0
    """)


@posix
def test_a_fork_while_another_thread_compiles_the_same_function():
    passes_with_forks("""
        f = tw.Function("+".join(f"sin({k}*x)" for k in range(1, 1500)))
        f(1), forked(int)
        thread = threading.Thread(target=f, args=([1, 2],))
        thread.start()
        while thread.is_alive():
            time.sleep(0.005)
            assert forked(lambda: f([1, 2])) == 0
    """)


@posix
def test_a_fork_while_another_thread_imports_a_part_of_thalweg():
    passes_with_forks("""
        inside = threading.Event()
        def pause(frame, event, argument):
            if frame.f_code.co_filename.endswith("printing.py") and not inside.is_set():
                inside.set(), time.sleep(0.3)
        def work():
            sys.setprofile(pause)
            str(tw.Function("x^2"))
        threading.Thread(target=work).start()
        assert inside.wait(30)
        assert forked(lambda: str(tw.Function("x^3"))) == 0
    """)


@linux
def test_a_function_too_large_for_the_address_space_is_refused():
    printed = passes("""
        import resource
        def nested(x):
            for _ in range(5_000):
                x = np.sin(x)
            return x
        taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (taken + 200_000_000,) * 2)
        try:
            tw.descend(nested, 1, 0.1, max_iterations=1)
        except MemoryError as error:
            print(error)
        print(tw.descend("x^2", 1, 0.5).status)
    """)
    assert "primitive operations would take 0." in printed
    assert printed.endswith("CONVERGED\n")


@posix
@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 10**8}),
        ("0::/job/step", {"job/memory.max": 10**8, "job/step/memory.max": "max"}),
        ("4:memory:/docker/c0ffee\n0::/", {"memory/memory.limit_in_bytes": 10**8}),
        (
            "5:cpu,cpuacct:/\n4:memory:/job",
            {"memory/memory.limit_in_bytes": 2**63, "memory/job/memory.limit_in_bytes": 10**8},
        ),
    ],
)
def test_a_containers_memory_limit(groups, files, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    limit = memory.limit(str(tmp_path))
    assert limit == 10**8
    monkeypatch.setattr(memory, "limit", lambda: limit)
    axes = tw.over(np.arange(4000)), tw.over(np.linspace(0.1, 0.2, 4000))
    with pytest.raises(MemoryError, match=r"16,000,000 cells would take 0\.1 GB"):
        tw.sweep(tw.descend, "x^2", *axes, fields="x")


@pytest.mark.parametrize(
    ("value", "most"), [("1", 1), (" 1,4", 1), ("99999", None), ("0", None), ("many", None)]
)
def test_omp_num_threads(value, most, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = tw.info().threads
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert tw.info().threads == (most or cores)


@linux
@pytest.mark.parametrize(
    "restrict",
    [
        "os.environ['OMP_NUM_THREADS'] = '1'",
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
    ],
)
def test_a_later_limit_on_threads_is_obeyed(restrict):
    passes(f"""
        import signal
        def threads():
            return len(os.listdir("/proc/self/task"))
        def most_threads(**options):
            seen = [before := threads()]
            signal.signal(signal.SIGALRM, lambda *_: seen.append(threads()))
            signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
            while len(seen) < 8:
                tw.sweep(tw.descend, "x", tw.over(range(4096)), 1, max_iterations=3e5, **options)
            signal.setitimer(signal.ITIMER_REAL, 0)
            return max(seen) - before + 1
        tw.info()
        {restrict}
        assert tw.info().threads == most_threads() == 1
        assert most_threads(threads=2) > 1
    """)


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
