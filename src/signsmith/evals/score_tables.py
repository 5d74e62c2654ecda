"""The tables that compare arms on the held-out folds."""

from collections.abc import Iterator, Sequence

import numpy as np

from signsmith.boundary.feedback import SMALLEST_CLASS, rounded
from signsmith.evals.arm_scores import efficiency_curves, estimate, paired_difference, pooled_ece
from signsmith.evals.arms import COMPARED, WITH_PROBABILITIES, Description, Group
from signsmith.evals.formats import Cell, Number, Style, Table
from signsmith.evals.results import Results
from signsmith.evals.shifts import SHIFTS
from signsmith.metrics.significance import bootstrap_p, holm
from signsmith.metrics.subgroups import subgroups_of

METRICS: dict[str, tuple[str, Style]] = {
    "balanced_accuracy": ("Balanced accuracy", "percent"),
    "macro_f1": ("Macro-F1", "percent"),
    "auroc": ("AUROC", "percent"),
    "sensitivity": ("Sensitivity", "percent"),
    "specificity": ("Specificity", "percent"),
    "brier": ("Brier", "decimal"),
    "ece": ("ECE", "decimal"),
}
METRIC_TITLES = [title for title, _ in METRICS.values()]
UNKNOWN = Number(None)


def _intervals(results: Results) -> str:
    where = "site" if results.fold_kind == "sites" else "fold"
    return (
        f"In brackets, 95% intervals from {results.plan.resamples:,} paired resamples of patients within each {where}."
    )


def _part_names(results: Results) -> list[str]:
    return [fold.held_out or fold.name for fold in results.folds]


def score_tables(results: Results) -> Iterator[Table]:
    yield _accuracy(results)
    yield _metrics(results)
    yield _metrics_by_site(results)
    yield _comparisons(results)
    yield _departures(results, "ablations", "Ablations")
    yield _departures(results, "learners", "Other learners on the same signs")
    yield _efficiency(results)
    yield _shifts(results)
    yield _subgroups(results)
    yield _validation(results)


def _validation(results: Results) -> Table:
    arms = [arm for arm in results.of(*WITH_PROBABILITIES) if results.validation(arm) is not None]
    fractions = results.fractions(arms)
    rows: list[list[Cell]] = []
    for arm in arms:
        cells = (Number(results.validation(arm, each)) for each in fractions)
        rows.append([arm.label, Number(len(results.fitted_seeds(arm)), "count"), *cells])
    note = (
        "Balanced accuracy (%) on the inner folds, by share of the development data. Each arm was chosen on these, so "
        "they are optimistic. Fine-tuning and the paper's recipe validate on one 80/20 split that mixes sites."
    )
    header = ["Method", "Seeds", *(f"{100 * each:g}%" for each in fractions)]
    return Table("validation", "Validation scores", header, rows, note)


