"""Sweeping into a store, and resuming."""

import errno
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import thalweg as tw
import xarray
from support import assert_same_history
from sweeps import SWEEPS, Inline, assert_same_sweep, contents, line
from thalweg._sweep import arithmetic, chunks
from thalweg._sweep.store import disk
from thalweg._sweep.store.folder import Store


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A place for a store, in which `line` has four chunks."""
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4 * 41)
    return tmp_path / "sweep.zarr"


def interrupt(path, after=2):
    with pytest.raises(ConnectionError):
        line(store=path, executor=Inline(after))


def resume(path):
    """Finishes the sweep, checks it, and gives the number of chunks that this took."""
    executor = Inline()
    assert_same_sweep(line(store=path, executor=executor), line())
    assert_same_sweep(tw.load(path), line())
    return len(executor.sent)


@pytest.mark.parametrize("module", [tw, tw.reference])
@pytest.mark.parametrize("sweep", SWEEPS)
def test_a_store_has_the_bits_of_memory(sweep, module, path, monkeypatch):
    monkeypatch.setattr(chunks, "_FOR_EACH_WORKER", 2)
    expected = sweep(module)
    assert_same_sweep(sweep(module, store=path), expected)
    loaded, last = tw.load(path), [-1] * len(expected.dims)
    assert_same_sweep(loaded, expected)
    assert_same_history(loaded.replay(*last), expected.replay(*last))
    assert repr(loaded[tuple(last)]) == repr(expected[tuple(last)])


def test_a_sweep_with_no_axes(path):
    tw.sweep(tw.descend, "x^2", 1, 0.25, store=path)
    loaded = tw.load(path)
    assert_same_sweep(loaded, tw.sweep(tw.descend, "x^2", 1, 0.25))
    assert loaded.kind == tw.Kind.MINIMUM
    assert loaded[()].iterations == int(loaded.iterations) == loaded.to_xarray().iterations


def test_chunks_of_nan_count_as_done(path):
    grid = tw.sweep(tw.descend, "sqrt(x)", tw.over([-1, -2]), 0.1, fields="x", store=path)
    assert np.isnan(grid.x).all()
    assert np.isnan(tw.load(path).x).all()


def test_only_what_is_missing_is_computed(path):
    interrupt(path, after=3)
    assert resume(path) == 1
    before = contents(path)
    assert resume(path) == 0
    assert contents(path) == before


def test_a_resumed_sweep_keeps_the_chunks_of_the_store(path, monkeypatch):
    interrupt(path)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**24)
    assert_same_sweep(line(store=path, threads=2), line())


def test_an_unfinished_store_opens_nowhere(path):
    interrupt(path)
    with pytest.raises(ValueError, match="unfinished, with 2 of 4 chunks"):
        tw.load(path)
    for options in ({}, {"consolidated": False}):
        with pytest.raises(FileNotFoundError):
            xarray.open_zarr(path, **options)


@pytest.mark.parametrize("keep", [0, 0.5])
def test_files_that_a_power_cut_left_short_are_computed_again(path, keep):
    interrupt(path, after=3)
    os.truncate(path / "x/c.1", int(keep * (path / "x/c.1").stat().st_size))
    assert resume(path) == 2


def test_a_store_that_was_killed_while_being_laid_out(path):
    interrupt(path, after=0)
    shutil.rmtree(path / "value")
    (path / "step").rename(path / f".thalweg.{'0' * 32}.partial")
    assert resume(path) == 4
    assert not list(path.rglob("*.partial"))


def test_a_lost_or_garbled_file_is_named_and_can_be_made_again(path):
    grid = line(store=path)
    file = path / "status/c.2"
    file.write_bytes(file.read_bytes().replace(b"\2", b"\0"))
    with pytest.raises(ValueError, match=r"c\.2 is damaged"):
        grid.status[40]
    file.unlink()
    with pytest.raises(ValueError, match=r"c\.2 is missing"):
        grid.status[40]
    with pytest.raises(ValueError, match="3 of 4 chunks"):
        tw.load(path)
    assert resume(path) == 1


@pytest.mark.parametrize("writes", [0, 3, 8, 19, 33])
def test_a_full_disk(path, monkeypatch, writes):
    room, real = iter(range(writes)), Path.open

    def open_while_there_is_room(file, mode="r", *args, **kwargs):
        if "w" in mode and next(room, None) is None:
            real(file, mode, *args, **kwargs).close()
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(file, mode, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_while_there_is_room)
        with pytest.raises(OSError, match="No space"):
            line(store=path)
    assert not (path / "zarr.json").exists()
    resume(path)


KILLED = """
import sys, sweeps, thalweg._sweep.store.folder, thalweg._sweep.execution.chunked
thalweg._sweep.chunks.CHUNK_BYTES = 41
print(flush=True)
sweeps.line(store=sys.argv[1])
"""


def test_killed_at_random_moments(tmp_path):
    path, moments = tmp_path / "sweep.zarr", random.Random(0)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", KILLED, path]
    for files in (2, 10, 50):
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as child:
            child.stdout.readline()
            while sum(len(names) for *_, names in os.walk(path)) < files:
                assert child.poll() is None
                time.sleep(0.001)
            time.sleep(moments.uniform(0, 0.005))
            child.kill()
    assert resume(path) < 16
    assert not list(path.rglob("*.partial"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"f": "x^2 + 1"}, "another f"),
        ({"gradient": "2.5 * x"}, "another f"),
        ({"start": -0.0}, "another start"),
        ({"step": tw.over([0.1, 0.3])}, "another step"),
        ({"step": tw.over([0.1, 0.2], "rate")}, "another step"),
        ({"tol": 1e-6}, "tol=1e-12, not 1e-06"),
        ({"fields": "x"}, r"the fields \('status',\), not \('x',\)"),
        ({"algorithm": tw.reference.descend}, "of descend, not of reference.descend"),
    ],
)
def test_other_arguments_are_refused(path, change, reason):
    def sweep(algorithm=tw.descend, **changed):
        given = {"f": "x^2", "start": 0.0, "step": tw.over([0.1, 0.2]), "fields": "status"}
        return tw.sweep(algorithm, **given | changed, store=path)

    sweep()
    before = contents(path)
    with pytest.raises(ValueError, match=reason):
        sweep(**change)
    assert contents(path) == before


def test_other_arithmetic_is_not_resumed(path, monkeypatch):
    interrupt(path)
    before = contents(path)
    monkeypatch.setattr(arithmetic, "ARITHMETIC", arithmetic.ARITHMETIC + 1)
    with pytest.raises(ValueError, match="arithmetic differs"):
        line(store=path)
    assert contents(path) == before


def test_a_function_that_is_lowered_in_another_way_is_not_resumed(path, monkeypatch):
    interrupt(path)
    objective = line()._plan.problem.f
    monkeypatch.setattr(objective, "tape", objective.tape._replace(constants=b"\0" * 8))
    with pytest.raises(ValueError, match="arithmetic differs"):
        line(store=path)


@pytest.mark.parametrize("stranger", ["notes.txt", "zarr.json", "arguments/zarr.json", ""])
def test_what_is_not_a_store_is_left_alone(path, stranger):
    file = path / stranger
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("[]")
    before = contents(path.parent)
    with pytest.raises(ValueError, match="not a stored sweep"):
        line(store=path)
    with pytest.raises(ValueError, match="not a stored sweep"):
        tw.load(path)
    with pytest.raises(FileExistsError, match="not a stored sweep"):
        line().save(path, overwrite=True)
    assert contents(path.parent) == before


@pytest.mark.parametrize("place", ["s3://bucket/sweep", "", 3, True, b"sweep"])
def test_bad_paths(place):
    with pytest.raises((TypeError, ValueError), match="store must be"):
        line(store=place)


def test_an_untraced_callable_is_refused_before_anything_is_written(path):
    with pytest.raises(tw.TraceError, match="cannot be stored"):
        tw.sweep(tw.reference.descend, lambda x: float(x), 1, 0.1, gradient=abs, store=path)
    assert not path.exists()


def test_two_writers_of_one_sweep_both_finish(path):
    with ThreadPoolExecutor(2) as pool:
        for grid in pool.map(lambda _: line(store=path), range(2)):
            assert_same_sweep(grid, line())


def test_of_two_writers_of_different_sweeps_one_is_refused(path, monkeypatch):
    both_looked, real = threading.Barrier(2), disk.is_vacant
    monkeypatch.setattr(disk, "is_vacant", lambda path: [real(path), both_looked.wait(30)][0])
    with ThreadPoolExecutor(2) as pool:
        futures = {cells: pool.submit(line, cells, store=path) for cells in (20, 21)}
    (winner,) = (cells for cells, future in futures.items() if not future.exception())
    assert "another step" in str(futures[41 - winner].exception())
    assert_same_sweep(tw.load(path), line(winner))


def test_a_writer_stops_if_its_store_is_replaced(path, monkeypatch):
    def replace_and_write(store, *chunk):
        monkeypatch.undo()
        shutil.rmtree(path)
        line(5, store=path)
        store.write(*chunk)

    monkeypatch.setattr(Store, "write", replace_and_write)
    with pytest.raises(ValueError, match="replaced by another sweep"):
        line(store=path)
    assert_same_sweep(tw.load(path), line(5))


def test_a_new_process_opens_a_sweep_of_the_reference(tmp_path):
    tw.sweep(tw.reference.descend, "x^2", tw.over([4, 8]), 0.25, max_iterations=2, store=tmp_path)
    code = "import sys, thalweg as tw; assert tw.load(sys.argv[1]).replay(1).x == 2"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
