"""A recurrence's tape as Python functions of the state, with one run's numbers filled in."""

from collections.abc import Sequence

import numpy as np

from thalweg._algorithms.iterative import Iterative
from thalweg._recurrence.recurrence import Roles
from thalweg.reference._arrival import Point
from thalweg.reference._losses import lost_slopes


class Machine:
    #: The roles in a state that is only a position.
    PLAIN = Roles(0, 0, True, None, 1, True, True, False, 0, 0, [], [], [], [], [], [])

    def __init__(self, problem: Iterative) -> None:
        self.recurrence = recurrence = problem.recurrence()
        self.roles, self.outputs = roles, outputs = recurrence.roles, recurrence.outputs
        inputs, slots = np.hstack(problem.inputs(recurrence)).tolist(), len(outputs.update)
        self.first: Point = inputs[:slots]
        self.fixed, self.tables = inputs[slots:], [stack[0] for stack in problem.stacks()]
        self.tol: float = inputs[roles.tol]
        self.start: Point = inputs[roles.start :][: roles.variables]
        self.steps: Point = [inputs[at] for at in roles.steps]
        self.burn_ins = [int(inputs[at]) for at in roles.burn_ins]
        self._update = recurrence.python(outputs.update)

    def _inputs(self, state: Point, ahead: int) -> Point:
        """The tables' rows are those that come so far `ahead` of the last read."""
        inputs: Point = state + self.fixed
        for table, (_, place, _) in zip(self.tables, self.roles.tables, strict=True):
            inputs += table[(int(state[place]) + ahead) % len(table)].tolist()
        if self.roles.keys:
            inputs += self.recurrence.python_noise(*(inputs[key] for key in self.roles.keys))
        return inputs

    def begin(self) -> Point:
        state = [value + 0.0 for value in self.first]  # -0.0 becomes 0.0
        if not self.roles.memory or not self.outputs.begin:
            return state
        return list(self.recurrence.python(self.outputs.begin)(*self._inputs(state, 0)))

    def update(self, state: Point) -> Point:
        return list(self._update(*self._inputs(state, 1)))

    def objective(self, state: Point, ahead: int = 0) -> Sequence[float]:
        """The value, and then the slopes."""
        return self.recurrence.python(self.outputs.objective)(*self._inputs(state, ahead))

    def lost(self, state: Point, ahead: int) -> list[bool]:
        tape = self.recurrence.tape._replace(outputs=self.outputs.objective)
        return lost_slopes(tape, self._inputs(state, ahead))

    def measures(self, state: Point) -> Sequence[float]:
        """The measures, and then a reading of each accumulator."""
        return self.recurrence.python(self.outputs.measures)(*self._inputs(state, 0))
