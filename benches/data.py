"""Seeded data sets, noisy enough that no perceptron separates them."""

import numpy as np


def regression(rows, features):
    random = np.random.default_rng([rows, features])
    X = random.normal(size=(rows, features))
    return X, X @ random.normal(size=features) / features**0.5 + 0.5 + random.normal(0, 0.3, rows)


def classification(rows, features):
    """The last row repeats the first with the other label, so no run ends on a clean pass.

    The first label is 0: only then does scikit-learn treat the first sum, a tie, as we do.
    """
    X, y = regression(rows, features)
    y = (y > 0.5).astype(float)
    X[-1], y[0], y[-1] = X[0], 0, 1
    return X, y


FOR = {"neuron": regression, "perceptron": classification}
