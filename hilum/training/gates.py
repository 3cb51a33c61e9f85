"""What an output must show on held-out images before it may be served."""

from collections.abc import Mapping

from hilum.statistics import RESAMPLES
from hilum_core.cards import Evidence, Figure

Figures = Mapping[str, Figure | None]

LEAST_AUROC = 0.65
FEWEST_CASES = 10
"""Of each outcome. With fewer, resampling gives intervals that are too narrow."""

_INTERVALS = (
    f"Intervals are 95%: from {RESAMPLES:,} resamples of patients, or Wilson's for a share. "
    "Measured by `hilum train` on this very file."
)


def failure(figures: Figures, name: str, least: float = LEAST_AUROC) -> str | None:
    """Why the figure named fails its gate: its lower bound must be above `least`."""
    figure = figures.get(name)
    if figure is None or _fewer_outcome(figure) < FEWEST_CASES:
        return f"Too few held-out cases to measure {name}."
    if figure.low <= least:
        return f"Held-out {name} is {figure}; its lower bound must be above {least}."
    return None


def excess(figures: Figures, name: str, most: float) -> str | None:
    """Likewise for an error: its upper bound must be under `most`."""
    if (figure := figures.get(name)) and figure.high >= most:
        return f"Held-out {name} is {figure}; its upper bound must be under {most}."
    return failure(figures, name, -1)


def _fewer_outcome(figure: Figure) -> int:
    if figure.positives is None:
        return figure.images
    return min(figure.positives, figure.images - figure.positives)


def evidence(method: str, figures: Figures, gates: Mapping[str, str | None]) -> Evidence:
    """The figures that could be measured, and the outputs whose gates failed."""
    return Evidence(
        method=f"{method} {_INTERVALS}",
        figures={name: figure for name, figure in figures.items() if figure},
        withheld={output: reason for output, reason in gates.items() if reason},
    )
