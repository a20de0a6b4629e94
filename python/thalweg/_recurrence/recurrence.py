"""An iteration as data: one tape, and a role for each of its inputs.

The inputs are the state, then the fixed inputs, then a row of each table, then the noise. The state
is the position, then the memory, which with the position decides the future, and then what merely
watches: the count, the stop and the measures' accumulators.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from thalweg import _core
from thalweg._base.cached import cached_property
from thalweg._tape.runner import Runner, compile_tape
from thalweg._tape.tape import Tape, compile_program, ensure_room_for

#: What the stop slot holds from the iteration that ends a run, besides NaN for divergence.
SMALL_STEP, UNTIL = 1.0, 2.0


class Roles(NamedTuple):
    """What the inputs are for. Numbers are places among them."""

    variables: int
    memory: int
    #: Whether a step within `tol` ends a run. If not, only the `stop` slot does.
    step_test: bool
    #: It also watches each variable that could be finite again after it was not.
    stop: int | None
    #: The iterations after which all tables are back at one place.
    turn: int
    #: Whether a state that comes back proves a cycle.
    repeats: bool
    #: Whether the objective's slopes are a gradient, and whether they depend on the tables.
    conservative: bool
    tabulated: bool
    tol: int
    start: int
    #: For each variable, what turns its slope into a move.
    steps: list[int]
    #: The slots that grow alike in each lap of a cycle, and the counts at which they start to.
    accumulators: list[int]
    burn_ins: list[int]
    measures: list[str]
    #: For each table: its width, the slot with the row last read, and the input with its data set.
    tables: list[list[int]]
    #: If there is noise, the slot with the count, and the two halves of the seed.
    keys: list[int]


class Outputs(NamedTuple):
    """The values of the tape that each program gives."""

    #: The next state. Its tables' rows are those after the last read.
    update: tuple[int, ...]
    #: The value and a slope for each variable. For a map: the size of x, and x less its image.
    objective: tuple[int, ...]
    #: The first state, where that is not simply the inputs.
    begin: tuple[int, ...]
    #: Each measure, and then a reading of each accumulator.
    measures: tuple[int, ...]
    #: The noise of the last iteration, which the objective works out again from the count.
    drawn: tuple[int, ...]


@dataclass
class Recurrence:
    tape: Tape
    outputs: Outputs
    roles: Roles
    #: Where the state and the fixed inputs come from: a constant, or the name of some numbers.
    sources: list[float | tuple[str, slice]]
    #: From the count and the seed, the noise of the next iteration, and of the one after it.
    noise: Tape | None

    @cached_property
    def core(self) -> Any:
        ensure_room_for(self.tape)
        if self.noise:
            ensure_room_for(self.noise)
        noise = self.noise and self.noise[:4]
        return _core.Recurrence(*self.tape[:3], self.outputs, self.tape.loops, self.roles, noise)

    @cached_property
    def objective_program(self) -> Any:
        return compile_program(self.tape._replace(outputs=self.outputs.objective))

    @cached_property
    def python_noise(self) -> Runner:
        """The next iteration's noise, as a plain function of floats."""
        assert self.noise
        outputs = self.noise.outputs
        return compile_tape(self.noise._replace(outputs=outputs[: len(outputs) // 2]))

    @cached_property
    def _runners(self) -> dict[tuple[int, ...], Runner]:
        return {}

    def python(self, outputs: tuple[int, ...]) -> Runner:
        """Some of the `outputs` as a plain function of floats."""
        if outputs not in self._runners:
            self._runners[outputs] = compile_tape(self.tape._replace(outputs=outputs))
        return self._runners[outputs]
