"""The tables that check the method itself: permutations, deletion, agreement, the search's rounds, and cost."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from signsmith.evals.arm_scores import estimate, permutation_scores
from signsmith.evals.arms import Description
from signsmith.evals.formats import Cell, Number, Table
from signsmith.evals.results import Results
from signsmith.evals.sign_arms import DELETED_SIGNS, PERMUTATION_TREES, RANDOM_DELETIONS
from signsmith.metrics import scores
from signsmith.metrics.significance import bootstrap_p, permutation_p


def check_tables(results: Results) -> Iterator[Table]:
    yield from (table(results) for table in (_permutations, _deletion, _agreement, _rounds, _cost))
    causes = list(results.not_run.items())
    yield Table("not-run", "Not run", ["Arm", "Cause"], causes, "No figure above includes these.")


def _permutations(results: Results) -> Table:
    chance = 1 / len(results.cohort.classes)
    rows: list[list[Cell]] = []
    for arm in results.permutation_tests():
        for prior, used in (("without_prior", "not used"), ("with_prior", "used")):
            values = permutation_scores(results, arm, prior)
            null = Number(values[1:].mean(), interval=estimate(values).interval)
            p = Number(permutation_p(values[0], values[1:]), "p")
            rows.append([arm.label, used, Number(len(values) - 1, "count"), Number(values[0]), null, p])
    note = (
        f"Held-out balanced accuracy (%); chance is {100 * chance:.1f}. The first seed's signs stay fixed, and a "
        f"forest of {PERMUTATION_TREES} trees averaged with the linear model is refitted on each permutation of the "
        "development labels within sites. In brackets, the central 95% of permutations. The row without the signs' "
        "expected directions is the control; with them, a permuted fit can beat chance on the directions alone. "
        "One-sided p."
    )
    header = ["Control", "Expected directions", "Permutations", "True labels", "Permuted", "p"]
    return Table("permutations", "Label permutations", header, rows, note)


def _deletion(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for arm in filter(results.seeds, results.of("deletion")):
        whole, top, random = (results.accuracy(arm, name) for name in ("none", "top", "random"))
        changes = (estimate(each, "points") for each in (top - whole, random - whole, top - random))
        rows.append([arm.label, Number(whole[0]), *changes, Number(bootstrap_p(top - random), "p")])
    note = (
        f"Held-out balanced accuracy (%), and its change when {DELETED_SIGNS} signs take their development medians: "
        f"those with the largest SHAP share in validation, or the mean of {RANDOM_DELETIONS} random sets. 95% "
        "intervals in brackets."
    )
    header = ["Method", "All signs", "Top", "Random", "Top less random", "p"]
    return Table("deletion", "Deletion of signs", header, rows, note)


def _agreement(results: Results) -> Table:
    calls = {arm.label: np.concatenate(results.arrays(arm), 1) for arm in results.scored("signs")}
    compared = {f"Seeds of {name}": list(itertools.combinations(seeds, 2)) for name, seeds in calls.items()}
    for first, second in itertools.combinations(calls, 2):
        compared[f"{first} and {second}"] = list(itertools.product(calls[first], calls[second]))
    rows: list[list[Cell]] = []
    for name, pairs in compared.items():
        if pairs:
            shares, kappas = np.array([scores.agreement(*pair) for pair in pairs]).T
            spread = Number(shares.std(ddof=1) if len(pairs) > 1 else None)
            kappa = Number(kappas.mean(), "decimal")
            rows.append([name, Number(len(pairs), "count"), Number(shares.mean()), spread, kappa])
    note = "The share (%) of held-out images on which two runs make the same call, as a mean over pairs of runs."
    return Table("agreement", "Agreement", ["Between", "Pairs", "Same call", "SD", "Cohen's kappa"], rows, note)


def _searches(results: Results, arm: Description) -> list[dict[str, Any]]:
    """Those on all the development data, for an arm that has searches of its own."""
    is_own = arm.group in ("signs", "ablations") and not arm.note
    names = sorted({unit["choice"]["search"] for unit in results.units(arm)}) if is_own else []
    return [entry.data for name in names if (entry := results.ledger.find("searched", name))]


def _rounds(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for arm in results.of("signs"):
        totals: dict[int, Counter[str]] = defaultdict(Counter)
        for summary in (each for search in _searches(results, arm) for each in search["rounds"]):
            totals[summary["round"]].update({name: value or 0 for name, value in summary.items()})
        for number, total in totals.items():
            pairs = (("ran", "asked"), ("usable_signs", "signs"), ("citations_verified", "citations"))
            shares = (Number(total[part] / total[whole] if total[whole] else None) for part, whole in pairs)
            rows.append([arm.label, Number(number, "count"), Number(total["asked"], "count"), *shares])
    header = ["Method", "Round", "Programs", "Programs that ran", "Usable signs", "Verified citations"]
    return Table("rounds", "The search by round", header, rows, "Shares in %, over all seeds and folds.")


def _cost(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for arm in results.of("signs", "baselines", "ablations"):
        units, searches = results.units(arm), _searches(results, arm)
        names = "calls", "input_tokens", "output_tokens", "dollars"
        usage = ([each["usage"][name] for each in searches] for name in names)
        calls, tokens_in, tokens_out, dollars = (None if None in it else sum(it) / len(units) for it in usage)
        minutes = sum(each["seconds"] for each in searches or units) / len(units) / 60
        counts = Number(calls, "tenths"), Number(tokens_in, "count"), Number(tokens_out, "count")
        rows += [[arm.label, *counts, Number(dollars, "money"), Number(minutes, "money")]] * (not arm.note)
    note = (
        "Means for one fold and seed, on all the development data. Minutes are wall time to fit. Measurements and "
        "embeddings are shared, and count for whichever unit first needed them."
    )
    return Table("cost", "Cost", ["Method", "Calls", "Tokens in", "Tokens out", "Dollars", "Minutes"], rows, note)
