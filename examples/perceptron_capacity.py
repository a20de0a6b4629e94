"""A perceptron can learn about two random labels for each weight. Writes perceptron_capacity.png.

Cover counted the labellings of n points in d dimensions that a plane through the origin separates.
Their share is one half at n = 2d. The share that is learned nears it as the budget grows.
"""

import math

import matplotlib.pyplot as plt
import numpy as np
import thalweg as tw

DIMENSIONS, DATA_SETS = 10, 1000
SIZES, BUDGETS = range(10, 32, 2), [10, 100, 1000]
random = np.random.default_rng(0)


def separable(n):
    return sum(math.comb(n - 1, k) for k in range(DIMENSIONS)) / 2 ** (n - 1)


def learned(n):
    """The share of random data sets of n rows that are learned within each budget."""
    grid = tw.sweep(
        tw.perceptron,
        X=tw.over(random.normal(size=(DATA_SETS, n, DIMENSIONS))),
        y=tw.over(random.integers(2, size=(DATA_SETS, n))),
        fit_bias=False,
        max_epochs=tw.over(BUDGETS),
        fields="status",
    )
    return (grid.status == tw.Status.CONVERGED).mean(axis=0)


theory = np.array([separable(n) for n in SIZES])
shares = np.array([learned(n) for n in SIZES])

print(f" n  separable  learned in {BUDGETS} passes")
for n, limit, row in zip(SIZES, theory, shares, strict=True):
    print(f"{n}  {limit:9.3f}  " + "  ".join(f"{share:.3f}" for share in row))

figure, ax = plt.subplots(layout="constrained")
ax.plot(SIZES, theory, color="black", label="separable (Cover)")
ax.set_prop_cycle(color=["#E69F00", "#009E73", "#0072B2"], marker=["^", "s", "o"])
for budget, column in zip(BUDGETS, shares.T, strict=True):
    ax.plot(SIZES, column, linestyle=":", label=f"learned in {budget:,} passes")
ax.set(xlabel="rows", ylabel="share of data sets", xticks=SIZES)
ax.set_title(f"random labels on Gaussian points in {DIMENSIONS} dimensions")
ax.legend()
figure.savefig("perceptron_capacity.png", dpi=150)
