"""The exponential and its kin. Each writes x as k ln 2 + r, with |r| at most ln(2)/2."""

import math

from thalweg._tape.assembler import Word, routine
from thalweg._tape.constants import ERF, ERFC, EXP, EXP_RATIO, LN2, SINH, TANH
from thalweg._tape.elementary.toolkit import ROUNDER, elementary, polynomial
from thalweg._tape.runner import SIGN

_BIAS = 1023


def _reduce(x: Word, bias: int) -> tuple[Word, Word, Word]:
    """A word with k + `bias` in its low bits, and r as an exact head less a small excess."""
    biased = x * (1 / math.log(2)) + (ROUNDER + bias)
    k = biased - (ROUNDER + bias)
    return biased, x - k * LN2[0], k * LN2[1]


def _curve(r: Word) -> Word:
    """exp(r) - 1 - r."""
    return r * r * polynomial(r, EXP)


def _scale(y: Word, biased: Word) -> Word:
    """y 2^k, from k with twice the bias. Two factors reach both overflow and the subnormals."""
    half = biased >> 1
    return y * (half << 52) * (biased.int_sub(half) << 52)


def exp_of_sum(x: Word, tail: Word | None = None) -> Word:
    """exp(x + tail), finer than `exp`, for functions that add errors of their own."""
    biased, r, excess = _reduce(x.at_most(710.0).at_least(-746.0), 2 * _BIAS)
    r = r - (excess if tail is None else excess - tail)
    return _scale(1.0 + (r + _curve(r)), biased)


@elementary("y")
def exp(x: Word) -> Word:
    # A ratio takes half the operations of a polynomial, and the divider is otherwise idle.
    biased, r, excess = _reduce(x.at_most(710.0).at_least(-746.0), 2 * _BIAS + 1)
    r = r - excess
    odd, even = r * polynomial(r * r, EXP_RATIO[0]), polynomial(r * r, EXP_RATIO[1])
    return _scale(0.5 + odd / (even - odd), biased)


@elementary("exp(a)")
def expm1(x: Word) -> Word:
    # Half of the result is computed, since 2^k itself may overflow.
    biased, r, excess = _reduce(x.at_most(710.0).at_least(-40.0), _BIAS - 1)
    scale = biased << 52
    half = ((scale - 0.5) + scale * r) + scale * (_curve(r - excess) - excess)
    return (abs(x) < 2.0**-60).select(x, half + half)


@routine
def _sigmoid_and_slope(x: Word) -> tuple[Word, Word]:
    # With e = exp(-|x|) and the result n / (1 + e) as n - n e / (1 + e), nothing overflows, and
    # the division rounds only a correction.
    biased, r, excess = _reduce((x | SIGN).at_least(-746.0), _BIAS + 64)
    r = r - excess
    e = (1.0 + (r + _curve(r))) * (biased << 52) * 2.0**-64
    numerator = (x < 0.0).select(e, 1.0)
    correction = numerator * e / (1.0 + e)
    y = numerator - correction
    return y, y * (x < 0.0).select(1.0 - y, correction)


@elementary("sigmoid_slope(a)", staged=True)
def sigmoid(x: Word) -> Word:
    return _sigmoid_and_slope(x)[0]


@elementary("-y*tanh(a/2)", staged=True)
def sigmoid_slope(x: Word) -> Word:
    """y (1 - y) for y = sigmoid(x), with its digits kept where y rounds to 1."""
    return _sigmoid_and_slope(x)[1]


def _hyperbolic(size: Word, sign: float) -> Word:
    """(exp(size) + sign exp(-size)) / 2."""
    biased, r, excess = _reduce(size.at_most(711.0), 2 * _BIAS - 1)
    r = r - excess
    rise = r + _curve(r)
    capped = biased.at_most(ROUNDER + 2 * _BIAS + 40)
    ratio = biased.tape.word(_BIAS + 2 * (2 * _BIAS - 1)).int_sub(capped << 1) << 52  # 2^(-2k)
    fall = ratio / (1.0 + rise)
    return _scale(1.0 + (rise + fall if sign > 0 else rise - fall), biased)


@elementary("cosh(a)")
def sinh(x: Word) -> Word:
    z = x * x
    return (z < 1.0).select(x + x * z * polynomial(z, SINH), _hyperbolic(abs(x), -1).signed_as(x))


@elementary("sinh(a)")
def cosh(x: Word) -> Word:
    return _hyperbolic(abs(x), 1)


@routine
def _tanh_and_slope(x: Word) -> tuple[Word, Word]:
    # One ratio gives t = tanh(r) = r - c/q. Near zero, r is |x| and that is the result. Further
    # out, r = |x| - k ln(2)/2 and the result is 1 - 2 (1 - t) / (2^k (1 + t) + (1 - t)).
    # Either way there is one division, and it rounds only a correction.
    size = abs(x).at_most(354.9)  # Here 2^k is infinite, and the correction is 0.
    far = size > 0.75
    biased = size * (2 / math.log(2)) + (ROUNDER + _BIAS)
    r = size - ((biased - (ROUNDER + _BIAS)) * (math.log(2) / 2) & far)
    z = r * r
    c, q = r * z * polynomial(z, TANH[0]), polynomial(z, TANH[1])
    t = r * q - c
    less = q - t
    correction = far.select(less + less, c) / far.select((biased << 52) * (q + t) + less, q)
    start = far.select(1.0, size)
    y = start - correction
    return y.signed_as(x), ((1.0 - start) + correction) * (1.0 + y)


@elementary("tanh_slope(a)", staged=True)
def tanh(x: Word) -> Word:
    return _tanh_and_slope(x)[0]


@elementary("-2*y*tanh(a)", staged=True)
def tanh_slope(x: Word) -> Word:
    """1 - y^2 for y = tanh(x), with its digits kept where y rounds to 1."""
    return _tanh_and_slope(x)[1]


@elementary(f"{2 / math.sqrt(math.pi)}*exp(-a^2)")
def erf(x: Word) -> Word:
    size = abs(x).at_most(6.0)
    z = size * size
    far = 1.0 - exp_of_sum(-z) * (polynomial(size, ERFC[0]) / polynomial(size, ERFC[1]))
    return (size < 1.0).select(size + size * polynomial(z, ERF), far).signed_as(x)
