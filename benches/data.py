"""Seeded data sets, noisy enough that no perceptron separates them."""

import numpy as np


def regression(rows, features, *sets):
    random = np.random.default_rng([rows, features])
    X = random.normal(size=(*sets, rows, features))
    y = X @ random.normal(size=features) / features**0.5 + 0.5
    return X, y + random.normal(0, 0.3, y.shape)


def classification(rows, features, *sets):
    """The last row lies among three of the other class, so no run ends on a clean pass.

    The first label is 0: only then does scikit-learn treat the first sum, a tie, as we do.
    """
    X, y = regression(rows, features, *sets)
    y = (y > 0.5).astype(float)
    X[..., -1, :] = np.random.default_rng(0).dirichlet([3, 3, 3]) @ X[..., :3, :]
    y[..., :3], y[..., -1] = 0, 1
    return X, y


def classes(rows, features, count):
    """The rows of `regression`, in `count` classes that overlap."""
    X, random = regression(rows, features)[0], np.random.default_rng(count)
    scores = X @ random.normal(size=(features, count)) / features**0.5
    return X, (scores + random.normal(0, 0.5, scores.shape)).argmax(axis=1)


FOR = {"neuron": regression, "perceptron": classification}