def _accuracy(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for arm in results.scored(*COMPARED):
        by_seed = results.metrics(arm, resampled=False)["balanced_accuracy"][..., 0]
        rows.append(
            [
                arm.label,
                *map(Number, by_seed.mean(0)),
                estimate(results.accuracy(arm)),
                Number(by_seed.mean(1).std(ddof=1) if len(by_seed) > 1 else None),
                Number(len(by_seed), "count"),
                Number(results.validation(arm, seeds=results.seeds(arm))),
            ]
        )
    header = ["Method", *_part_names(results), "Mean", "SD over seeds", "Seeds", "Validation"]
    note = (
        f"The mean is unweighted. {_intervals(results)} Validation is on the inner folds, on which each arm was chosen."
    )
    return Table("accuracy", "Held-out balanced accuracy (%)", header, rows, note)


def _metrics(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for arm in results.scored(*WITH_PROBABILITIES):
        draws = results.site_macro(arm, resampled=arm.group in ("signs", "baselines"))
        cells = (estimate(draws[name], style) for name, (_, style) in METRICS.items())
        rows.append([arm.label, *cells, Number(pooled_ece(results, arm), "decimal")])
    cohort = results.cohort
    positive = "means over the classes" if cohort.positive is None else f"for {cohort.classes[cohort.positive]}"
    note = (
        f"Means over held-out parts and seeds, in % but for Brier and ECE. Sensitivity and specificity are {positive}. "
        f"ECE has ten bins; pooled ECE is over all images together. {_intervals(results)} Resampling inflates ECE."
    )
    return Table("metrics", "All metrics", ["Method", *METRIC_TITLES, "Pooled ECE"], rows, note)


def _metrics_by_site(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for arm in results.scored("signs", "baselines"):
        draws = results.metrics(arm, resampled=True)
        for part, site in enumerate(_part_names(results)):
            cells = (estimate(draws[name][:, part].mean(0), style) for name, (_, style) in METRICS.items())
            rows.append([arm.label, site, *cells])
    note = f"Means over seeds. {_intervals(results)}"
    return Table("metrics-by-site", "All metrics, by held-out part", ["Method", "Held out", *METRIC_TITLES], rows, note)


def _tested(results: Results, pairs: Sequence[tuple[Description, Description]]) -> list[list[Cell]]:
    """For each pair, the difference, its p, and that p after Holm's correction over all these pairs."""
    differences = [paired_difference(results, *pair) for pair in pairs]
    raw = [bootstrap_p(each) for each in differences]
    return [
        [estimate(each, "points"), Number(p, "p"), Number(adjusted, "p")]
        for each, p, adjusted in zip(differences, raw, holm(raw), strict=True)
    ]


def _comparisons(results: Results) -> Table:
    pairs = [(signs, other) for signs in results.scored("signs") for other in results.scored("baselines")]
    tested = zip(pairs, _tested(results, pairs), strict=True)
    rows: list[list[Cell]] = [[first.label, second.label, *cells] for (first, second), cells in tested]
    note = f"Points of balanced accuracy. {_intervals(results)} Two-sided p, with Holm's correction over this table."
    header = ["Method", "Baseline", "Difference", "p", "Holm p"]
    return Table("comparisons", "Signs against each baseline", header, rows, note)


def _departures(results: Results, group: Group, title: str) -> Table:
    references = {arm.name: arm for arm in results.scored("signs")}
    departures = results.scored(group)
    arms = [arm for name, arm in references.items() if any(each.reference == name for each in departures)] + departures
    pairs = {arm.name: (arm, references[arm.reference]) for arm in arms if arm.reference in references and not arm.note}
    tested = dict(zip(pairs, _tested(results, list(pairs.values())), strict=True))
    rows: list[list[Cell]] = [
        [
            f"{arm.label}: {arm.note}" if arm.note else arm.label,
            Number(len(results.seeds(arm)), "count"),
            Number(results.validation(arm, seeds=results.seeds(arm))),
            estimate(results.accuracy(arm)),
            *tested.get(arm.name, [UNKNOWN] * 3),
        ]
        for arm in arms
    ]
    note = (
        "Balanced accuracy (%), and its change from the full method on the seeds that both have. "
        f"{_intervals(results)} Two-sided p, with Holm's correction over this table."
    )
    return Table(group, title, ["Variant", "Seeds", "Validation", "Held out", "Change", "p", "Holm p"], rows, note)


def _efficiency(results: Results) -> Table:
    curves = efficiency_curves(results)
    fractions = sorted({each for _, curve in curves for each in curve})
    rows: list[list[Cell]] = [[arm.label, *(curve.get(each, UNKNOWN) for each in fractions)] for arm, curve in curves]
    baselines = [(arm, curve) for arm, curve in curves if arm.group == "baselines"]
    for signs, own in (each for each in curves if baselines and each[0].group == "signs"):
        leads = []
        for fraction in fractions:
            rivals = [
                paired_difference(results, signs, arm, fraction)
                for arm, curve in baselines
                if fraction in curve and fraction in own
            ]
            leads.append(estimate(min(rivals, key=lambda draws: draws[0]), "points") if rivals else UNKNOWN)
        rows.append([f"Lead over the best baseline: {signs.label}", *leads])
    note = (
        "Held-out balanced accuracy (%). Every search and choice is redone within each subsample. "
        f"{_intervals(results)}"
    )
    return Table("efficiency", "Data efficiency", ["Method", *(f"{100 * each:g}%" for each in fractions)], rows, note)


def _shifts(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for arm in results.scored("signs", "baselines"):
        if seeds := results.seeds(arm, shift=next(iter(SHIFTS))):
            plain = results.accuracy(arm, seeds=seeds)
            changes = (estimate(results.accuracy(arm, shift=shift, seeds=seeds) - plain, "points") for shift in SHIFTS)
            rows.append([arm.label, Number(plain[0]), *changes])
    header = ["Method", "Unchanged", *(shift.upper() if shift == "jpeg" else shift.capitalize() for shift in SHIFTS)]
    note = f"Balanced accuracy (%) of frozen models, and its change in points under each shift. {_intervals(results)}"
    return Table("shifts", "Acquisition shifts", header, rows, note)


def _subgroups(results: Results) -> Table:
    cohort, arms = results.cohort, results.scored("signs", "baselines")
    tested = np.concatenate([fold.test for fold in results.folds])
    rows: list[list[Cell]] = []
    for column in cohort.subgroups if arms else ():
        members, withheld = subgroups_of(cohort, column, tested)
        for value, mask in members.items():
            masks = [mask[fold.test] for fold in results.folds]
            cells = [estimate(results.scorer.balanced_accuracy_among(results.arrays(arm), masks)) for arm in arms]
            sizes = rounded(mask[tested].sum()), len(set(cohort.labels[mask]))
            rows.append([column, value, *(Number(size, "count") for size in sizes), *cells])
        if withheld:
            rows.append([column, f"too small to show: {withheld}", *[UNKNOWN] * (2 + len(arms))])
    note = (
        f"Balanced accuracy (%) over all held-out parts together, on the classes with at least {SMALLEST_CLASS} "
        f"patients in the subgroup. Images are rounded to fives. These columns are never inputs. {_intervals(results)}"
    )
    return Table(
        "subgroups", "Subgroups", ["Column", "Value", "Images", "Classes", *(arm.label for arm in arms)], rows, note
    )
