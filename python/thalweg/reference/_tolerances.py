"""What counts as rounding, and as near."""

#: Two states of a cycle this close, relative to their size, differ only by rounding.
ROUNDING = 2.0**-42
#: A pass that moves the weights this little, relative to the largest, moves them only by rounding.
JITTER = 2.0**-50
#: The rounding that a small coordinate inherits from the largest, relative to that.
INHERITED = 2.0**-48
#: How far off a critical point may lie for a run to have converged, as a share of the point's size.
REACH = 0.01
