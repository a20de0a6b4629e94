"""A neuron with a fixed step never stops jittering. Writes steady_state_error.png.

On a stream of d unit Gaussian inputs with unit noise, the mean squared error of the weights
settles at step * d / (2 - step * (d + 2)).
"""

import numpy as np
import thalweg as tw

FEATURES, ROWS, STREAMS = 4, 2000, 200
random = np.random.default_rng(0)
truth = random.normal(size=FEATURES)
X = random.normal(size=(STREAMS, ROWS, FEATURES))
y = X @ truth + random.normal(size=(STREAMS, ROWS))

steps = np.linspace(0.01, 0.2, 20)
grid = tw.sweep(
    tw.neuron,
    X=tw.over(X),
    y=tw.over(y),
    step=tw.over(steps),
    fit_bias=False,
    # Snapshots from the second half of one pass, by when the start is forgotten.
    max_iterations=tw.over(range(ROWS // 2, ROWS + 1, 50)),
    fields="weights",
)
measured = ((grid.weights - truth) ** 2).sum(axis=-1).mean(axis=(0, 2))
theory = steps * FEATURES / (2 - steps * (FEATURES + 2))

print("step  theory  measured")
for step, expected, found in zip(steps, theory, measured, strict=True):
    print(f"{step:.2f}  {expected:6.3f}  {found:8.3f}")

ax = tw.plot.sweep(grid[0, :, 0], measured, label="mean squared error of the weights")
ax.lines[0].set(label=f"mean of {STREAMS} streams", linestyle="none")
ax.plot(steps, theory, color="black", zorder=1, label="step·d / (2 \N{MINUS SIGN} step·(d + 2))")
ax.set_title(f"one pass over noisy rows of d = {FEATURES} features")
ax.legend()
ax.figure.savefig("steady_state_error.png", dpi=150)
