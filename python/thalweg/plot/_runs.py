"""The runs that a picture is given, and their histories."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import thalweg as tw
from thalweg._arguments import checks
from thalweg._arguments.checks import Floats, Integers
from thalweg._graph.graph import Builder, inputs_read
from thalweg._recurrence.reading import entries
from thalweg.plot import _text

#: Of more runs than this, the legend names only some.
_NAMED = 12
#: The most measures that a run's entry in the legend gives.
_MEASURES = 2


def checked(run: Any, *kinds: type) -> Any:
    """`run`, if it is one of these results."""
    if not isinstance(run, kinds):
        need = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"this picture needs a {need}, not a {type(run).__name__}")
    return run


def history(run: Any) -> tw.History:
    if run.history is None:
        raise ValueError("this picture needs the run's history: run it with history=True")
    return run.history  # type: ignore[no-any-return]


def labelled(runs: Any, *kinds: type, recorded: bool = True) -> tuple[list[Any], list[str]]:
    """One run, a list or a mapping from names, as a list of runs and their legend's entries."""
    given = runs.values() if isinstance(runs, Mapping) else runs
    if not isinstance(runs, Mapping | list | tuple):
        given = [runs]
    listed = [checked(run, *kinds) for run in given]
    if not listed:
        raise ValueError("there are no runs to draw")
    for run in listed if recorded else ():
        history(run)
    names = list(runs) if isinstance(runs, Mapping) else _differences(listed)
    named = spread(len(listed), _NAMED).tolist()
    return listed, [_entry(run, names[at]) * (at in named) for at, run in enumerate(listed)]


def _entry(run: Any, name: Any) -> str:
    measures = list(getattr(run, "measures", {}).items())[:_MEASURES]
    lines = [_text.literal(f"{key} {_text.number(value, 3)}") for key, value in measures]
    return "\n".join([": ".join(filter(None, [_text.literal(name), _text.ending(run)])), *lines])


def _differences(runs: list[Any]) -> list[str]:
    """A name for each run, from the settings in which they differ."""
    settings = [_settings(run) for run in runs]
    words = [*dict.fromkeys(word for each in settings for word in each)]
    names = [""] * len(runs)
    differing = [w for w in words if len({tuple(np.ravel(s.get(w, []))) for s in settings}) > 1]
    for word in differing or words[:1]:
        having = [index for index, each in enumerate(settings) if word in each]
        texts = _text.points([settings[index][word] for index in having])
        for index, text in zip(having, texts, strict=True):
            names[index] += f"{', ' * bool(names[index])}{word} {text}"
    if len(set(names)) == len(names):
        return names
    return [f"run {index + 1}" for index in range(len(runs))]


def _settings(run: Any) -> dict[str, Any]:
    """The numbers that a run was given, under the words that a legend has for them."""
    words = {"step": "step", "start": "from"}
    found = {word: getattr(run, name) for name, word in words.items() if hasattr(run, name)}
    if isinstance(run, tw.DescentRun | tw.IterationRun):
        problem = run._problem
        rule = zip(problem.layout().settings, getattr(problem, "rule", ()), strict=True)
        found |= {f"{name} =": value for name, value in run.parameters.items()}
        found |= {signal.name: value for signal, value in rule if value is not None}
        found["seed"] = problem.seed
    return found


def update(run: Any) -> tuple[tw.Function, ...]:
    """The next value of each variable of an iteration; nothing, if a stream or a rule has a say."""
    if not isinstance(run, tw.IterationRun):
        return ()
    scheme = run._problem.layout()
    names = scheme.variables + entries(scheme.parameters)
    parts = []
    for output in range(len(scheme.variables)):
        builder = Builder(len(names))
        value = builder.inline(scheme.update, range(len(names)))[output]
        read = inputs_read(builder.finish(range(len(names)), [value]))
        inputs = sorted({*range(len(scheme.variables)), *read})
        graph = builder.finish(inputs, [value])
        parts.append(tw.Function._of(tuple(names[at] for at in inputs), graph))
    return tuple(parts) if all(is_fixed(run, part) for part in parts) else ()


def held(run: Any, f: tw.Function) -> dict[str, float]:
    """Those of a run's parameters that `f` has. A stop or a measure may have others."""
    return {name: value for name, value in run.parameters.items() if name in f.variables}


def is_fixed(run: Any, f: tw.Function) -> bool:
    """Whether no stream of this run feeds `f`."""
    return set(f.variables) <= {*run.variables, *run.parameters}


def is_thinned(run: Any) -> bool:
    return bool(len(run.history) <= run.iterations)


def _formulas(run: Any) -> list[tuple[tw.Function, dict[str, float]]]:
    """The function that a run descends, or each part of its map, with its parameters."""
    functions = [run.function] if isinstance(run, tw.DescentRun) else update(run)
    return [(f, held(run, f)) for f in functions]


def are_alike(runs: list[Any]) -> bool:
    """Whether the runs have one function or one map."""
    first, *others = map(_formulas, runs)
    return all(other == first for other in others)


def title(runs: list[Any]) -> str | None:
    """The formula of the runs' function or map, if they have but one, and it is short."""
    if len(runs[0].variables) > 2 and isinstance(runs[0], tw.IterationRun):
        return None
    formulas = _formulas(runs[0])
    if not formulas or not are_alike(runs):
        return None
    if isinstance(runs[0], tw.DescentRun):
        return _text.formula(*formulas[0])
    parameters = {name: value for _, own in formulas for name, value in own.items()}
    pairs = zip(runs[0].variables, formulas, strict=True)
    parts = [f"{name} → {_text.written(f)}" for name, (f, _) in pairs]
    return _text.formula(", ".join(parts), parameters)


def spread(length: int, most: int, *, early: bool = False) -> Integers:
    """Up to `most` places among `length`, with both ends; `early` favours the first ones."""
    if length <= most:
        return np.arange(length)
    later = np.geomspace(1, length - most + 1, most) - 1 if early else None
    places = np.linspace(0, length - 1, most) if later is None else np.arange(most) + later
    return places.round().astype(np.int64)


def states(run: Any) -> tuple[Integers, Floats, Floats]:
    """A learner's recorded weights and bias, each after the count of iterations that is given."""
    past = history(run)
    return past.iteration - 1, past.weights, past.bias


def earlier(run: Any, at: Any, most: int) -> list[tuple[int, Floats, float]]:
    """The state after each count. From the run's end on it is the last, which is always drawn.

    Only a run of at `most` so many features has a line to draw.
    """
    wanted = np.unique(checks.counts("at", at))
    if not wanted.size:
        return []
    if len(run.weights) > most:
        features = "one or two features" if most == 2 else "one feature"
        raise ValueError(f"at needs {features}, but the run has {len(run.weights)}")
    counts, weights, biases = states(run)
    wanted = wanted[wanted < run.iterations]
    if len(missing := np.setdiff1d(wanted, counts)):
        raise ValueError(
            f"the history lacks the weights after {_text.counted(missing[0])}:"
            " run with history=True"
        )
    return [(counts[row], weights[row], biases[row]) for row in counts.searchsorted(wanted)]
