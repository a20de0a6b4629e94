"""Write a tape with ordinary operators.

A `Word` stands for one value of the tape. A `routine` is assembled once into a tape of its own,
and a call to it only reserves rows; `Assembler.finish` then copies all the calls in with a few
array operations, so the cost in Python does not grow with the length of the routine.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from thalweg._base.cached import cached_property
from thalweg._base.errors import MAX_PRIMITIVES
from thalweg._tape.runner import (
    ONES,
    SIGN,
    VALUE_OPERANDS,
    Runner,
    compile_tape,
    from_bits,
    to_bits,
)
from thalweg._tape.tape import Loop, Op, Tape

#: For each operation, which columns of its row hold the numbers of values.
_IS_VALUE = np.array([[1 <= column <= count for column in range(4)] for count in VALUE_OPERANDS])
_WORD, _pack_row = struct.Struct("<Q"), struct.Struct("<4i").pack
# Comparisons are not folded, because a constant is no mask.
_FOLDED = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.SQRT, Op.FLOOR, Op.AND, Op.XOR})


def _method(op: Op, *, swap: bool = False) -> Callable[[Word, Operand], Word]:
    def method(self: Word, other: Operand) -> Word:
        tape = self.tape
        word = other if type(other) is Word else tape.word(other)
        a, b = (word, self) if swap else (self, word)
        if a.number < 0 and b.number < 0:
            return tape.emit(op, a, b)
        return Word(tape, tape.place(op, a.number, b.number))

    return method


class Word:
    """A value of a tape. Beside it, a Python float is a float and an `int` is a bit pattern."""

    __slots__ = ("bits", "number", "tape")

    def __init__(self, tape: Assembler, number: int, bits: int | None = None) -> None:
        self.tape = tape
        #: Inputs and rows count up from 0, and constants down from -1, until the tape is finished.
        self.number = number
        #: The word itself, for a constant.
        self.bits = bits

    __add__, __radd__ = _method(Op.ADD), _method(Op.ADD, swap=True)
    __sub__, __rsub__ = _method(Op.SUB), _method(Op.SUB, swap=True)
    __mul__, __rmul__ = _method(Op.MUL), _method(Op.MUL, swap=True)
    __truediv__, __rtruediv__ = _method(Op.DIV), _method(Op.DIV, swap=True)
    __lt__, __gt__ = _method(Op.LT), _method(Op.LT, swap=True)
    __le__, __ge__ = _method(Op.LE), _method(Op.LE, swap=True)
    equals, differs = _method(Op.EQ), _method(Op.NE)
    __and__, __or__, __xor__ = _method(Op.AND), _method(Op.OR), _method(Op.XOR)
    int_add, int_sub = _method(Op.INT_ADD), _method(Op.INT_SUB)
    # Both keep a NaN in `self`.
    at_most, at_least = _method(Op.MIN, swap=True), _method(Op.MAX, swap=True)

    def __neg__(self) -> Word:
        return self ^ SIGN

    def __abs__(self) -> Word:
        return self & (ONES ^ SIGN)

    def __lshift__(self, count: int) -> Word:
        return Word(self.tape, self.tape.place(Op.SHL, self.number, count))

    def __rshift__(self, count: int) -> Word:
        return Word(self.tape, self.tape.place(Op.SHR, self.number, count))

    def sqrt(self) -> Word:
        return self.tape.emit(Op.SQRT, self)

    def floor(self) -> Word:
        return self.tape.emit(Op.FLOOR, self)

    def select(self, yes: Operand, no: Operand) -> Word:
        return self.tape.emit(Op.SELECT, self, yes, no)

    def rarely(self, yes: Operand, no: Operand) -> Word:
        """As `select`, but what only `yes` needs is skipped while no lane has the mask set."""
        return self.tape.emit(Op.RARE, self, yes, no)

    def signed_as(self, other: Word) -> Word:
        """`self`, negated where the sign bit of `other` is set."""
        return self ^ (other & SIGN)

    @property
    def value(self) -> float | None:
        return None if self.bits is None else from_bits(self.bits)


Operand = Word | float


class Assembler:
    """A tape that grows. Equal calls are stored once, and so are equal rows that are `place`d."""

    def __init__(self, inputs: int) -> None:
        self._inputs = self._size = inputs
        self._constants: dict[int, Word] = {}
        #: The same, by the complements of their numbers.
        self._in_order: list[Word] = []
        #: The rows that no call brings in, and the numbers of those that may come again.
        self._code: list[bytes] = []
        self._rows: dict[tuple[int, ...], int] = {}
        #: For each routine, the number of the first row of each call, by its arguments.
        self._calls: dict[routine, dict[tuple[int, ...], int]] = {}
        self._loops: list[Loop] = []

    @property
    def inputs(self) -> list[Word]:
        return [Word(self, number) for number in range(self._inputs)]

    def word(self, operand: Operand) -> Word:
        if isinstance(operand, Word):
            return operand
        bits = operand & ONES if isinstance(operand, int) else to_bits(operand)
        if bits not in self._constants:
            self._constants[bits] = Word(self, ~len(self._constants), bits)
            self._in_order.append(self._constants[bits])
        return self._constants[bits]

    def numbered(self, number: int) -> Word:
        return self._in_order[~number] if number < 0 else Word(self, number)

    def place(self, *row: int) -> int:
        """The number of a row: an operation, and its operands."""
        if (number := self._rows.get(row)) is None:
            number = self._rows[row] = self.append(*row)
        return number

    def append(self, op: int, a: int, b: int = 0, c: int = 0) -> int:
        """As `place`, with no search for an equal row: a graph has none twice."""
        self._code.append(_pack_row(op, a, b, c))
        self._size = (number := self._size) + 1
        return number

    def emit(self, op: Op, *operands: Operand) -> Word:
        numbers = [x.number if type(x) is Word else self.word(x).number for x in operands]
        if max(numbers) < 0 and op in _FOLDED:
            return self.word(_primitive(op)(*[self.word(x).value for x in operands])[0])
        return Word(self, self.place(op, *numbers))

    def call(self, callee: routine, args: Sequence[Word]) -> list[Word]:
        numbers = tuple([arg.number for arg in args])
        if max(numbers) < 0:
            return [self.word(value) for value in callee.python(*[arg.value for arg in args])]
        tape = callee.tape
        first = self._calls.setdefault(callee, {}).setdefault(numbers, self._size)
        if first == self._size:
            self._size += len(tape.code) // 16
        offset = first - tape.inputs - len(tape.constants) // 8
        return [Word(self, offset + output) for output in tape.outputs]

    def loop(self, loop: Loop, operands: Sequence[int]) -> list[int]:
        """The numbers of the loop's sums, given those of its operands."""
        packed, pack, total = self.word(0.0).number, Op.PACK.value, Op.TOTAL.value
        for operand in operands:
            packed = self.append(pack, packed, operand)
        sums = self.append(Op.LOOP, packed, len(self._loops))
        self._loops.append(loop)
        return [self.append(total, sums, at) for at in range(len(loop.body.outputs))]

    def finish(self, outputs: Sequence[Word]) -> Tape:
        return self.tape_to([output.number for output in outputs])

    def tape_to(self, outputs: Sequence[int]) -> Tape:
        """The finished tape, whose outputs have these numbers."""
        inputs, size = self._inputs, self._size
        if size > MAX_PRIMITIVES:
            raise ValueError(
                f"the function expands to {size:,} primitive operations;"
                f" the limit is {MAX_PRIMITIVES:,}"
            )
        owned = {
            callee: [self.word(bits).number for (bits,) in _WORD.iter_unpack(callee.tape.constants)]
            for callee in self._calls
        }
        count = len(self._constants)
        # The constants go between the inputs and the rows. Their own numbers count from the end.
        final = np.arange(size + count, dtype="<i4")
        final[inputs:] += count
        final[size:] = np.arange(inputs, inputs + count)[::-1]

        code, is_own = np.empty((size - inputs, 4), "<i4"), np.ones(size - inputs, bool)
        for callee, calls in self._calls.items():
            rows = np.frombuffer(callee.tape.code, "<i4").reshape(-1, 4)
            places = np.add.outer(list(calls.values()), np.arange(len(rows)))
            # One line for each call: the numbers here of the routine's own values.
            numbers = final[np.hstack([[[*args, *owned[callee]] for args in calls], places])]
            code[places - inputs], is_own[places - inputs] = _renumbered(rows, numbers), False
        rows = np.frombuffer(b"".join(self._code), "<i4").reshape(-1, 4)
        code[is_own] = _renumbered(rows, final)
        return Tape(
            inputs,
            struct.pack(f"<{count}Q", *self._constants),
            code.tobytes(),
            tuple(final.take(outputs).tolist()),
            tuple(self._loops),
        )


def _renumbered(rows: NDArray[np.int32], numbers: NDArray[np.int32]) -> NDArray[np.int32]:
    """The `rows` with their values looked up along the last axis of `numbers`."""
    is_value = _IS_VALUE.take(rows[:, 0], 0)
    return np.where(is_value, numbers.take(rows * is_value, -1), rows)


class routine:
    """Decorate a function from words to a tuple of words, to assemble it only once."""

    def __init__(self, body: Callable[..., Sequence[Word]], inputs: int = 0) -> None:
        self._body = body
        self._inputs = inputs or body.__code__.co_argcount

    def __call__(self, *args: Word) -> list[Word]:
        return args[0].tape.call(self, args)

    @cached_property
    def tape(self) -> Tape:
        assembler = Assembler(self._inputs)
        return assembler.finish(self._body(*assembler.inputs))

    @cached_property
    def python(self) -> Runner:
        return compile_tape(self.tape)


@cache
def _primitive(op: Op) -> Runner:
    assembler = Assembler(VALUE_OPERANDS[op])
    return compile_tape(assembler.finish([assembler.emit(op, *assembler.inputs)]))
