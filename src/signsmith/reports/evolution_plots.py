"""The geometry of a search's two plots, which the macros in `evolution-plots.html` draw."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from signsmith.classifiers.evolution.trials import GenomeTrial
from signsmith.programs.genome import Genome

WIDTH, HEIGHT = 400, 220


class Dot(NamedTuple):
    x: float
    y: float
    style: str  # best, complete, or screened for one that was dropped before its full training
    label: str


@dataclass(frozen=True)
class Plot:
    dots: list[Dot]
    lines: list[tuple[Dot, Dot, bool]]  # with whether to stress it
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def describe(genome: Genome) -> str:
    lower = f"{genome.frozen} frozen layers of {genome.trunk}" if genome.frozen else genome.trunk or "random weights"
    layers = ", ".join(f"{each.heads} heads × {each.mlp}" for each in genome.layers)
    upper = f"{len(genome.layers)} trained ({layers})" if layers else "none trained"
    return f"{lower}; {upper}; {genome.pooling} pooling; penalty {genome.penalty:g}"


def lineage(trials: Sequence[GenomeTrial], best: str) -> Plot:
    """Fitness by generation, each genome joined to its parents. `trials` are one search's, in order."""
    latest = _latest(trials)
    last = max((trial.generation for trial in latest.values()), default=0)
    dots, y_ticks = _dots(latest, best, lambda trial: WIDTH * (trial.generation + 0.5) / (last + 1))
    ancestors = {best}
    for trial in reversed(latest.values()):
        ancestors |= set(trial.parents) if trial.id in ancestors else set()
    lines = [
        (dots[parent], dots[name], name in ancestors)
        for name, trial in latest.items()
        for parent in trial.parents
        if parent in dots
    ]
    x_ticks = [(WIDTH * (each + 0.5) / (last + 1), str(each)) for each in range(0, last + 1, 1 + last // 10)]
    return Plot(list(dots.values()), lines, x_ticks, y_ticks)


def f1_against_cost(trials: Sequence[GenomeTrial], best: str) -> Plot:
    """Fitness by the compute of cross-validating a genome, with a line through those that nothing cheaper beats."""
    latest = _latest(trials)
    costs = [math.log10(trial.flops) for trial in latest.values()] or [9]
    low, high = math.floor(min(costs)), math.floor(max(costs)) + 1
    dots, y_ticks = _dots(latest, best, lambda trial: WIDTH * (math.log10(trial.flops) - low) / (high - low))
    front: list[Dot] = []
    for dot in sorted(dot for dot in dots.values() if dot.style != "screened"):
        front += [dot] if not front or dot.y < front[-1].y else []
    x_ticks = [(WIDTH * (power - low) / (high - low), f"{10.0 ** (power - 9):g}") for power in range(low, high + 1)]
    return Plot(list(dots.values()), [(*pair, True) for pair in pairwise(front)], x_ticks, y_ticks)


def _latest(trials: Sequence[GenomeTrial]) -> dict[str, GenomeTrial]:
    """Each genome at its longest training."""
    return {trial.id: trial for trial in trials if trial.status == "ok"}


def _dots(
    trials: dict[str, GenomeTrial], best: str, across: Callable[[GenomeTrial], float]
) -> tuple[dict[str, Dot], list[tuple[float, str]]]:
    points = [100 * trial.fitness for trial in trials.values()] or [0]
    step = next(each for each in (1, 2, 5, 10, 20) if max(points) - min(points) <= 5 * each)
    low, high = step * math.floor(min(points) / step), step * (math.floor(max(points) / step) + 1)

    def up(value: float) -> float:
        return round(HEIGHT * (high - value) / (high - low), 1)

    dots = {
        name: Dot(
            round(across(trial), 1),
            up(100 * trial.fitness),
            "best" if name == best else "complete" if trial.complete else "screened",
            f"F1 {trial.fitness:.3f} after {trial.epochs} epochs: {describe(trial.genome)}",
        )
        for name, trial in trials.items()
    }
    return dots, [(up(value), f"{value / 100:.2f}") for value in range(low, high + 1, step)]
