"""Hessians, and what they say of a critical point."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._function.derivative import Sweep, Term, partials
from thalweg._function.function import compile_program
from thalweg._function.graph import CONDITIONS, Builder, Graph, operands
from thalweg._function.lowering import lower
from thalweg._function.runner import Runner, compile_tape
from thalweg._gate import Floats
from thalweg._status import Kind

EPSILON = 2.0**-52
_EXACT = {*CONDITIONS, "input", "const", "neg", "abs", "sign", "floor", "min", "max", "where"}
#: Hessian entries that are worked on at once.
_CHUNK = 2**16
_TINY = 2
#: A Newton step towards the flat point of x^p changes the curvature by at least a half.
_DRIFT = 0.25


class _Evaluator:
    def __init__(self, graph: Graph) -> None:
        self._tape = lower(graph)

    @cached_property
    def _program(self) -> Any:
        return compile_program(self._tape)

    @cached_property
    def _python(self) -> Runner:
        return compile_tape(self._tape)

    def __call__(self, columns: Sequence[Floats], count: int, python: bool) -> Floats:
        if not python:
            return self._program.evaluate(list(columns), count)  # type: ignore[no-any-return]
        lists = [column.tolist() * (count // len(column)) for column in columns]
        return np.array(list(map(self._python, *lists)))


class Curvature:
    """The second derivatives behind a gradient, which is along the leading inputs of its graph."""

    def __init__(self, gradient: Graph) -> None:
        self._gradient = gradient
        self.size = len(gradient.outputs)

    @cached_property
    def _row(self) -> _Evaluator:
        """One row of the Hessian, chosen by a last input, so the graph stays a gradient's size."""
        inputs = self._gradient.inputs
        builder = Builder(inputs + 1)
        seeds = [
            (slope, Term(guard=builder.apply("eq", inputs, builder.const(float(row)))))
            for row, slope in enumerate(builder.inline(self._gradient, range(inputs)))
        ]
        row = partials(builder, seeds, range(self.size))
        return _Evaluator(builder.finish(range(inputs + 1), row))

    @cached_property
    def _noisy(self) -> _Evaluator:
        """The gradient, then a first-order bound on its rounding errors, in units of epsilon."""
        inputs = range(self._gradient.inputs)
        builder = Builder(len(inputs))
        slopes = builder.inline(self._gradient, inputs)
        sweep, apply = Sweep(builder), builder.apply
        errors: dict[int, int] = {}
        for position, node in enumerate(builder.nodes.copy()):
            parts = [] if node[0] in _EXACT else [apply("abs", position)]
            if rounded := {operand for operand in operands(node) if operand in errors}:
                for operand, term in sweep.pull_back(position, Term(), rounded):
                    if operand in errors:
                        carried = sweep.guarded(sweep.times(term, errors[operand]))
                        parts.append(apply("abs", carried))
            for part in parts:
                known = errors.get(position)
                errors[position] = part if known is None else apply("add", known, part)
        bounds = [errors.get(slope, builder.const(0.0)) for slope in slopes]
        return _Evaluator(builder.finish(inputs, slopes + bounds))

    def hessians(self, columns: Sequence[Floats], count: int, python: bool = False) -> Floats:
        """The Hessian at `count` points. Each column has `count` cells or one."""
        size = self.size
        result = np.empty((count, size, size))
        if count >= size:
            for row in range(size):
                result[:, row] = self._row([*columns, np.array([float(row)])], count, python)
        else:  # The rows of one point fill the lanes instead.
            for point in range(count):
                cells = [column[point % len(column) :][:1] for column in columns]
                result[point] = self._row([*cells, np.arange(float(size))], size, python)
        for row in range(1, size):  # The two halves may round differently.
            result[:, row, :row] = result[:, :row, row]
        return result

    def at(self, points: Floats, python: bool = False) -> Floats:
        """The Hessian at each row of inputs."""
        hessians = self.hessians(list(points.T.copy()), len(points), python)
        # With the points innermost, NumPy's loops are long even though the matrices are tiny.
        return np.asfortranarray(hessians) if self.size <= _TINY else hessians

    def slopes(self, points: Floats, python: bool = False) -> tuple[Floats, Floats]:
        """The gradient at each row of inputs, and how far rounding may have moved it."""
        both = np.asfortranarray(self._noisy(list(points.T.copy()), len(points), python))
        noise = both[:, self.size :] * EPSILON
        return both[:, : self.size], np.where(np.isfinite(noise), noise, 0) + 2.0**-1070

    def kinds(self, points: Floats, *, python: bool = False) -> NDArray[np.int8]:
        """The `Kind` of each row of inputs, taken to be near a critical point."""
        result = np.empty(len(points), np.int8)
        chunk = max(1, _CHUNK // (self.size**2 + points.shape[1]))
        with np.errstate(all="ignore"):
            for start in range(0, len(points), chunk):
                result[start : start + chunk] = self._classify(points[start:][:chunk], python)
        return result

    def _classify(self, points: Floats, python: bool) -> NDArray[Any]:
        """Trust a principal curvature only if it survives a Newton step to the critical point.

        That asks nothing of its size, so it holds at any scale of the function or of a variable.
        """
        hessian = self.at(points, python)
        curvatures, axes = principal_axes(hessian)
        slope, noise = self.slopes(points, python)
        along = np.einsum("pik,pi->pk", axes, slope)
        # Rounding may hide some of the slope, so the step goes as far as it might have to.
        along += np.copysign(np.einsum("pik,pi->pk", abs(axes), noise), along)
        step, roots = newton_step(curvatures, axes, along), np.sqrt(abs(curvatures))
        allowed = _DRIFT * roots[:, :, None] * roots[:, None, :]
        shaken = np.zeros_like(hessian, bool)
        for share in (1.0, 0.5):  # One step alone might land on a mirror image of the point.
            moved = points.copy("F")
            moved[:, : self.size] -= share * step
            change = _multiply(axes.mT, _multiply(self.at(moved, python) - hessian, axes))
            shaken |= ~(abs(change) <= allowed)
        shaken &= (roots > 0)[:, None, :]
        firm = (roots > 0) & ~shaken.any(axis=2)
        up, down = firm & (curvatures > 0), firm & (curvatures < 0)
        return np.select(
            [
                ~np.isfinite(points).all(axis=1),
                up.all(axis=1),
                down.all(axis=1),
                up.any(axis=1) & down.any(axis=1),
            ],
            [Kind.NONE, Kind.MINIMUM, Kind.MAXIMUM, Kind.SADDLE],
            Kind.DEGENERATE,
        )


def principal_axes(hessians: Floats) -> tuple[Floats, Floats]:
    """Curvatures `c` and axes `A` (in columns) with `A.T @ H @ A = diag(c)`, for each Hessian.

    The variables are first rescaled to balance the matrix, which keeps the signs of `c`. A
    curvature lost in rounding is 0, and so are all those of a Hessian that is not finite.
    """
    size = hessians.shape[-1]
    diagonal = abs(np.diagonal(hessians, axis1=1, axis2=2))
    scales = np.where(diagonal > 0, 1 / np.sqrt(diagonal), 1.0)
    for _ in range(12):  # Each round halves the exponent of any imbalance that is left.
        balanced = hessians * scales[:, :, None] * scales[:, None, :]
        largest = abs(balanced).max(axis=2)
        uneven = np.isfinite(largest) & (largest > 0) & ((largest > 2) | (largest < 0.5))
        if not uneven.any():
            break
        scales = np.where(uneven, scales / np.sqrt(largest), scales)
    else:
        balanced = hessians * scales[:, :, None] * scales[:, None, :]
    balanced[~np.isfinite(largest).all(axis=1)] = 0
    curvatures, axes = _eigh(balanced)
    floor = (16 + size) * EPSILON * abs(curvatures).max(axis=1, keepdims=True)
    return np.where(abs(curvatures) > floor, curvatures, 0.0), axes * scales[:, :, None]


def _eigh(matrices: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors. One rotation is much faster than LAPACK on two variables."""
    if matrices.shape[-1] > _TINY:
        return np.linalg.eigh(matrices)
    if matrices.shape[-1] == 1:
        return matrices[:, 0], np.ones_like(matrices)
    a, b, c = matrices[:, 0, 0], matrices[:, 0, 1], matrices[:, 1, 1]
    gap = c - a
    tangent = np.where(
        b * b == 0, 0, 2 * b / (gap + np.copysign(np.sqrt(gap * gap + 4 * b * b), gap))
    )
    cosine = 1 / np.sqrt(1 + tangent * tangent)
    sine = tangent * cosine
    values = np.array([a - tangent * b, c + tangent * b])
    return values.T, np.array([[cosine, -sine], [sine, cosine]]).T


def _multiply(a: Floats, b: Floats) -> Floats:
    return a @ b if a.shape[-1] > _TINY else np.einsum("pij,pjk->pik", a, b)


def newton_step(curvatures: Floats, axes: Floats, slopes: Floats) -> Floats:
    """The step that cancels the slope along each curved axis."""
    step: Floats = np.einsum("pik,pk->pi", axes, np.where(curvatures == 0, 0, slopes / curvatures))
    return step
