"""The images' side of a study, which any number of searches and runs may share: cohort, sandbox, measurements."""

from pathlib import Path

from signsmith.cache import Cache
from signsmith.cohort.cohort import Cohort
from signsmith.programs.toolkit import Scene
from signsmith.runs import registry
from signsmith.sandbox.pool import Sandbox
from signsmith.search.measurements import Measurements
from signsmith.search.rehearsal import Rehearsals

IMAGES_TO_TELL_COLOUR = 5


class MeasuredCohort:
    def __init__(self, cohort: Cohort, sandbox: Sandbox, cache: Path | None = None) -> None:
        """`cache` lies in a run's `private/`, so that deleting the run deletes every value. Later runs copy from it."""
        self.cohort, self.sandbox = cohort, sandbox
        earlier = registry.exchange_caches(cache.absolute(), cohort.digests) if cache else []
        if not earlier:
            sandbox.start()
        self.cache = Cache(cache, earlier)
        self.measurements = Measurements(cohort, sandbox, self.cache)
        self._rehearsals = {grey: Rehearsals(sandbox, self.cache, grey) for grey in (False, True)}

    def rehearsals_like(self, rows: list[int]) -> Rehearsals:
        """In grey if most of these images are."""
        sample = rows[:IMAGES_TO_TELL_COLOUR]
        return self._rehearsals[2 * sum(Scene(self.cohort.pixels[row]).is_greyscale for row in sample) > len(sample)]
