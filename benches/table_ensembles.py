"""The ensembles of the speed table."""

from functools import partial

import numpy as np
import thalweg as tw
from peers import filters
from race import THREADS, Row, Side, close

TAPS, SEEDS, SAMPLES, STEP, NOISE = 32, 4096, 1000, 0.01, 0.1
#: The filter that is to be identified.
SYSTEM = np.random.default_rng(0).normal(size=TAPS) / np.sqrt(TAPS)


def lms(state, sample, noise):
    """The state is the weights, the delay line and the last error."""
    weights, line = state[:TAPS], np.concatenate([[sample], state[TAPS : 2 * TAPS - 1]])
    error = (SYSTEM - weights) @ line + NOISE * noise
    return np.concatenate([weights + (STEP * error) * line, line[:-1], [error]])


def learning_curve(every):
    """The curve has a point for the mean of `every` samples."""

    def ours():
        ensemble = tw.sweep(
            tw.iterate,
            lms,
            np.zeros(2 * TAPS),
            max_iterations=tw.over(range(0, SAMPLES + 1, every)),
            parameters={"sample": tw.streams.normal(), "noise": tw.streams.normal()},
            measures={"squares": tw.measures.sum(lambda state: state[-1] ** 2)},
            seed=tw.over(range(SEEDS)),
            fields="squares",
            average="seed",
        )
        return {"curve": np.diff(ensemble.mean("squares")) / every}

    def numba():
        return {"curve": filters.learning_curve(SYSTEM, STEP, NOISE, SEEDS, SAMPLES, THREADS)}

    def check(theirs, ours):
        """The random numbers differ, so the curves agree only within their standard errors."""
        theirs, ours = (side["curve"].reshape(50, -1).mean(axis=1) for side in (theirs, ours))
        np.testing.assert_allclose(theirs, ours, rtol=0.08)
        assert ours[-1] < ours.max() / 20

    return {"ours": ours, "plain Numba": Side(numba, check)}


def noisy_descent():
    curvatures = np.linspace(0.1, 1, 8)
    bowl = " + ".join(f"{c / 2}*(x{j} - centre)^2" for j, c in enumerate(curvatures))

    def ours():
        ensemble = tw.sweep(
            tw.descend,
            bowl,
            np.ones(8),
            STEP,
            max_iterations=tw.over(range(1, SAMPLES + 1)),
            parameters={"centre": tw.streams.normal()},
            seed=tw.over(range(SEEDS)),
            fields="value",
            average="seed",
        )
        return {"curve": ensemble.mean("value")}

    def numba():
        return {"curve": filters.noisy_bowl(curvatures, STEP, SEEDS, SAMPLES, THREADS)}

    def check(theirs, ours):
        theirs, ours = (side["curve"].reshape(50, -1).mean(axis=1) for side in (theirs, ours))
        np.testing.assert_allclose(theirs, ours, rtol=0.03)

    return {"ours": ours, "plain Numba": Side(numba, check)}


def neuron_curve():
    random = np.random.default_rng(0)
    Xs = random.normal(size=(SEEDS, SAMPLES, 8))
    ys = Xs.sum(axis=-1) + NOISE * random.normal(size=(SEEDS, SAMPLES))

    def ours():
        ensemble = tw.sweep(
            tw.neuron,
            tw.over(Xs),
            tw.over(ys),
            STEP,
            max_iterations=tw.over(range(1, SAMPLES + 1)),
            fields="squared_error",
            average="dataset",
        )
        return {"curve": ensemble.mean("squared_error")}

    def numba():
        return {"curve": filters.neuron_errors(Xs, ys, STEP, THREADS)}

    return {"ours": ours, "plain Numba": Side(numba, close)}


ROWS = [
    Row(
        f"learning_curve_{every}",
        f"Mean learning curve of a 32-tap LMS filter in {SAMPLES // every:,} points"
        " (4,096 seeds, 1,000 samples, noise included)",
        partial(learning_curve, every),
        {"plain Numba": 8},
    )
    for every in (1, 20)
] + [
    Row(
        "learning_curve_descent",
        "Mean value of a noisy descent in 8 variables, in 1,000 points (4,096 seeds)",
        noisy_descent,
        {"plain Numba": 2},
    ),
    Row(
        "learning_curve_neuron",
        "Mean learning curve of a neuron in 1,000 points (4,096 data sets of 8 features)",
        neuron_curve,
        {"plain Numba": 2},
    ),
]
