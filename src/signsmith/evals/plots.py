"""Figures for a manuscript: one column wide or two, with embedded fonts and colours that survive colour blindness."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from signsmith.boundary.feedback import SMALLEST_CLASS
from signsmith.evals.arm_scores import efficiency_curves, estimate, permutation_scores, pooled_ece, pooled_predictions
from signsmith.evals.arms import COMPARED, Description
from signsmith.evals.formats import Number
from signsmith.evals.results import Results
from signsmith.evals.shifts import PLAIN, SHIFTS
from signsmith.metrics.scores import calibration_bins

WIDTH = 6.5  # inches
SIGNS_COLOUR, GREY = "#D55E00", "#666666"
COLOURS = ("#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#E69F00", "#000000", "#999999")  # Okabe and Ito
MARKERS = "s^DvP<X>"
STYLE: Any = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a class or a site may have dollars in its name
}
ACCURACY = "Held-out balanced accuracy (%)"


def plots(results: Results) -> dict[str, bytes]:
    """By file name. A figure with nothing to show is left out."""
    files = {}
    with mpl.rc_context(STYLE):
        for name, figure in _figures(results):
            handles, labels = figure.axes[0].get_legend_handles_labels()
            if wrapped := [textwrap.fill(label, 34) for label in labels]:
                figure.axes[0].legend(handles, wrapped, loc="upper left", bbox_to_anchor=(1.02, 1))
            for kind, undated in (("pdf", {"CreationDate": None}), ("png", {})):
                figure.savefig(content := io.BytesIO(), format=kind, dpi=300, metadata=undated)
                files[f"{name}.{kind}"] = content.getvalue()
    return files


def _figures(results: Results) -> Iterator[tuple[str, Figure]]:
    if not (compared := results.scored(*COMPARED)):
        return
    yield "accuracy", _intervals(results, compared)
    if departures := results.scored("ablations", "learners"):
        yield "ablations", _intervals(results, results.scored("signs") + [arm for arm in departures if not arm.note])
    if methods := results.scored("signs", "baselines"):
        yield "calibration", _calibration(results, methods)
    if curves := efficiency_curves(results):
        yield "efficiency", _efficiency(results, curves)
    if stressed := [arm for arm in methods if results.seeds(arm, shift=next(iter(SHIFTS)))]:
        yield "shifts", _shifts(results, stressed)
    for arm in results.permutation_tests()[:1]:
        yield "permutations", _permutations(results, arm)


def _canvas(height: float, x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, figure.add_subplot(xlabel=x, ylabel=y)


def _look(results: Results, arm: Description) -> dict[str, Any]:
    """The same for an arm in every figure."""
    place = results.of(arm.group).index(arm)
    if arm.group == "signs":
        return {"color": SIGNS_COLOUR, "marker": ("o" + MARKERS)[place % 9], "linewidth": 2, "zorder": 3}
    return {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[place % len(MARKERS)]}


def _intervals(results: Results, arms: Sequence[Description]) -> Figure:
    figure, axes = _canvas(0.7 + 0.3 * len(arms), f"{ACCURACY}, with its 95% interval", "")
    for place, arm in enumerate(arms):
        accuracy = estimate(100 * results.accuracy(arm))
        colour = {"signs": SIGNS_COLOUR, "controls": GREY}.get(arm.group, COLOURS[0])
        axes.plot(accuracy.interval or (), (place, place), color=colour)
        axes.plot(accuracy.value or 0, place, "o", color=colour)
        axes.text(1.02, place, f"{accuracy.value:.1f}", va="center", transform=axes.get_yaxis_transform())
    if any(arm.group == "controls" for arm in arms):
        chance = 100 / len(results.cohort.classes)
        axes.axvline(chance, color=GREY, linestyle=":", linewidth=0.8)
        axes.text(chance, 1, "chance", color=GREY, ha="center", va="bottom", transform=axes.get_xaxis_transform())
    axes.set_yticks(range(len(arms)), [textwrap.fill(arm.label, 50) for arm in arms])
    axes.set_ylim(len(arms) - 0.5, -0.5)
    axes.grid(axis="x", color="0.92")
    return figure


def _calibration(results: Results, arms: Sequence[Description]) -> Figure:
    classes = results.cohort.classes
    flipped = len(classes) == 2 and results.cohort.positive == 0  # the bins are of the second class
    stated = f"Stated probability of {classes[0 if flipped else 1] if len(classes) == 2 else 'the likeliest class'}"
    figure, axes = _canvas(3.6, f"{stated} (bins of at least {SMALLEST_CLASS} images)", "Observed share")
    axes.plot((0, 1), (0, 1), ":", color=GREY, linewidth=0.8)
    for arm in arms:
        labels, by_seed = pooled_predictions(results, arm)
        if flipped:
            labels, by_seed = 1 - labels, by_seed[..., ::-1]
        images, total, observed = np.mean([calibration_bins(labels, each, np.ones(len(labels))) for each in by_seed], 0)
        shown, label = images >= SMALLEST_CLASS, f"{arm.label}: ECE\u00a0{pooled_ece(results, arm):.3f}"
        probabilities, shares = total[shown] / images[shown], observed[shown] / images[shown]
        axes.plot(probabilities, shares, label=label, clip_on=False, **_look(results, arm))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return figure


def _efficiency(results: Results, curves: Sequence[tuple[Description, dict[float, Number]]]) -> Figure:
    figure, axes = _canvas(3, "Development data used (%)", ACCURACY)
    for arm, curve in curves:
        shares = 100 * np.array(list(curve))
        axes.plot(shares, [100 * (each.value or 0) for each in curve.values()], label=arm.label, **_look(results, arm))
        if arm.group == "signs":
            low, high = 100 * np.array([each.interval for each in curve.values()]).T
            axes.fill_between(shares, low, high, color=SIGNS_COLOUR, alpha=0.12, linewidth=0, label="95% interval")
    axes.set_xticks(sorted({100 * share for _, curve in curves for share in curve}))
    axes.grid(axis="y", color="0.92")
    return figure


def _shifts(results: Results, arms: Sequence[Description]) -> Figure:
    figure, axes = _canvas(3, "Change made to the test images", f"{ACCURACY}\nwith its 95% interval")
    shifts = [PLAIN, *SHIFTS]
    for place, arm in enumerate(arms):
        seeds, look = results.seeds(arm, shift=shifts[1]), _look(results, arm)
        points = [estimate(100 * results.accuracy(arm, shift=shift, seeds=seeds)) for shift in shifts]
        x = np.arange(len(shifts)) + 0.7 * ((place + 0.5) / len(arms) - 0.5)
        axes.vlines(x, *np.array([each.interval for each in points]).T, color=look["color"], linewidth=0.8)
        axes.plot(x, [each.value or 0 for each in points], linestyle="none", label=arm.label, **look)
    axes.set_xticks(range(len(shifts)), ["none", *(shift.replace("jpeg", "JPEG") for shift in SHIFTS)])
    axes.grid(axis="y", color="0.92")
    return figure


def _permutations(results: Results, arm: Description) -> Figure:
    figure, axes = _canvas(2.6, ACCURACY, "Permutations")
    for prior, used, colour in (("without_prior", "without", COLOURS[0]), ("with_prior", "with", COLOURS[1])):
        values = 100 * permutation_scores(results, arm, prior)
        edges = np.arange(np.floor(values.min()), values.max() + 2).tolist()
        axes.hist(values[1:], edges, color=colour, alpha=0.55, label=f"Permuted, {used} expected directions")
        axes.axvline(values[0], color=colour, label=f"True labels, {used} expected directions")
    axes.set_title(arm.label, loc="left", fontsize="medium")
    return figure
