"""What the results of all runs share: a summary to print, and read-only arrays."""

from typing import Any

import numpy as np

from thalweg._arguments import checks
from thalweg._base.status import Status


class Result:
    """Gives a frozen dataclass a summary to print, and keeps its arrays read-only in a pickle."""

    status: Status
    iterations: int
    period: int

    def _summary(self, title: str, /, **lines: object) -> str:
        ending = f"{self.status.name} after {counted(self.iterations)}"
        ending += f", period {self.period:,}" * (self.period > 0)
        width = max(map(len, lines))
        body = (f"  {name:<{width}}  {_brief(value)}" for name, value in lines.items())
        return "\n".join([f"{title}: {ending}", *body])

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            vars(self)[name] = checks.frozen(value) if isinstance(value, np.ndarray) else value


def counted(count: int, noun: str = "iteration") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _brief(value: object) -> str:
    if isinstance(value, np.ndarray):
        entries = [*map(_brief, value[:8].tolist()), *["..."] * (len(value) > 8)]
        return f"[{', '.join(entries)}]"
    return f"{value:.12g}" if isinstance(value, float) else str(value)
