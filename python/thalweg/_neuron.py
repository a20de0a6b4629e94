"""The delta-rule neuron."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from thalweg import _core, _gate
from thalweg._activation import activate, as_activation, steepness
from thalweg._function import Function, Objective
from thalweg._gate import Floats
from thalweg._history import History, spacing
from thalweg._learning import Learning, Model, common
from thalweg._problem import STATUSES, Recording, Target, counted
from thalweg._status import Status

#: The share of its own error that the "auto" step removes from the longest row. At 2 a run can
#: diverge, and how far it settles from least squares grows with this.
_AUTO = 0.1


def neuron(
    X: ArrayLike,
    y: ArrayLike,
    step: float | Literal["auto"] = "auto",
    *,
    activation: Any = "identity",
    rule: Literal["lms", "nlms"] = "lms",
    tol: float = 1e-12,
    initial_weights: ArrayLike | None = None,
    initial_bias: float = 0.0,
    fit_bias: bool = True,
    max_iterations: int | None = None,
    max_epochs: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    history: bool | int = False,
) -> "NeuronRun":
    """Read the rows in a circle, and after each one step down its squared error.

    With the sum `S = weights . x + bias` and `k = step * (target - f(S)) * f'(S)`, the weights
    gain `k * x` and the bias gains `k`. A fixed step settles near the least-squares answer, at a
    distance in proportion to the step; `least_squares` gives the answer itself.

    Parameters
    ----------
    X
        One row for each example. A flat `X` is one feature.
    y
        The targets.
    step
        The step size, above zero, or "auto" for a stable one chosen from the data.
    activation
        The function `f`: "identity", "sigmoid", "tanh", or a function of one variable.
    rule
        "nlms" divides the step by each row's sum of squares, the bias's input of 1 included.
    tol
        The run stops after a pass that leaves the weights and bias this close to where it began.
    initial_weights, initial_bias, fit_bias, max_iterations, max_epochs, shuffle, seed, history
        As for `perceptron`.

    Warns
    -----
    ConvergenceWarning
        If the run diverges, stalls, or fails to converge within the default budget.

    Examples
    --------
    >>> import thalweg as tw
    >>> run = tw.neuron([0, 1, 2], [1, 3, 5])
    >>> run.status.name, run.step, run.predict([10]).round(6).tolist()
    ('CONVERGED', 0.02, [21.0])
    """
    problem = Neuron.pose(
        _gate, X, y, step, activation, rule, tol,
        initial_weights, initial_bias, fit_bias, max_iterations, max_epochs, shuffle, seed,
    )  # fmt: skip
    run: NeuronRun = problem.run(spacing(history))
    problem.warn(run, chose_budget=max_iterations is not None or max_epochs is not None)
    return run


@dataclass(slots=True)
class Neuron(Learning):
    NAME: ClassVar = "neuron"
    FIELDS: ClassVar = {
        "weights": np.float64,
        "bias": np.float64,
        "loss": np.float64,
        "iterations": np.int64,
        "status": np.int8,
        "period": np.int64,
    }

    #: None is the identity.
    activation: Objective | None
    rule: str
    tol: Any

    @staticmethod
    def pose(
        gate: Any,
        X: Any,
        y: Any,
        step: Any,
        activation: Any,
        rule: Any,
        tol: Any,
        *shared: Any,
        largest_norms: Callable[[Floats], list[float]] = _core.largest_norms,
    ) -> "Neuron":
        X = gate.table(X)
        problem = Neuron(  # type: ignore[call-arg]
            X,
            gate.column(y, X.shape[-2], _gate.finite),
            *common(gate, X.shape, *shared),
            None,
            as_activation(activation),
            _gate.choice("rule", rule, ("lms", "nlms")),
            gate.magnitude("tol", tol, or_zero=True),
        )
        if isinstance(step, str):
            _gate.choice("step", step, ("auto",))
            problem.step = gate.for_each_table(X, lambda X: problem.auto_steps(X, largest_norms))
        else:
            problem.step = gate.magnitude("step", step)
        return problem

    def auto_steps(self, stack: Floats, largest_norms: Callable[..., list[float]]) -> list[float]:
        """For each data set, a step with which no row's update overshoots its own target."""
        norms = [1.0] * len(stack)
        if self.rule == "lms":
            norms = [norm + self.fit_bias or 1.0 for norm in largest_norms(stack)]
        slope = steepness(self.activation)
        steps = [_AUTO / norm / slope / slope for norm in norms]
        if not all(1e-300 < step < math.inf for step in steps):
            raise ValueError(
                f"no step suits X, whose largest magnitude is {np.abs(stack).max():.3g}, as its"
                " squares do not fit a float: rescale X"
            )
        return steps

    def solve(
        self, budgets: Any, target: Target | None = None, recording: Recording | None = None
    ) -> tuple[Any, ...]:
        program = None if self.activation is None else self.activation.program
        model = (self.rule, program, self.fit_bias, self.shuffle)
        initial = [*self.initial_weights, self.initial_bias]
        settings = (self.step, self.tol, 0.0)
        fields = _core.learn(
            model, self.X, self.y, initial, settings, self.seed, budgets, target, recording
        )
        return fields[:4] + fields[5:]  # A neuron does not count its updates.

    def outputs(self, sums: Floats) -> Floats:
        return activate(self.activation, sums)

    def result(self, fields: tuple[Any, ...], history: History | None) -> "NeuronRun":
        weights, bias, loss, iterations, status, period = fields
        return NeuronRun(
            _gate.frozen(np.asarray(weights)), bias, self.step, loss,
            iterations, STATUSES[status], period, history, self.activation,
        )  # fmt: skip

    def complaint(self, run: "NeuronRun") -> str:
        made, step = counted(run.iterations), f"step {self.step:.3g}"
        with np.errstate(all="ignore"):
            norm = np.einsum("ij,ij->i", self.X, self.X).max() + self.fit_bias
            safe = 1 / (norm if self.rule == "lms" else 1) / steepness(self.activation) ** 2
            scale = _scale_advice(self.X, self.fit_bias)
        if run.status is Status.DIVERGED and 0 < safe < self.step:
            return (
                f"the neuron diverged after {made} (loss {run.loss:.3g}): {step} is too large for"
                f' these rows. A step of {safe:.2g} is safe, as is step="auto".{scale}'
            )
        if run.status is Status.DIVERGED:
            return (
                f"the neuron diverged after {made} (loss {run.loss:.3g}) with {step}: a sum, the"
                f" activation or the loss overflowed. Scale X and y down, or lower the step.{scale}"
            )
        if run.status is Status.CYCLE:
            return (
                f"the neuron is in a cycle of {run.period:,} iterations and will never settle."
                f" Try less than {step}.{scale}"
            )
        if run.status is Status.STALLED:
            return (
                f"the neuron stalled after {made}, short of the least loss: {step} no longer moves"
                f" some weight by tol={self.tol:g} in a pass. Up to {safe:.2g} is safe.{scale}"
            )
        noise = " Shuffled passes keep moving the weights, so choose a budget." * self.shuffle
        return (
            f"the neuron had not converged after {made} (loss {run.loss:.3g}) with {step}.{scale}"
            f"{noise} Raise max_epochs or tol, or for a straight fit use thalweg.least_squares."
        )


