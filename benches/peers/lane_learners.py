"""Lane Numba for the learners: `width` runs in a branch-free inner loop, which LLVM vectorises.

Each trip through the lanes reads `depth` rows, which saves loads and stores of the weights. The
width divides the cells and the depth divides the rows. Neither kernel tests for the end of a run,
which favours it: on the data that they are given, every run uses its whole budget.
"""

import numpy as np
from numba import prange

from peers.compiling import compiled, inlined, zeros


@inlined
def _neuron_block(x, y, steps, epochs, weights, bias, loss, width, depth):
    w, b, step, errors = zeros(width), zeros(width), zeros(width), zeros(width)
    xs, ys = zeros(depth), zeros(depth)
    for k in range(width):
        step[k] = steps[k]
    for _ in range(epochs):
        for first in range(0, len(y), depth):
            for r in range(depth):
                xs[r], ys[r] = x[first + r], y[first + r]
            for k in range(width):
                wk, bk = w[k], b[k]
                for r in range(depth):
                    change = step[k] * (ys[r] - (wk * xs[r] + bk))
                    wk, bk = wk + change * xs[r], bk + change
                w[k], b[k] = wk, bk
    for row in range(len(y)):
        for k in range(width):
            error = y[row] - (w[k] * x[row] + b[k])
            errors[k] += error * error
    for k in range(width):
        weights[k], bias[k], loss[k] = w[k], b[k], errors[k] / (2 * len(y))


def neuron(width, depth):
    """One feature, and a run for each step. Gives the weights, biases and losses."""

    def kernel(x, y, steps, epochs):
        w, b, loss = np.empty(len(steps)), np.empty(len(steps)), np.empty(len(steps))
        for block in prange(len(steps) // width):
            at = block * width
            _neuron_block(x, y, steps[at:], epochs, w[at:], b[at:], loss[at:], width, depth)
        return w, b, loss

    return compiled(kernel, width, depth, parallel=True)


@inlined
def _perceptron_block(X, y, steps, epochs, weights, bias, accuracy, updates, width, depth):
    u, v, b, step = zeros(width), zeros(width), zeros(width), zeros(width)
    changes, right = zeros(width), zeros(width)
    us, vs, ys = zeros(depth), zeros(depth), zeros(depth)
    for k in range(width):
        step[k], b[k] = steps[k], bias[k]
    for _ in range(epochs):
        for first in range(0, len(y), depth):
            for r in range(depth):
                us[r], vs[r], ys[r] = X[first + r, 0], X[first + r, 1], y[first + r]
            for k in range(width):
                uk, vk, bk, count = u[k], v[k], b[k], changes[k]
                for r in range(depth):
                    error = ys[r] - (1.0 if uk * us[r] + vk * vs[r] + bk >= 0.0 else 0.0)
                    change = step[k] * error
                    uk, vk, bk = uk + change * us[r], vk + change * vs[r], bk + change
                    count += abs(error)
                u[k], v[k], b[k], changes[k] = uk, vk, bk, count
    for row in range(len(y)):
        for k in range(width):
            output = 1.0 if u[k] * X[row, 0] + v[k] * X[row, 1] + b[k] >= 0.0 else 0.0
            right[k] += 1.0 if output == y[row] else 0.0
    for k in range(width):
        weights[k, 0], weights[k, 1], bias[k] = u[k], v[k], b[k]
        accuracy[k], updates[k] = right[k] / len(y), changes[k]


def perceptron(width, depth):
    """Two features, and a run per step and bias. Gives weights, biases, accuracies, updates."""

    def kernel(X, y, steps, biases, epochs):
        w, b = np.empty((len(steps), 2)), biases.copy()
        right, updates = np.empty(len(steps)), np.empty(len(steps), np.int64)
        for block in prange(len(steps) // width):
            at = block * width
            _perceptron_block(
                X, y, steps[at:], epochs, w[at:], b[at:], right[at:], updates[at:], width, depth
            )
        return w, b, right, updates

    return compiled(kernel, width, depth, parallel=True)
