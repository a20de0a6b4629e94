"""Builds each measure: its accumulators, what an iteration adds, and how it is read."""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from thalweg._graph.chain_rule import ChainRule, Term
from thalweg._graph.graph import CONDITIONS, operands
from thalweg._graph.ties import slanted
from thalweg._recurrence.draft import Draft
from thalweg._tape.assembler import Word
from thalweg._tape.runner import to_bits

_EXPONENT = 0x7FF << 52


class Span(NamedTuple):
    """Which iterations a measure takes in."""

    #: Whether the one being made counts, unless all do, and how many have counted so far.
    counts: int | None
    length: int


class Built(NamedTuple):
    field: int
    #: For each slot that grows alike in each lap, its reading.
    readings: dict[int, int]


def _keep(draft: Draft, slot: int, span: Span, new: int) -> None:
    draft.next[slot] = new if span.counts is None else draft.where(span.counts, new, slot)


def gather(draft: Draft, kind: str, quantity: int, span: Span) -> Built:
    """The sum, mean, minimum or maximum of a quantity."""
    if kind in ("min", "max"):
        slot = draft.input(draft.watchers, math.inf if kind == "min" else -math.inf)
        _keep(draft, slot, span, draft.apply(kind, slot, quantity))
        return Built(draft.where(span.length, slot, math.nan), {})
    slot = draft.input(draft.watchers, 0.0)
    _keep(draft, slot, span, draft.apply("add", slot, quantity))
    return Built(slot if kind == "sum" else draft.apply("div", slot, span.length), {slot: slot})


def lyapunov(draft: Draft, state: list[int], span: Span) -> Built:
    """Carries a tangent along the `state`. Powers of two keep it in range, and are added up."""
    apply, first = draft.apply, list(slanted(len(state)).values())
    tangent = [draft.input(draft.watchers, part) for part in first]
    scale, exponent = draft.supply(2, lambda word: _rescaling(word, tangent))
    pushed = _push_forward(draft, dict(zip(state, tangent, strict=True)), state)
    pushed = [apply("mul", part, scale) for part in pushed]

    doublings = draft.input(draft.watchers, 0.0)
    _keep(draft, doublings, span, apply("add", doublings, exponent))
    base = draft.squares([draft.const(part) for part in first])
    if span.counts is not None:
        # A tangent that a flat spot wipes out during the burn-in must not stay so.
        nudges = [draft.where(span.counts, 0.0, part * 2.0**-60) for part in first]
        pushed = [apply("add", part, nudge) for part, nudge in zip(pushed, nudges, strict=True)]
        base = draft.input(draft.watchers, draft.values[base])
        draft.next[base] = draft.where(span.counts, base, draft.squares(pushed))
    draft.next |= zip(tangent, pushed, strict=True)

    stretch = apply("log2", apply("div", draft.squares(tangent), base))
    reading = apply("add", doublings, apply("mul", draft.const(0.5), stretch))
    total = apply("mul", reading, draft.const(math.log(2)))
    return Built(
        draft.where(span.length, apply("div", total, span.length), math.nan), {doublings: reading}
    )


def _rescaling(word: Callable[[int], Word], tangent: list[int]) -> list[Word]:
    """The power of two that brings the largest entry between 1 and 2, and minus its exponent."""
    power = reduce(Word.at_least, [word(part) & _EXPONENT for part in tangent])
    scale = power.tape.word(2046 << 52).int_sub(power)
    return [scale, (power >> 52 | to_bits(2.0**52)) - (2.0**52 + 1023)]


def _push_forward(draft: Draft, tangents: dict[int, int], state: list[int]) -> list[int]:
    """The derivative of each slot's next value along the `tangents`, by forward mode."""
    chain = ChainRule(draft, edges=False)
    needed, stack = set(), [draft.next[slot] for slot in state]
    while stack:
        if (position := stack.pop()) not in needed:
            needed.add(position)
            stack += (
                () if draft.nodes[position][0] in CONDITIONS else operands(draft.nodes[position])
            )
    rates = {slot: Term(1.0, tangent) for slot, tangent in tangents.items()}
    for position in sorted(needed):
        moves = {operand for operand in operands(draft.nodes[position]) if operand in rates}
        parts = [
            chain.scaled(
                chain.times(slope, chain.guarded(Term(1.0, rate.node, rate.guard))), rate.factor
            )
            for operand, slope in (chain.pull_back(position, Term(), moves) if moves else ())
            if (rate := rates.get(operand))
        ]
        if parts and (total := chain.total(parts)).factor:
            rates[position] = total
    return [chain.guarded(rates.get(draft.next[slot], Term(0.0))) for slot in state]
