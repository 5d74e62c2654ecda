"""Which arms and units a plan asks for."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from signsmith.cohort.cohort import Cohort
from signsmith.cohort.splits import Fold
from signsmith.errors import InputError
from signsmith.evals.arms import Arm, Unit
from signsmith.evals.baselines import Bench, baseline_arms
from signsmith.evals.plan import Plan
from signsmith.evals.shifts import PLAIN, SHIFTS
from signsmith.evals.sign_arms import sign_arms
from signsmith.evals.sign_searches import ArmSearches, basis_of
from signsmith.study.settings import Study


class Lineup:
    def __init__(
        self, study: Study, plan: Plan, cohort: Cohort, private: Path, searches: Callable[[], ArmSearches]
    ) -> None:
        self._study, self._plan = study, plan
        self.basis = basis_of(study, cohort.classes)
        offered = [*baseline_arms(Bench(study, plan, cohort, private)), *sign_arms(study, plan, self.basis, searches)]
        names = [arm.description.name for arm in offered]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two arms would be named {twice[0]}. Name each encoder and author once.")
        known = sorted({name for arm in offered for name in _names(arm)})
        for name in plan.arms:
            if name.lower() not in known:
                near = difflib.get_close_matches(name.lower(), known, 1)
                advice = f"did you mean {near[0]}?" if near else f"there are {', '.join(known)}."
                raise InputError(f"There is no arm or group {name!r}; {advice}")
        wanted = {name.lower() for name in plan.arms}
        self.arms = [arm for arm in offered if not wanted or wanted & _names(arm)]

    def units(self, arm: Arm, folds: Sequence[Fold]) -> Iterator[Unit]:
        for fraction in self._plan.fractions[::-1] if arm.stressed else (1.0,):
            for repeat in range(1 if arm.once else self._plan.seeds):
                yield from (Unit(fraction, (self._study.seed + repeat) % 2**31, fold) for fold in folds)

    def shifts(self, arm: Arm, unit: Unit) -> list[str]:
        """What the unit is to be scored under."""
        if self._plan.validation_only:
            return []
        return [PLAIN, *SHIFTS] if self._plan.shifts and arm.stressed and unit.fraction == 1 else [PLAIN]


def _names(arm: Arm) -> set[str]:
    return {name.lower() for name in (arm.description.name, arm.description.group, *arm.description.aliases)}
