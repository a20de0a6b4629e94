"""Gradient descent doubles its period on the way to chaos. Writes period_doubling.png.

With r = 1 + 2 * step, descent on x^3/3 - x is the logistic map in other coordinates.
"""

import numpy as np
import thalweg as tw

f = tw.Function("x^3/3 - x")

steps = [0.9, 1.1, 1.25, 1.28, 1.4, 1.4175]
endings = tw.sweep(tw.descend, f, start=0.5, step=tw.over(steps))
print("  step      r  status     period")
for index, step in enumerate(steps):
    run = endings[index]
    print(f"{step:6}  {1 + 2 * step:5.3f}  {run.status.name:9}  {run.period or '':>6}")

# An axis over the budget is a set of snapshots of one run: here, 300 iterates in a row.
orbits = tw.sweep(
    tw.descend,
    f,
    start=0.5,
    step=tw.over(np.linspace(0.9, 1.499, 2000)),
    max_iterations=tw.over(range(2000, 2300)),
    fields=("x", "status"),
)
tw.plot.bifurcation(orbits).figure.savefig("period_doubling.png", dpi=150)
