"""Thirty nights on lesions.csv, with a label fix, a new site and a retraction.

    python benchmarks/nights.py SHARED SCRATCH

A fifth of the patients are kept aside. No night sees them, and they are opened once, at the end.
"""

import csv
import datetime
import os
import random
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from signsmith import Predictor, audit, load_model, load_study, refine
from signsmith.cohort.loading import load_cohort
from signsmith.evidence.identifiers import file_id
from signsmith.metrics.bootstrap import estimates
from signsmith.metrics.held_out import FoldPredictions, resampled
from signsmith.models.inference import cohort_inputs
from signsmith.spreadsheet import to_csv

NIGHTS, FIRST_NIGHT_PATIENTS = 30, 800
LABEL_FIX, RETRACTION, NEW_SITE = 6, 12, 18  # nights
LATE_SITE, MISLABELLED = "vienna_dias", 25
PAPERS = (
    "nci/nci-skin-patient-melanoma-treatment-pdq.md",
    "nci/nci-skin-patient-skin-treatment-pdq.md",
    "openstax/openstax-anatomy-and-physiology-2e-m46066.md",
    "nci/nci-skin-moles-fact-sheet.md",
    "medlineplus/medlineplus-melanoma.md",
    "medlineplus/medlineplus-moles.md",
)


def write_study(shared, scratch, name):
    settings = {
        "task": "seven kinds of pigmented skin lesion in dermoscopy",
        "cohort.images": shared / "cohorts/dermoscopy",
        "evidence.literature": scratch / "literature",
        "network.offline": True,
        "sandbox.kind": "kernel",
        "sandbox.workers": 1,
        "budget.rounds": 1,
        "budget.programs": 1,
    }
    return load_study(scratch / name, settings)


def write_table(path, rows):
    path.write_text(to_csv([list(rows[0]), *(list(row.values()) for row in rows)]), "utf-8")


def plan(shared):
    """The rows kept aside, and the others with the night on which each arrives."""
    cohort = load_cohort(load_study(table := shared / "cohorts/dermoscopy/lesions.csv", {"task": "any"}).cohort)
    with table.open() as file:
        rows = list(csv.DictReader(file))
    groups = sorted(set(cohort.groups))  # so that no duplicate of an image kept aside is seen either
    random.Random(0).shuffle(groups)
    seen = groups[len(groups) // 5 :]
    later = len(seen) - FIRST_NIGHT_PATIENTS
    night = {group: max(1, 2 + (n - FIRST_NIGHT_PATIENTS) * (NIGHTS - 1) // later) for n, group in enumerate(seen)}
    night |= dict.fromkeys(seen[:FIRST_NIGHT_PATIENTS], 1)
    aside = [row for row, group in zip(rows, cohort.groups, strict=True) if group not in night]
    arrivals = [
        (max(night[group], NEW_SITE if row["site"] == LATE_SITE else 1), row)
        for row, group in zip(rows, cohort.groups, strict=True)
        if group in night
    ]
    return aside, arrivals


def retract_most_cited(out, literature):
    cited = Counter(each.verdict.source.id for each in load_model(out).manifest.signs).most_common(1)[0][0]
    (paper,) = (path for path in literature.iterdir() if file_id(path.read_bytes()) == cited)
    paper.write_text(paper.read_text().replace("---\n", "---\nretracted: true\n", 1))


def compare_aside(study, models):
    cohort, draws, right = load_cohort(study.cohort), [], []
    for path in models:
        with Predictor(path, study.sandbox) as predictor:
            outputs = predictor.model.infer(cohort_inputs(cohort, np.arange(len(cohort)), predictor.sandbox))
        assert predictor.model.manifest.classes == cohort.classes, "a class was too small to fit"
        part = FoldPredictions("aside", cohort.labels, cohort.groups, outputs.probabilities, outputs.calls)
        draws.append(resampled(part, 0, None, 2000)["balanced_accuracy"])
        right.append(outputs.calls == cohort.labels)
    print(f"On {len(cohort):,} images that no night saw:")
    for name, each in estimates({"first": draws[0], "final": draws[1], "gain": draws[1] - draws[0]}).items():
        print(f"  {name}: {100 * each.value:.1f} ({100 * each.low:.1f} to {100 * each.high:.1f})")
    print(f"  only one of the two is right on {np.mean(right[0] != right[1]):.1%}")


def main(shared, scratch):
    (scratch / "literature").mkdir(parents=True)
    os.environ["SIGNSMITH_HOME"], out = str(scratch / "home"), scratch / "refined"
    for name in PAPERS:
        shutil.copyfile(shared / "literature/corpus" / name, scratch / "literature" / Path(name).name)
    aside, arrivals = plan(shared)
    wrong = [row["image"] for night, row in arrivals if night == 1 and row["label"] == "nevus"][:MISLABELLED]
    print("| night | status | new | relabelled | signs | challenger | champion | patients | p | alerts |")
    for night in range(1, NIGHTS + 1):
        rows = [row for arrives, row in arrivals if arrives <= night]
        rows = [row | {"label": "melanoma"} if night < LABEL_FIX and row["image"] in wrong else row for row in rows]
        write_table(scratch / "labels.csv", rows)
        if night == RETRACTION:
            retract_most_cited(out, scratch / "literature")
        study, day = write_study(shared, scratch, "labels.csv"), datetime.date(2030, 1, 1) + datetime.timedelta(night)
        result = refine(study, out, today=day)
        test = [getattr(result.test, name, "") for name in ("challenger", "champion", "patients", "p")]
        cells = [night, result.status, result.images.new, result.images.relabelled, result.champion.signs, *test]
        print("|", " | ".join(map(str, [*cells, ", ".join(alert.kind for alert in result.alerts)])), "|", flush=True)
        if night == 1:
            shutil.copyfile(result.model, scratch / "first.signsmith")
    checked = audit(out)
    print(f"Audit {checked.status}: {checked.entries} entries, {len(checked.test_openings)} openings")
    write_table(scratch / "aside.csv", aside)
    compare_aside(write_study(shared, scratch, "aside.csv"), [scratch / "first.signsmith", out])


if __name__ == "__main__":
    main(*(Path(each).absolute() for each in sys.argv[1:]))
