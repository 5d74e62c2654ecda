"""The arms that use no signs: every module here that defines `arms(bench)`.

Nothing here depends on the toolkit or the catalogue, so their results outlive both.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from signsmith.cache import Cache, key_of
from signsmith.cohort.cohort import Cohort
from signsmith.discovery import modules_defining
from signsmith.errors import SignsmithError
from signsmith.evals.arms import Arm, Description, Unavailable
from signsmith.evals.plan import Plan
from signsmith.evals.shifts import PLAIN, shifted
from signsmith.evals.tuning import FAMILIES, Values, tuned
from signsmith.extras import require_extra
from signsmith.networks.checkpoints import Checkpoint
from signsmith.networks.preprocessing import Embed
from signsmith.study.settings import Study

VERSION = 1  # of the baselines' recipes: raising it has stored results redone
FEATURES_VERSION = 1
BATCH = 16


@dataclass(frozen=True)
class Bench:
    """What a baseline is given. It loads libraries and weights only once one of its arms is fitted."""

    study: Study
    plan: Plan
    cohort: Cohort
    private: Path

    def checkpoint(self, name: str) -> Checkpoint:
        return Checkpoint(name, self.study.network.offline)

    def features(self, arm: Description, load: Callable[[], Embed]) -> Values:
        """A vector for each image, kept under `private/` for all folds. `load` is called only if one is missing."""
        path = self.private / "features" / f"{key_of([FEATURES_VERSION, arm.digest])[:16]}.sqlite"
        embed, cache = functools.cache(load), functools.cache(lambda: Cache(path))

        def vectors(rows: np.ndarray, shift: str = PLAIN) -> np.ndarray:
            cohort = shifted(self.cohort, shift)
            keys = {row: f"{shift} {cohort.digests[row]}" for row in rows}
            known = {key: vector for key in keys.values() if (vector := cache().get(key))}
            missing = sorted({key: row for row, key in keys.items() if key not in known}.items())
            for start in range(0, len(missing), BATCH):
                batch = dict(missing[start : start + BATCH])
                made = embed()([cohort.pixels[row] for row in batch.values()]).astype(np.float32)
                cache().put(new := dict(zip(batch, map(bytes, made), strict=True)))
                known |= new
            return np.stack([np.frombuffer(known[keys[row]], np.float32) for row in rows])

        return vectors

    def on_features(self, arm: Description, family: str, load: Callable[[], Embed]) -> Arm:
        """A learner of `FAMILIES`, tuned on a vector for each image."""
        fit = functools.partial(tuned, FAMILIES[family], self.cohort, self.features(arm, load))
        return Arm(arm, fit, stressed=arm.group == "baselines")


@contextmanager
def loading_network() -> Iterator[None]:
    """For a function that imports torch and loads a checkpoint. If either cannot be had, its arm is not run."""
    try:
        require_extra("torch")
        yield
    except (SignsmithError, ImportError) as cause:
        raise Unavailable(str(cause)) from None


def baseline_arms(bench: Bench) -> Iterator[Arm]:
    for name in modules_defining(__name__, "arms"):
        yield from import_module(f"{__name__}.{name}").arms(bench)
