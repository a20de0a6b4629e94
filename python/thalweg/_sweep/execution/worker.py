"""What runs on an executor's workers."""

import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

from thalweg._base.float_mode import standard_floats
from thalweg._sweep.arithmetic import arithmetic_of
from thalweg._sweep.averaging import average
from thalweg._sweep.chunks import Slices
from thalweg._sweep.compute import Arrays, Report, compute
from thalweg._sweep.plan import Plan

#: A plain executor cannot tell its workers that a sweep is over, so they keep the last few plans.
_KEPT = 2
_plans: dict[str, Plan] = {}
_stopped: set[str] = set()


class Job(NamedTuple):
    """What all the chunks of one call have in common."""

    name: str
    fields: Sequence[str]
    threads: int
    arithmetic: dict[str, Any]
    averaged: tuple[int, ...]

    def compute(self, plan: Plan, report: Report) -> Arrays:
        """The fields of one chunk's cells, or their summary."""
        if self.averaged:
            return average(plan, self.fields, self.averaged, self.threads, report)
        return compute(plan, self.fields, self.threads, report)


class Stopped(Exception):
    """Nobody waits for this chunk any longer."""


@standard_floats
def run(job: Job, plan: Plan | None, box: Slices | None) -> Arrays | None:
    """The fields of `plan`, or of a `box` of it.

    With a box, the plan is kept for later chunks, which come without it. The answer to those is
    None if this worker has not been given it.
    """
    if plan is not None and box is not None:
        keep(job.name, plan)
    plan = plan or _plans.get(job.name)
    if plan is None:
        return None
    if arithmetic_of(plan) != job.arithmetic:
        raise RuntimeError(
            "a worker has a release of Thalweg whose arithmetic differs from this one's:"
            " install the same release everywhere"
        )

    def watch(_done: int) -> None:
        if job.name in _stopped:
            raise Stopped

    return job.compute(plan if box is None else plan.select(box), watch)


def run_pickled(*pieces: bytes) -> Arrays | None:
    return run(*pickle.loads(b"".join(pieces)))


def keep(name: str, plan: Plan) -> None:
    _plans[name] = plan
    for oldest in list(_plans)[:-_KEPT]:
        forget(oldest)


def forget(name: str) -> None:
    _plans.pop(name, None)


def stop(name: str) -> None:
    """Make the job's chunks that are running in this process give up."""
    _stopped.add(name)
