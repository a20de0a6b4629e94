"""The algorithms as plain Python loops, on Python floats.

They take the same arguments as their namesakes in `thalweg` and give the same bits; least squares
is exact, in fractions. Read them to learn what the fast versions do, and time them to see what
those save. `descent_rule`, `perceptron_rule` and `delta_rule` are the steps that they repeat.
A function is read and differentiated once for both, but none of their arithmetic is done in Rust.

Examples
--------
>>> import thalweg as tw
>>> tw.reference.descend("x^2", 1, 0.1).x == tw.descend("x^2", 1, 0.1).x
True
"""

from thalweg import _core
from thalweg._base.float_mode import standard_floats

with _core.StandardFloats():  # As in the package above, which does not import this one.
    from thalweg.reference import _descent, _neuron, _perceptron
    from thalweg.reference._descent import descend
    from thalweg.reference._iteration import iterate
    from thalweg.reference._least_squares import least_squares
    from thalweg.reference._neuron import neuron
    from thalweg.reference._perceptron import perceptron

# A run sets the floating-point mode once, and then repeats the bare rule.
descent_rule = standard_floats(_descent.descent_rule)
perceptron_rule = standard_floats(_perceptron.perceptron_rule)
delta_rule = standard_floats(_neuron.delta_rule)
descent_rule.__module__ = perceptron_rule.__module__ = delta_rule.__module__ = __name__

__all__ = [
    "delta_rule",
    "descend",
    "descent_rule",
    "iterate",
    "least_squares",
    "neuron",
    "perceptron",
    "perceptron_rule",
]
