"""Mean learning curves, as a user of Numba would write them."""

import numba
import numpy as np


@numba.njit(parallel=True)
def learning_curve(system, step, noise, seeds, samples, threads):
    taps, sums = len(system), np.zeros((threads, samples))
    for thread in numba.prange(threads):
        np.random.seed(thread)
        signal = np.zeros(samples + taps - 1)
        for _ in range(thread, seeds, threads):
            weights = np.zeros(taps)
            for i in range(samples):
                # The signal is written backwards, so that the delay line needs no shifting.
                line = signal[samples - 1 - i :]
                line[0] = np.random.standard_normal()
                error = 0.0
                for j in range(taps):
                    error += (system[j] - weights[j]) * line[j]
                error += noise * np.random.standard_normal()
                for j in range(taps):
                    weights[j] += step * error * line[j]
                sums[thread, i] += error * error
    return sums.sum(axis=0) / seeds


@numba.njit(parallel=True)
def noisy_bowl(curvatures, step, seeds, iterations, threads):
    sums = np.zeros((threads, iterations))
    for thread in numba.prange(threads):
        np.random.seed(thread)
        for _ in range(thread, seeds, threads):
            x = np.ones(len(curvatures))
            for i in range(iterations):
                centre, value = np.random.standard_normal(), 0.0
                for j, curvature in enumerate(curvatures):
                    x[j] -= step * curvature * (x[j] - centre)
                    value += curvature / 2 * (x[j] - centre) ** 2
                sums[thread, i] += value
    return sums.sum(axis=0) / seeds


@numba.njit(parallel=True)
def neuron_errors(Xs, ys, step, threads):
    sets, rows, features = Xs.shape
    sums = np.zeros((threads, rows))
    for thread in numba.prange(threads):
        for own in range(thread, sets, threads):
            weights, bias = np.zeros(features), 0.0
            for i in range(rows):
                total = 0.0
                for j in range(features):
                    total += weights[j] * Xs[own, i, j]
                error = ys[own, i] - (total + bias)
                for j in range(features):
                    weights[j] += step * error * Xs[own, i, j]
                bias += step * error
                sums[thread, i] += error * error
    return sums.sum(axis=0) / sets
