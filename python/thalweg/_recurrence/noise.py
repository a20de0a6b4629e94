"""Random numbers as primitive operations, so that each lane makes its own.

The generator is Threefry-2x64 with 13 rounds, from Salmon, Moraes, Dror and Shaw, "Parallel random
numbers: as easy as 1, 2, 3" (2011). Its key is the seed and a hash of the stream's name, and its
counter the number of a pair of iterations and that of an entry. Each iteration gets one word.
"""

import hashlib
from collections.abc import Sequence

from thalweg._recurrence.scheme import Signal
from thalweg._tape.assembler import Assembler, Word, routine
from thalweg._tape.elementary.logarithm import log_of_normal
from thalweg._tape.elementary.trigonometric import sin_and_cos_of_turns
from thalweg._tape.runner import to_bits
from thalweg._tape.tape import Tape

_ROTATIONS = (16, 42, 12, 31, 16, 32, 24, 21)
_PARITY = 0x1BD11BDAA9FC1A22
_ROUNDS = 13


@routine
def threefry(first: Word, second: Word, key: Word, other_key: Word) -> list[Word]:
    """Two random words, from two words of counter and two of key."""
    keys = key, other_key, key ^ other_key ^ _PARITY
    a, b = first.int_add(key), second.int_add(other_key)
    for done in range(1, _ROUNDS + 1):
        bits = _ROTATIONS[(done - 1) % 8]
        a = a.int_add(b)
        b = (b << bits | b >> (64 - bits)) ^ a
        if done % 4 == 0:
            turn = done // 4
            a, b = a.int_add(keys[turn % 3]), b.int_add(keys[(turn + 1) % 3].int_add(turn))
    return [a, b]


def _integer(whole: Word) -> Word:
    """A whole float below 2^52 as an integer."""
    return (whole + 2.0**52).int_sub(to_bits(2.0**52))


def _fraction(bits: Word) -> Word:
    """The middle of one of 2^52 equal parts of the way from 0 to 1."""
    return (bits >> 12 | to_bits(1.0)) - (1.0 - 2.0**-53)


def _pair(
    signal: Signal, label: str, number: Word, seed: Sequence[Word]
) -> list[tuple[Word, Word]]:
    """Each entry at the iterations 2 `number` - 1 and 2 `number`."""
    word, values = number.tape.word, []
    key = _integer(seed[0]) << 32 | _integer(seed[1])
    name = word(int.from_bytes(hashlib.sha256(label.encode()).digest()[:8], "little"))
    for entry in range(signal.size):
        u, v = map(_fraction, threefry(_integer(number), word(entry), key, name))
        if signal.kind == "normal":  # Box and Muller's transform.
            radius = (log_of_normal(u)[0] * -2.0).sqrt()
            sine, cosine = sin_and_cos_of_turns(v - 0.5)
            u, v = radius * cosine, radius * sine
        values.append((u, v))
    return values


def _halved(count: Word) -> tuple[Word, Word]:
    """The whole pairs in a count, and whether it is odd."""
    half = count * 0.5
    return half.floor(), half.floor() < half


def last(signal: Signal, label: str, keys: Sequence[Word]) -> list[Word]:
    """A stream's entries in the last iteration. The keys are the count and the seed's halves."""
    pairs, odd = _halved(keys[0])
    return [odd.select(*pair) for pair in _pair(signal, label, keys[0] - pairs, keys[1:])]


def coming(streams: Sequence[tuple[Signal, str]]) -> Tape:
    """From the keys to all the entries of the next iteration, and then those of the one after."""
    tape = Assembler(3)
    count, *seed = tape.inputs
    (pairs, odd), first, second = _halved(count), [], []
    for stream in streams:
        both = (_pair(*stream, pairs + ahead, seed) for ahead in (1.0, 2.0))
        # Runs advance by whole blocks, so the count is odd only when looking beyond a run's end.
        for (u, v), (w, _) in zip(*both, strict=True):
            first.append(odd.rarely(v, u))
            second.append(odd.rarely(w, v))
    return tape.finish(first + second)
