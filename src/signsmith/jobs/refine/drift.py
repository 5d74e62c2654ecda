"""Alerts when a site's newer images give the champion's signs other values than it was fitted on."""

import numpy as np

from signsmith.cohort.words import first_few
from signsmith.jobs.refine.night import Night
from signsmith.jobs.refine.patient_split import PatientSplit
from signsmith.metrics.sign_statistics import describe
from signsmith.models.signs import SignModel
from signsmith.reports.digest import Drift
from signsmith.search.measured_cohort import MeasuredCohort

FEWEST_PATIENTS = 20
MOST_PATIENTS = 200  # the newest on each side, so that a long quiet past does not hide a change
LARGE_SHIFT = 0.2  # of an AUROC from a half
STANDARD_ERRORS = 4  # every sign is looked at for every site on every night


def look_for_drift(night: Night, measured: MeasuredCohort, rows: np.ndarray, split: PatientSplit) -> None:
    """Among the development `rows`, once a night."""
    journal, champion = night.journal, night.journal.champion
    if not champion or journal.last("drift", night.number) or (model := journal.load(champion).sign_model) is None:
        return
    found = _drift(model, champion.night, measured, rows, split.first_nights(measured.cohort))
    for site in dict.fromkeys(each.site for each in found):
        names = [each.sign for each in found if each.site == site]
        text = f"At {site}, newer images differ from the champion's own in {first_few(names)}."
        night.alert("drift", text, about=f"{champion.path} {site}")
    journal.record("drift", {"night": night.number, "signs": [each.model_dump() for each in found]})


def _drift(
    model: SignModel, fitted: int, measured: MeasuredCohort, rows: np.ndarray, first_nights: np.ndarray
) -> list[Drift]:
    """Largest first. A site that the champion hardly knows is compared with all the others."""
    cohort = measured.cohort
    newest_first = np.array(sorted(rows, key=lambda row: (-first_nights[row], cohort.digests[row])))
    one_a_patient = newest_first[np.sort(np.unique(cohort.groups[newest_first], return_index=True)[1])]
    is_newer, found = first_nights[one_a_patient] > fitted, []
    for site, name in enumerate(cohort.site_names or ("all",)):
        here = cohort.sites[one_a_patient] == site
        known = ~is_newer & here if (~is_newer & here).sum() >= FEWEST_PATIENTS else ~is_newer
        newer, older = (one_a_patient[side][:MOST_PATIENTS] for side in (is_newer & here, known))
        if min(len(newer), len(older)) < FEWEST_PATIENTS:
            continue
        both, is_new = np.concatenate([newer, older]), np.repeat([1, 0], [len(newer), len(older)])
        values, labels = model.measure(measured.inputs(both)), cohort.labels[both]
        counts = np.array([np.bincount(is_new[labels == label], minlength=2) for label in np.unique(labels)])
        counts = counts[counts.min(1) >= 3]  # as `describe` does
        if not len(counts):
            continue
        # A value that can no longer be measured is drift too, so it ranks below all others.
        filled = np.where(np.isnan(values), -np.inf, values)
        aurocs = describe(filled, is_new, labels, 2).class_auroc[:, 1]
        error = np.sum(12 * counts.prod(1) / (counts.sum(1) + 1)) ** -0.5
        found += [
            Drift(site=name, sign=sign.name, auroc=round(auroc, 2), patients=len(newer))
            for sign, auroc in zip(model.signs, aurocs, strict=True)
            if abs(auroc - 0.5) >= max(LARGE_SHIFT, STANDARD_ERRORS * error)
        ]
    return sorted(found, key=lambda each: -abs(each.auroc - 0.5))
