"""Computes a plan chunk by chunk: here or on an executor, into memory or into a store."""

import itertools
import math
import sys
import uuid
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, nullcontext
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from thalweg._arguments import windows
from thalweg._arguments.axis import Axis
from thalweg._arguments.sparse import SparseRows
from thalweg._function import Objective
from thalweg._info import info
from thalweg._recurrence.scheme import Scheme
from thalweg._sweep import averaging
from thalweg._sweep.arithmetic import arithmetic_of
from thalweg._sweep.chunks import Chunks, Slices, cells_in, for_computing
from thalweg._sweep.compute import Arrays, Report, allocate
from thalweg._sweep.execution.engines import Engine
from thalweg._sweep.execution.worker import Job
from thalweg._sweep.plan import Plan
from thalweg._sweep.progress import Progress

#: Arguments of up to this many bytes simply go with every chunk.
_LIGHT = 2**16
#: Seconds to wait for a chunk before the progress bar's clock is moved on.
_TICK = 0.2

Results = Generator[tuple[Slices, Arrays], None, None]


def compute_in_chunks(
    plan: Plan,
    fields: Sequence[str],
    averaged: tuple[int, ...],
    threads: int | None,
    executor: Any,
    path: Any,
    progress: Progress,
) -> Mapping[str, Any]:
    """The fields of every cell: arrays, or with a `path`, fields that are read from there.

    Along `averaged` axes they hold a summary of each chunk instead.
    """
    engine = None if executor is None else _engine_for(executor)
    threads = threads or (1 if engine else info().threads)
    chunks = for_computing(plan, fields, threads, engine.workers() if engine else None, averaged)
    job = Job(uuid.uuid4().hex, fields, threads, arithmetic_of(plan), averaged)

    def results(chunks: Chunks, boxes: Iterable[Slices]) -> "closing[Results]":
        if engine is None:
            return closing(_here(job, plan, boxes, progress))
        return closing(_on_engine(engine, job, plan, chunks, boxes, progress))

    if path is None:
        shape = chunks.held.shape
        arrays = averaging.allocate(plan, fields, shape) if averaged else allocate(plan, fields)
        with results(chunks, map(chunks.box, chunks.indices())) as arriving:
            for box, found in arriving:
                for name, array in arrays.items():
                    array[chunks.place(box)] = found[name]
        return arrays

    from thalweg._sweep.store.folder import Store

    store = Store.begin(path, plan, fields, chunks, job.arithmetic)
    chunks, done = store.cut, store.survey()
    progress.resume(sum(cells_in(chunks.box(index)) for index in done))
    missing = (chunks.box(index) for index in chunks.indices() if index not in done)
    # One chunk is written while the next is computed.
    with ThreadPoolExecutor(1) as scribe, results(chunks, missing) as arriving:
        writing: Future[None] = scribe.submit(lambda: None)
        for box, found in arriving:
            writing.result()
            writing = scribe.submit(store.write, box, found)
        writing.result()
    store.finish(plan)
    return store.fields()


def _here(job: Job, plan: Plan, boxes: Iterable[Slices], report: Report) -> Results:
    done = 0

    def report_within(cells: int) -> None:
        report(done + cells)

    for box in boxes:
        yield box, job.compute(plan.select(box), report_within)
        done += cells_in(box)
        report(done)


def _on_engine(
    engine: Engine, job: Job, plan: Plan, chunks: Chunks, boxes: Iterable[Slices], report: Report
) -> Results:
    """Each chunk as it ends. Only so many are in flight, so that memory stays bounded."""
    waiting, done = iter(boxes), 0
    flying: dict[Any, Slices] = {}
    landed: SimpleQueue[Any] = SimpleQueue()
    first = chunks.box(next(chunks.indices()))
    part = _weight(plan.select(first))
    # The whole plan goes to each worker, if that is clearly less to send than each chunk's part.
    whole = _weight(plan) * (engine.workers() + 1)
    shared = part > _LIGHT and part * math.prod(chunks.counts) > whole
    each = (plan.summary_bytes if job.averaged else plan.cell_bytes)(job.fields)
    depth = engine.depth(cells_in(chunks.place(first)) * each + (0 if shared else part))

    def send(box: Slices, *, with_plan: bool) -> None:
        if shared:
            future = engine.submit(job, plan if with_plan else None, box)
        else:
            future = engine.submit(job, plan.select(box), None)
        flying[future] = box
        future.add_done_callback(landed.put)

    with engine.sharing(job, plan) if shared else nullcontext(0) as carriers:
        try:
            while True:
                room = max(0, depth * engine.workers() - len(flying))
                for box in itertools.islice(waiting, room):
                    send(box, with_plan=carriers > 0)
                    carriers -= 1
                if not flying:
                    return
                report(done)
                try:
                    future = landed.get(timeout=_TICK)
                except Empty:
                    continue
                found, box = future.result(), flying.pop(future)
                if found is None:
                    send(box, with_plan=True)
                else:
                    done += cells_in(box)
                    yield box, found
        finally:
            if flying:
                engine.abandon(job, flying)


def _weight(plan: Plan) -> int:
    arrays = (value.values if isinstance(value, Axis) else value for value in plan.values())
    return sum(
        windows.held_bytes(array) if isinstance(array, np.ndarray) else array.nbytes
        for array in arrays
        if isinstance(array, np.ndarray | SparseRows | Objective | Scheme)
    )


def _engine_for(executor: Any) -> Engine:
    """The `executor` argument, checked."""
    if isinstance(executor, Executor):
        return Engine(executor)
    if isinstance(executor, getattr(sys.modules.get("distributed"), "Client", ())):
        from thalweg._sweep.execution.cluster import Cluster

        return Cluster(executor)
    raise TypeError(
        "executor must be a dask.distributed.Client or a concurrent.futures.Executor,"
        f" not {executor!r:.60}"
    )
