"""A search for signs that opens no test data, as a run of its own: for the estimators and the benchmark."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from signsmith.boundary.ledger import Ledger
from signsmith.progress import Progress
from signsmith.runs.folder import is_finished, open_run
from signsmith.runs.recording import circumstances, sign_once
from signsmith.search.freezing import freeze
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.parallel import ParallelSearches
from signsmith.search.signs import SignSearches
from signsmith.study.settings import Study


def fit_signs(
    study: Study,
    measured: MeasuredCohort,
    rows: Mapping[str, np.ndarray],
    folder: Path,
    identity: dict[str, Any],
    progress: Progress,
    is_kept: bool = True,
) -> Ledger:
    """Freeze a model in `folder` for each name in `rows`. A folder that is not kept leaves no anchor behind."""
    with open_run(folder, identity, circumstances(study, measured.sandbox)) as ledger:
        if not is_finished(ledger):
            searches = SignSearches(ParallelSearches(study, ledger, measured.cohort.digests, rows), measured, progress)
            with closing(searches.models()) as results:
                for result in results:
                    freeze(ledger, measured.cohort, result, progress)
            ledger.append("run_finished", {}, key="run")
        if is_kept:
            sign_once(ledger)
        return ledger
