"""Alerts when a site's newer images give the champion's signs other values than it was fitted on."""

import numpy as np

from signsmith.cohort.words import first_few
from signsmith.jobs.refine.night import Night
from signsmith.jobs.refine.patient_split import PatientSplit
from signsmith.metrics.drift import find_drift
from signsmith.search.measured_cohort import MeasuredCohort


def look_for_drift(night: Night, measured: MeasuredCohort, rows: np.ndarray, split: PatientSplit) -> None:
    """Among the development `rows`, once a night."""
    journal, champion, cohort = night.journal, night.journal.champion, measured.cohort
    if not champion or journal.last("drift", night.number) or (model := journal.load(champion).sign_model) is None:
        return
    signs, first_nights = [sign.name for sign in model.signs], split.first_nights(cohort)
    found = find_drift(
        cohort, rows, first_nights, champion.night, signs, lambda some: model.measure(measured.inputs(some))
    )
    for site in dict.fromkeys(each.site for each in found):
        names = [each.sign for each in found if each.site == site]
        text = f"At {site}, newer images differ from the champion's own in {first_few(names)}."
        night.alert("drift", text, about=f"{champion.path} {site}")
    journal.record("drift", {"night": night.number, "signs": [each.model_dump() for each in found]})
