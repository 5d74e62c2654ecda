"""Fits a stack on each of several sets of development rows."""

import threading
from collections.abc import Collection, Generator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from signsmith.cache import Cache
from signsmith.classifiers.stacknet.encoding import Backbone, Encodings
from signsmith.classifiers.stacknet.grid import points
from signsmith.cores import working_in_threads
from signsmith.models.inference import Inputs
from signsmith.models.signs import SignModel
from signsmith.networks.weights import Weights
from signsmith.progress import Progress, silent
from signsmith.search.backbone import Basis
from signsmith.search.development import Development
from signsmith.search.freezing import SearchResult
from signsmith.search.measured_cohort import MeasuredCohort
from signsmith.search.parallel import check_stop
from signsmith.search.sandboxes import open_trainers
from signsmith.search.stack_builder import StackBuilder
from signsmith.study.settings import Study

TRAININGS = "trainings"  # under private/, until the stacks are frozen


def signs_search(stack: str) -> str:
    """The name of the search for a stack's signs."""
    return f"{stack}-signs"


@dataclass(frozen=True)
class StackSearches:
    study: Study
    measured: MeasuredCohort
    cache: Cache  # of the images' encodings
    private: Path
    progress: Progress = silent
    stop: threading.Event | None = None

    def models(
        self, basis: Basis, rows: Mapping[str, np.ndarray], signs: Mapping[str, SignModel], folds: Collection[str] = ()
    ) -> Generator[SearchResult, None, None]:
        """A stack for each name in `rows`, with the model of signs that was developed on those rows, if any.

        `folds` names the stacks that are only to be tested: each also holds the classifiers that it is compared with,
        and leaves out the networks that all of them share.
        """
        study, cohort, check = self.study, self.measured.cohort, partial(check_stop, self.stop)

        def build(name: str) -> SearchResult:
            data = Development(self.measured, rows[name], study.method, study.seed)
            stack = builder.build(data, own := signs.get(name), compared=name in folds)
            facts = {"signs": len(own.signs) if own else 0}
            return SearchResult(name, replace(stack, backbone=None) if name in folds else stack, rows[name], facts)

        with working_in_threads(), open_trainers(study) as trainers:
            encodings = Encodings(basis.backbone, cohort.pixels, trainers, self.cache, self.progress, check)
            encodings.fill(np.concatenate(list(rows.values())))
            builder = StackBuilder(study, basis, encodings, trainers, self.private / TRAININGS, check)
            if is_paper := study.recipe == "paper":  # one of these keeps every worker busy
                count = len(cohort.classes) * sum(each.folds for each in points(study.stack))
                epochs = study.stack.epochs
                self.progress(f"Each of {len(rows)} stacks fine-tunes up to {count:,} ViTs for {epochs} epochs")
            for result in map(build, rows) if is_paper else trainers.each(build, rows):
                check()
                yield result

    def inputs(self, rows: np.ndarray) -> Inputs:
        """These rows as a model's `infer` takes them, with no image encoded twice."""

        def encodings(backbone: Backbone) -> Weights:
            with open_trainers(self.study) as trainers:  # which start only if the cache lacks an image
                return Encodings(backbone, self.measured.cohort.pixels, trainers, self.cache).read(rows)

        return replace(self.measured.inputs(rows), encodings=encodings)