def _scale_advice(X: Floats, fit_bias: bool) -> str:
    """Names the column whose scale slows learning most, if any does."""
    spread = X.std(axis=0) if fit_bias else np.sqrt((X * X).mean(axis=0))
    size = np.abs(X).max(axis=0)
    column = int(np.where(spread > 0, spread, np.inf).argmin())
    if not 0 < 10 * spread[column] < max(size.max(), fit_bias) and size.max() < 10:
        return ""
    if spread[column] > 1:
        column = int(size.argmax())
    return (
        f" The scale of X slows learning: column {column} has mean {X[:, column].mean():.3g} and"
        f" standard deviation {X[:, column].std():.3g}. Standardise the columns."
    )


@dataclass(frozen=True, eq=False, repr=False)
class NeuronRun(Model):
    """A trained neuron, and how its run ended.

    Attributes
    ----------
    weights, bias
        The output is the activation of `weights . x + bias`.
    step
        The step size used, which is how to see what "auto" chose.
    loss
        The mean of `(target - output)**2 / 2` over the rows, at these weights.
    iterations, status, period, history
        As in `PerceptronRun`.
    """

    weights: Floats
    bias: float
    step: float
    loss: float
    iterations: int
    status: Status
    period: int
    history: History | None
    _activation: Objective | None

    @property
    def activation(self) -> Function | None:
        """The activation, or None for the identity."""
        return None if self._activation is None else self._activation.function

    def predict(self, X: ArrayLike) -> Floats:
        """The output for each row of `X`."""
        return activate(self._activation, self.decision_function(X))

    def __repr__(self) -> str:
        model = {"weights": self.weights, "bias": self.bias}
        return self._summary("Neuron", **model, step=self.step, loss=self.loss)
