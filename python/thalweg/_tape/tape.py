"""The flat list of primitive operations that the reference and the Rust core both run.

Every value is one 64-bit word, read as a float, an integer or a mask as the operation needs.
Values are numbered: the inputs first, then the constants, then one for each row of code.
"""

from enum import IntEnum
from typing import Any, NamedTuple

from thalweg import _core
from thalweg._base.memory import ensure_room
from thalweg._tape.data import Data


class Op(IntEnum):
    """A primitive operation on the values `a`, `b` and `c`. `src/program/tape.rs` mirrors it."""

    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    MIN = 4  # a if a < b else b
    MAX = 5  # a if a > b else b
    LT = 6  # comparisons give a mask: all ones or all zeros
    LE = 7
    EQ = 8
    NE = 9
    AND = 10
    OR = 11
    XOR = 12
    INT_ADD = 13  # wraps
    INT_SUB = 14
    SQRT = 15
    FLOOR = 16
    SHL = 17  # `b` is the bit count itself, 0 to 63
    SHR = 18  # shifts zeros in
    SELECT = 19  # b where the mask a is set, else c
    RARE = 20  # a SELECT whose mask is seldom set: what only `b` needs is skipped until it is
    PACK = 21  # the list a, with b at its end; a constant is the empty list
    LOOP = 22  # the sums of the loop whose number is `b` itself, with the list a as its operands
    TOTAL = 23  # of the sums a, the one whose number is `b` itself


class Loop(NamedTuple):
    """The sums, over some rows, of the outputs of a tape that has no loops."""

    #: Its inputs are the columns of each table in turn, and then the loop's operands.
    body: "Tape"
    rows: int
    tables: tuple[Data, ...]

    @property
    def arrays(self) -> list[Any]:
        return [table.array for table in self.tables]


class Tape(NamedTuple):
    """A program without branches, from `inputs` floats to `len(outputs)` floats."""

    inputs: int
    #: Little-endian 64-bit words.
    constants: bytes
    #: Rows of four little-endian 32-bit integers (op, a, b, c). Unused operands are 0.
    code: bytes
    #: The numbers of the values returned.
    outputs: tuple[int, ...]
    loops: tuple[Loop, ...] = ()


def compile_program(tape: Tape) -> Any:
    """The tape as a program of the core."""
    ensure_room_for(tape)
    return _core.Program(*tape)


def ensure_room_for(tape: Tape) -> None:
    """The core cannot recover from running out of memory, so it must not begin without enough."""
    own, looped = len(tape.code) // 16, sum(len(loop.body.code) for loop in tape.loops) // 16
    ensure_room(
        _core.Program.footprint(tape.inputs + len(tape.constants) // 8 + own, looped),
        f"compiling {own + looped:,} primitive operations",
        "use a smaller function",
    )
