"""The algorithms as plain Python loops, on Python floats, with no call into Rust.

They take the same arguments as their namesakes in `thalweg` and give the same bits; least squares
is exact, in fractions. Read them to learn what the fast versions do, and time them to see what
those save.

Examples
--------
>>> import thalweg as tw
>>> tw.reference.descend("x^2", 1, 0.1).x == tw.descend("x^2", 1, 0.1).x
True
"""

from thalweg.reference._descent import descend
from thalweg.reference._least_squares import least_squares
from thalweg.reference._neuron import neuron
from thalweg.reference._perceptron import perceptron

__all__ = ["descend", "least_squares", "neuron", "perceptron"]
