"""The life of a run, whatever it iterates: its budget, its history, and its cycles."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from thalweg._base.status import Status
from thalweg.reference._rounding import ROUNDING

Vector = list[float]


class Iteration:
    """What an algorithm gives the driver: a state, and a way to advance it."""

    #: All that decides the future. It is replaced, and never changed in place.
    state: Vector
    #: Sums over the run, to which a skipped lap adds what the last lap did. Replaced likewise.
    totals: Sequence[Any] = ()
    #: The iterations between looks for a cycle, or 0 for no looks.
    interval = 0
    #: The iteration whose state is the first to be kept for comparison.
    first_checkpoint = 0
    #: A cycle with this period is a run that has converged.
    resting_period = 0

    def advance(self, iteration: int) -> Status | None:
        """Make this iteration, counted from 1. A status ends the run."""
        raise NotImplementedError

    def record(self) -> tuple[Any, ...]:
        """What a history keeps of the last iteration."""
        raise NotImplementedError

    def is_at(self, earlier: Vector) -> bool:
        return self.state == earlier

    def period(self, lap: int) -> int:
        """The period, now that the state is back after `lap` iterations, or 0 to wait and see."""
        return lap if lap == self.interval else 0

    def has_settled(self, iteration: int, earlier: Vector) -> bool:
        """Whether, at a checkpoint, only rounding has moved the state since the one before."""
        return False


class Ending(NamedTuple):
    status: Status
    iterations: int
    #: 0 unless the status is `CYCLE`.
    period: int
    #: For each recorded iteration from 1 on, its number and then its `record`.
    records: list[tuple[Any, ...]]


def drive(run: Iteration, budget: int, every: int) -> Ending:
    """Advance `run` until it ends or has used its budget, recording every so many iterations."""
    watch, records = CycleWatch(run), []
    iteration, status = 0, None
    while status is None and iteration < budget:
        iteration += 1
        status = run.advance(iteration)
        if status is None and not watch.period and run.interval and iteration % run.interval == 0:
            status = watch.look(iteration)
        if every and (iteration % every == 0 or iteration == budget or status is not None):
            records.append((iteration, *run.record()))
        if status is None and watch.period:
            # Whole laps change nothing, so skip those before the next iteration that matters.
            wanted = min(budget, iteration - iteration % every + every) if every else budget
            laps = max(0, wanted - 1 - iteration) // watch.lap
            iteration += laps * watch.lap
            run.totals = [t + laps * gain for t, gain in zip(run.totals, watch.gains, strict=True)]
    if status is not None:
        return Ending(status, iteration, 0, records)
    status = Status.CYCLE if watch.period else Status.EXHAUSTED
    return Ending(status, iteration, watch.period, records)


class Snapshot(NamedTuple):
    iteration: int
    state: Vector
    totals: Sequence[Any]


class CycleWatch:
    """Brent's method: compares the state with that at a checkpoint, whose distance doubles.

    It also compares it with that at the last look, which finds a short cycle sooner.
    """

    def __init__(self, run: Iteration) -> None:
        self.run = run
        self.previous, self.checkpoint = (
            Snapshot(0, run.state, run.totals),
            Snapshot(0, [math.nan], ()),
        )
        #: The state is back exactly after `lap` iterations, and but for rounding after `period`.
        self.lap = self.period = 0
        #: What a lap adds to the totals.
        self.gains: Sequence[Any] = ()

    def look(self, iteration: int) -> Status | None:
        """Look at the run after this iteration. A status ends it."""
        run, checkpoint = self.run, self.checkpoint
        now = Snapshot(iteration, run.state, run.totals)
        if self.lap:
            age = iteration - checkpoint.iteration
            if self.lap % age == 0 and is_back(now.state, checkpoint.state):
                self.period = age
        elif run.is_at(self.previous.state) or run.is_at(checkpoint.state):
            then = self.previous if run.is_at(self.previous.state) else checkpoint
            self.lap, self.checkpoint = iteration - then.iteration, now
            self.gains = [a - b for a, b in zip(now.totals, then.totals, strict=True)]
            self.period = run.period(self.lap)
        elif iteration == max(run.first_checkpoint, 2 * checkpoint.iteration):
            if run.has_settled(iteration, checkpoint.state):
                return Status.CONVERGED
            self.checkpoint = now
        self.previous = now
        return Status.CONVERGED if 0 < self.period == run.resting_period else None


def is_back(state: Vector, origin: Vector) -> bool:
    """Whether the two differ only by rounding."""
    slack = ROUNDING * max(map(abs, origin))
    return all(abs(a - b) <= slack for a, b in zip(state, origin, strict=True))
