"""A thread's floating-point mode changes no result, and is left as it was."""

import ctypes
import inspect
import pickle
import platform
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import numpy as np
import pytest
import thalweg as tw
from thalweg import _core
from thalweg._base.cache import Cache
from thalweg._function import objectives

#: Which 32-bit word of C's `fenv_t` holds the mode, and the bits of it that set each.
WORD, MODES = {
    "x86_64": (7, {"flush": 0x8040, "upward": 0x4000}),
    "aarch64": (0, {"flush": 1 << 24, "upward": 1 << 22}),
}.get(platform.machine(), (0, {}))

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not MODES, reason="needs fenv_t's form")

TINY = 2.0**-1040
STARTS = np.linspace(1, 2, 4096) * TINY
ROWS = np.array([[1.0, 3.0], [-2.0, 1.0], [3.0, -1.0]]) * TINY
TARGETS = ROWS @ [0.3, 0.7]


def set_mode(mode):
    libm, environment = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(environment)
    environment[WORD] = environment[WORD] & ~sum(MODES.values()) | MODES.get(mode, 0)
    libm.fesetenv(environment)


def mode_now(tiny=TINY, one=1.0):
    if tiny / 2 == 0:
        return "flush"
    return "upward" if one + tiny > one else None


@contextmanager
def in_mode(mode):
    set_mode(mode)
    try:
        yield
        assert mode_now() == mode
    finally:
        set_mode(None)


def fields(result, names):
    return [np.asarray(getattr(result, name)).tobytes() for name in names.split()]


def descent(module):
    run = module.descend("x^2/3", TINY, 0.3, tol=0, max_iterations=50, history=True)
    return fields(run, "x status iterations") + fields(run.history, "gradient")


def sweep(**options):
    f = "x^2 * (1e-160*1e-160) * 1e160 * 1e160 / 3"
    grid = tw.sweep(tw.descend, f, tw.over(STARTS), 0.1, tol=0, max_iterations=40, **options)
    return fields(grid, "x status iterations")


def learning(module):
    perceptron = module.perceptron(ROWS, [1, 0, 1], fit_bias=False, max_epochs=3)
    neuron = module.neuron([1, 2, 3], TARGETS, 0.1, tol=0, max_epochs=3)
    answers = perceptron.decision_function([[1, 2]]), neuron.predict([1, 2])
    return fields(perceptron, "weights") + fields(neuron, "weights") + [*map(bytes, answers)]


def fit(module):
    found = module.least_squares(ROWS, TARGETS, fit_bias=False)
    return [*fields(found, "weights"), found.predict(ROWS).tobytes()]


def function():
    f = tw.Function(lambda x: x**2 * (TINY / 3) + np.exp(x - 720))
    return [np.array([f(1), *f([1, 2]), *f.gradient(1), *f.hessian(1).flat]).tobytes(), str(f)]


CALLS = {
    "descend": lambda: descent(tw),
    "reference.descend": lambda: descent(tw.reference),
    "sweep": lambda: sweep(threads=2),
    "learners": lambda: learning(tw),
    "reference learners": lambda: learning(tw.reference),
    "least_squares": lambda: fit(tw),
    "reference.least_squares": lambda: fit(tw.reference),
    "Function": function,
    "kind": lambda: tw.descend("1e-310*x^2", 0, 1).kind,
    "kinds": lambda: tw.sweep(tw.descend, "1e-310*x^2", 0, tw.over([1, 2])).kind.tolist(),
    "critical_points": lambda: pickle.dumps(tw.critical_points("(x - 1e-310)^2", [(-1, 1)])),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CALLS)
def test_the_same_bits_in_any_mode(name, mode, monkeypatch):
    expected = CALLS[name]()
    for cache in ("_FUNCTIONS", "_OBJECTIVES"):
        monkeypatch.setattr(objectives, cache, Cache(count=64, size=10**6))
    with in_mode(mode):
        found = CALLS[name]()
    assert found == expected


def test_subnormal_answers_are_exact(backend):
    with in_mode("flush"):
        run = tw.descend("x^2", TINY, 0.25, tol=0, max_iterations=10)
    assert run.x == 2.0**-1050


def test_the_core_needs_no_help():
    program = tw.Function("x/2")._value
    with in_mode("flush"):
        one, many = program.call([TINY]), program.evaluate([STARTS], len(STARTS))
    assert one == [TINY / 2]
    assert (many[:, 0] == STARTS / 2).all()


@pytest.mark.parametrize("processes", [False, True])
def test_workers_in_another_mode(processes):
    start = {"initializer": set_mode, "initargs": ["flush"]}
    spawn = get_context("spawn")
    pool = ProcessPoolExecutor(1, spawn, **start) if processes else ThreadPoolExecutor(1, **start)
    with pool:
        assert sweep(executor=pool) == sweep()
        assert pool.submit(mode_now).result() == "flush"


def test_the_mode_is_put_back_after_an_error():
    with in_mode("flush"), pytest.raises(tw.FormulaError):
        tw.descend("x +", 0, 1)


def test_importing_in_another_mode(tmp_path):
    """The empty cache has every module compiled anew, and so its constants worked out."""
    code = f"""
import ctypes, sys, numpy
WORD, MODES = {WORD}, {MODES}
{inspect.getsource(set_mode)}
sys.pycache_prefix = {str(tmp_path)!r}
set_mode("flush")
import thalweg as tw, thalweg.reference
set_mode(None)
print(tw.Function("log(x)")(2.0**-1040), tw._algorithms.least_squares.exact.SMALLEST > 0)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == [str(tw.Function("log(x)")(TINY)), "True"]


@pytest.mark.parametrize("module", [tw, tw.reference])
def test_every_public_function_sets_the_mode_and_still_acts_as_a_function(module):
    for name in set(module.__all__) - {"info"}:
        if inspect.isroutine(public := getattr(module, name)):
            assert isinstance(public, _core.InStandardFloats), name
            assert pickle.loads(pickle.dumps(public)) is public
            assert public.__doc__
            shown, own = (inspect.signature(f).parameters for f in (public, public.__wrapped__))
            assert [*shown.values()] == [p.replace(annotation=p.empty) for p in own.values()]
