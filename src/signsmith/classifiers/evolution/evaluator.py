"""Algorithm 2: each genome's cross-validated F1 on one search's development data, trained once and cached by hash."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from signsmith.boundary.feedback import SMALLEST_CLASS, rounded
from signsmith.boundary.genome_feedback import CURVE_POINTS, MAX_LOSS, GenomeFeedback, TargetFeedback
from signsmith.classifiers.evolution.calibration import CalibratedRule
from signsmith.classifiers.evolution.training_data import TrainingData
from signsmith.classifiers.evolution.trials import GenomeCandidate, GenomeTrial, has_trained_weights, trial_flops
from signsmith.cohort.grouping import Grouping
from signsmith.errors import BudgetSpent
from signsmith.metrics.multi_label import f1, macro_f1, tallies
from signsmith.programs.genome import Genome
from signsmith.sandbox.tasks import Outcome, TaskFault, required


@dataclass(frozen=True)
class OutOfFold:
    """In the order of the evaluator's `rows`."""

    logits: np.ndarray  # (1 + epochs, rows, targets)
    losses: np.ndarray


@dataclass
class Evaluator:
    """A `Fitness`. `record` hears of each new trial, and `check` may raise before any is begun."""

    data: TrainingData
    development: np.ndarray
    folds: int
    epochs: int
    seed: int
    most_flops: float = np.inf
    record: Callable[[GenomeTrial], None] = lambda _: None
    check: Callable[[], None] = lambda: None
    trials: dict[tuple[str, int], GenomeTrial] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        grouping = Grouping(self.data.cohort, self.development, self.seed)
        dealt = grouping.deal(self.folds)
        self._sides = [grouping.sides(dealt == fold) for fold in np.unique(dealt)]
        self.rows = np.concatenate([check for _, check in self._sides])
        self._present = self.data.targets.present[self.rows]
        self._results: dict[tuple[str, int], OutOfFold | TaskFault] = {}

    def __call__(self, candidates: list[GenomeCandidate], epochs: int | None = None) -> list[GenomeTrial]:
        keys = [self._key(each.genome, epochs) for each in candidates]
        new = {key: each for key, each in reversed(list(zip(keys, candidates, strict=True))) if key not in self.trials}
        due: list[tuple[str, int]] = []
        spent = sum(trial.flops for trial in self.trials.values())
        for key in dict.fromkeys(key for key in keys if key in new):
            spent += trial_flops(new[key].genome, key[1], len(self.rows), len(self._sides))
            if spent > self.most_flops and (due or self.finished):
                break
            due.append(key)
        if due:
            self.check()
            self._train({key: new[key] for key in due})
        if len(due) < len(new):
            raise BudgetSpent("The budget of compute is spent.")
        # A genome that a search meets again keeps the lineage of its first appearance.
        return [self.trials[key] for key in keys]

    @property
    def finished(self) -> list[GenomeTrial]:
        """The genomes that were trained in full, the fittest first, and the cheaper first among equals."""
        done = (trial for trial in self.trials.values() if trial.complete and trial.status == "ok")
        return sorted(done, key=lambda trial: (-trial.fitness, trial.flops))

    def best(self) -> GenomeTrial:
        for result in () if self.finished else self._results.values():
            if isinstance(result, TaskFault):
                required(result, "No genome could be trained. The first")
        return self.finished[0]

    def decision(self, genome: Genome) -> CalibratedRule:
        result = self._results[self._key(genome)]
        assert isinstance(result, OutOfFold)
        return self._decision(result.logits[-1])

    def feedback(self, genome: Genome) -> GenomeFeedback:
        """For a genome that was trained in full."""
        if isinstance(result := self._results[self._key(genome)], TaskFault):
            return GenomeFeedback(status=result.kind)
        targets, present = self.data.targets, self._present
        shown = targets.patients(self.data.cohort, self.rows) >= SMALLEST_CLASS
        if not shown.any():
            return GenomeFeedback(status="ok", targets=(None,) * len(shown))
        stages = [self._decision(logits).calls(logits) for logits in _thinned(result.logits)]
        curve = [_percent(macro_f1(present[:, shown], calls[:, shown])) for calls in stages]
        counts = tallies(present, stages[-1]).T if targets.multi_label else present.T.astype(int) @ stages[-1]
        told = zip(f1(present, stages[-1]), counts, shown, strict=True)
        return GenomeFeedback(
            status="ok",
            macro_f1=curve[-1],
            targets=tuple(
                TargetFeedback(f1=_percent(score), confusion=tuple(map(rounded, row))) if is_shown else None
                for score, row, is_shown in told
            ),
            training_loss=tuple(min(MAX_LOSS, _percent(loss)) for loss in _thinned(result.losses)),
            validation_f1=tuple(curve),
        )

    def _key(self, genome: Genome, epochs: int | None = None) -> tuple[str, int]:
        if not has_trained_weights(genome):
            return genome.varied(learning_rate=1e-4).digest, 0  # no rate is ever used
        return genome.digest, self.epochs if epochs is None else min(epochs, self.epochs)

    def _train(self, due: dict[tuple[str, int], GenomeCandidate]) -> None:
        # Untrained, a network's features are the same in every fold, so one task serves them all.
        shares = {key: [[side] for side in self._sides] if key[1] else [self._sides] for key in due}
        work = [(due[key].genome, key[1], sides) for key in due for sides in shares[key]]
        outcomes = self.data.trainers.each(lambda each: self.data.fit(*each, self.seed), work)
        for key, candidate in due.items():
            result = self._results[key] = _joined([next(outcomes) for _ in shares[key]])
            self.trials[key] = GenomeTrial(
                **{name: getattr(candidate, name) for name in GenomeCandidate.model_fields},
                epochs=key[1],
                complete=key == self._key(candidate.genome),
                status=result.kind if isinstance(result, TaskFault) else "ok",
                fitness=0 if isinstance(result, TaskFault) else self._fitness(result.logits[-1]),
                flops=trial_flops(candidate.genome, key[1], len(self.rows), len(self._sides)),
            )
            self.record(self.trials[key])

    def _fitness(self, logits: np.ndarray) -> float:
        """The paper's equation 3."""
        edges = np.cumsum([len(check) for _, check in self._sides])[:-1]
        folds = zip(np.split(self._present, edges), np.split(self._decision(logits).calls(logits), edges), strict=True)
        return round(float(np.mean([np.nan_to_num(macro_f1(*fold)) for fold in folds])), 4)

    def _decision(self, logits: np.ndarray) -> CalibratedRule:
        return CalibratedRule.fit(logits, self._present, self.data.targets.multi_label)


def _joined(outcomes: Sequence[Outcome | TaskFault]) -> OutOfFold | TaskFault:
    logits: list[np.ndarray] = []
    losses: list[list[float]] = []
    for outcome in outcomes:
        if isinstance(outcome, TaskFault):
            return outcome
        logits += outcome.arrays.values()
        losses += outcome.facts["losses"]
    joined = OutOfFold(np.concatenate(logits, 1), np.mean(losses, 0))
    if not (np.isfinite(joined.logits).all() and np.isfinite(joined.losses).all()):
        return TaskFault("error", "Its training diverged.")
    return joined


def _thinned(curve: np.ndarray) -> np.ndarray:
    return curve[np.linspace(0, len(curve) - 1, min(len(curve), CURVE_POINTS)).round().astype(int)]


def _percent(share: float | np.ndarray) -> int:
    return round(100 * float(share))
