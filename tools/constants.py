"""Derive the constants of the elementary functions with mpmath.

Run `python tools/constants.py > python/thalweg/_tape/constants.py`.
"""

from mpmath import mp, mpf


def fit(f, low, high, count, below=0, weight=lambda x: 1):
    """Coefficients, lowest first, of a near-minimax polynomial, or a ratio with `below` more.

    Least squares on Chebyshev nodes, reweighted by the error (Lawson's method). The denominator of
    a ratio starts with 1.
    """
    nodes = [low + (high - low) * (1 - mp.cospi(mpf(2 * i + 1) / 120)) / 2 for i in range(60)]
    values = [f(x) for x in nodes]
    rows = [
        [weight(x) * x**k for k in range(count)]
        + [-weight(x) * y * x ** (k + 1) for k in range(below)]
        for x, y in zip(nodes, values, strict=True)
    ]
    targets = [weight(x) * y for x, y in zip(nodes, values, strict=True)]
    shares = [mpf(1)] * len(nodes)
    for _ in range(8):
        weighted = mp.matrix([[s * a for a in row] for s, row in zip(shares, rows, strict=True)]).T
        solution = mp.lu_solve(weighted * mp.matrix(rows), weighted * mp.matrix(targets))
        errors = mp.matrix(rows) * solution - mp.matrix(targets)
        worst = mp.norm(errors, mp.inf)
        shares = [s * abs(e) / worst for s, e in zip(shares, errors, strict=True)]
    found = [float(c) for c in solution]
    return (tuple(found[:count]), (1.0, *found[count:])) if below else tuple(found)


def odd(f, high, count, below=0):
    """P for f(x) = x + x z P(z), with z = x^2 and |x| <= high."""
    return fit(
        lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, 0, high**2, count, below, lambda z: z
    )


def split(value, *places):
    """Floats that add up to `value`: one cut off after each binary place, then the rest."""
    parts = []
    for place in places:
        parts.append(float(mp.floor((value - mp.fsum(parts)) * 2**place) / 2**place))
    return (*parts, float(value - mp.fsum(parts)))


def pair(value):
    return float(value), float(value - float(value))


def digits(value, bits, count):
    """Signed whole numbers of `bits` bits: the nearest to `value`, and then its fraction's."""
    found = []
    for _ in range(count):
        found.append(float(mp.nint(value)))
        value = (value - found[-1]) * 2**bits
    return tuple(found)


def exp_ratio(high):
    """P and Q for r coth(r/2) = Q(z) / P(z), which is 2 at zero. P's last coefficient is 1."""

    def bend(z):
        return (mp.sqrt(z) * mp.coth(mp.sqrt(z) / 2) - 2) / z

    above, below = fit(bend, 0, high**2, 2, 2, lambda z: z**1.5)
    even = [2 * mpf(b) + a for a, b in zip((0, *above), below, strict=True)]
    return tuple(tuple(float(c / below[-1]) for c in part) for part in (below, even))


def constants():
    r, s, quarter = mp.ln2 / 2 * 1.001, 3 - mp.sqrt(8), mp.pi / 4 * 1.001
    yield "ln 2, with a head that any exponent multiplies exactly", "LN2", split(mp.ln2, 40)
    yield "1 / ln 2, with a short head", "LOG2_E", split(1 / mp.ln2, 25)
    yield "1 / ln 10, with a short head", "LOG10_E", split(1 / mp.ln10, 27)
    yield "log10(2), split as LN2 is", "LOG10_2", split(mp.log10(2), 40)
    yield "pi/2, in parts that 20 bits multiply exactly", "PI_PARTS", split(mp.pi / 2, 32, 53, 86)
    yield "pi/2, with a short head", "HALF_PI", split(mp.pi / 2, 25)
    with mp.workprec(1300):
        places = digits(2**19 / mp.pi, 52, 24)
    yield "2/pi in signed parts of 52 bits, of which the first counts 2^-18", "TWO_OVER_PI", places
    yield "2/3 as head and tail", "TWO_THIRDS", pair(mpf(2) / 3)
    angles = tuple(pair(mp.atan(x)) for x in (0.5, 1, 2, mp.inf))
    yield "atan of 1/2, 1, 2 and infinity, as head and tail", "ANGLES", angles
    exp = fit(lambda x: (mp.expm1(x) - x) / x**2, -r, r, 10, weight=abs)
    yield "exp(r) = 1 + r + r^2 P(r)", "EXP", exp
    yield "exp(r) = (Q(z) + r P(z)) / (Q(z) - r P(z)), with z = r^2", "EXP_RATIO", exp_ratio(r)
    yield "sinh(x) = x + x z P(z), with z = x^2", "SINH", odd(mp.sinh, mpf(1), 7)
    above, below = odd(mp.tanh, mpf(0.75), 3, 3)
    unit = 4096 * above[-1]
    tanh = tuple(c / unit for c in above), tuple(-c / unit for c in below)
    yield "tanh(x) = x - x z P(z) / Q(z). Q is near 1, so 2^k Q is slow to overflow", "TANH", tanh
    yield "2 atanh(s) = 2s + s z P(z)", "LOG", tuple(2 * c for c in odd(mp.atanh, s, 7))
    fine = fit(lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2 - 2 * z / 3) / z**2, 0, s**2, 8)
    yield "2 atanh(s) = 2s + 2/3 s z + s z^2 P(z)", "LOG_FINE", fine
    yield "sin(x) = x + x z P(z)", "SIN", odd(mp.sin, quarter, 6)
    cos = fit(lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, 0, quarter**2, 7, weight=lambda z: z)
    yield "cos(x) = 1 + z P(z)", "COS", cos
    yield "tan(x) = x + x z P(z) / Q(z)", "TAN", odd(mp.tan, quarter, 4, 3)
    yield "asin(x) = x + x z P(z)", "ASIN", odd(mp.asin, mpf(0.5), 12)
    yield "atan(x) = x + x z P(z)", "ATAN", odd(mp.atan, mpf(7) / 16, 11)
    yield "sinc(x) = 1 + z P(z)", "SINC", odd(lambda x: mp.sinpi(x) / mp.pi, mpf(0.5), 8)
    erf = fit(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, 0, mpf(1), 13)
    yield "erf(x) = x + x P(z)", "ERF", erf
    erfc = fit(lambda x: mp.erfc(x) * mp.exp(x * x), 1, mpf(6), 6, 6, lambda x: mp.exp(-x * x))
    yield "1 - erf(x) = exp(-z) P(x) / Q(x), from 1 to 6", "ERFC", erfc


def show(value, indent=""):
    if not isinstance(value, tuple):
        return repr(value)
    inner = indent + "    "
    return "(\n" + "".join(f"{inner}{show(item, inner)},\n" for item in value) + indent + ")"


def main():
    print('"""Constants of the elementary functions. Written by tools/constants.py."""\n')
    mp.prec = 300
    for comment, name, value in constants():
        print(f"# {comment}\n{name} = {show(value)}")


if __name__ == "__main__":
    main()
