"""Tells whether two installations give a plan the same bits, so that theirs are never mixed."""

import hashlib
from typing import Any

from thalweg._algorithms.iterative import Iterative
from thalweg._function import Objective
from thalweg._sweep.plan import Plan

#: Raise this with any change that can alter a bit of any field of any run: the update, the order
#: of a sum, the shuffle, a verdict, when cycles are looked for, how kinds are told. Stores made
#: before then still open, but are not resumed, and older workers are refused.
ARITHMETIC = 2


def arithmetic_of(plan: Plan) -> dict[str, Any]:
    """The version, and a hash of the tapes, which notices a changed elementary function unaided."""
    digest = hashlib.sha256()
    tapes = [value.tape for value in plan.values() if isinstance(value, Objective)]
    if isinstance(plan.problem, Iterative) and plan.problem.scheme:
        recurrence = plan.problem.recurrence()
        tapes += filter(None, (recurrence.tape, recurrence.noise))
    tapes += [loop.body for whole in tapes for loop in whole.loops]
    for tape in tapes:
        digest.update(tape.constants + tape.code + repr(tape.outputs).encode())
    return {"version": ARITHMETIC, "tapes": digest.hexdigest()}
