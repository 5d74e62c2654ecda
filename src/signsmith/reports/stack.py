"""What a run of `stack` did, read from its ledger and model alone, and its report."""

import functools
from pathlib import Path

from signsmith.metrics.comparison import Comparison
from signsmith.metrics.held_out import Scores
from signsmith.metrics.subgroups import SubgroupScores
from signsmith.models.loading import load_model
from signsmith.models.stack import STACK, StackModel
from signsmith.reports.pages import by_importance, write_page
from signsmith.reports.results import JobResult
from signsmith.reports.run_log import REPORT, RunLog
from signsmith.runs.folder import model_path


class StackResult(JobResult):
    balanced_accuracy: float  # held out, the mean over sites or folds
    interval: tuple[float, float]
    scores: Scores
    subgroups: list[SubgroupScores]
    comparisons: dict[str, Comparison]  # stack, single, only-INPUT and without-INPUT
    inputs: tuple[str, ...]
    signs: list[str]
    concepts: list[str]


class StackLog(RunLog):
    @functools.cached_property
    def stack(self) -> StackModel:
        model = load_model(model_path(self.folder))
        assert isinstance(model, StackModel)
        return model

    def notes(self) -> list[str]:
        own = [entry.data["note"] for kind in ("base_overlaps", "signs_left_out") for entry in self.of_kind(kind)]
        return own + super().notes() + self.latest("literature").get("notes", [])

    def outcome(self) -> StackResult:
        scores, model = Scores.model_validate(self.latest("scores")), self.stack
        headline = scores.overall["balanced_accuracy"]
        return StackResult(
            **self.job_facts(),
            balanced_accuracy=headline.value,
            interval=(headline.low, headline.high),
            scores=scores,
            subgroups=self.subgroups,
            comparisons=self.latest("comparisons"),
            inputs=model.manifest.meta_classifiers[STACK].inputs,
            signs=[sign.name for sign in model.sign_model.signs] if model.sign_model else [],
            concepts=list(model.concepts),
        )

    def write_report(self) -> Path:
        manifest, result = self.stack.manifest, self.outcome()
        weights = dict(zip(result.inputs, self.stack.arrays.get(f"judges.{STACK}.blend", ()), strict=False))
        about = {"manifest": manifest, "classes": manifest.classes, "signs": by_importance(manifest.signs)}
        return write_page(self, "stack.html", REPORT, result=result, weights=weights, **about)
