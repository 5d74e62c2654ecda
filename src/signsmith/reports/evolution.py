"""What an evolved run did, read from its ledger alone."""

from pathlib import Path

from signsmith.agents.genomes.proposals import Proposal
from signsmith.classifiers.evolution.trials import GenomeTrial
from signsmith.metrics.multi_label import TargetScores
from signsmith.programs.genome import Genome
from signsmith.reports import evolution_plots as plots
from signsmith.reports.pages import write_page
from signsmith.reports.results import JobResult
from signsmith.reports.run_log import RunLog
from signsmith.runs.folder import FINAL
from signsmith.storage import Record


class SearchSummary(Record):
    name: str
    genomes: int
    trained_in_full: int
    failed: int
    teraflops: float
    best: GenomeTrial


class EvolveResult(JobResult):
    macro_f1: float  # held out, the mean over sites or folds
    interval: tuple[float, float]
    scores: TargetScores
    genome: Genome  # the final model's
    searches: list[SearchSummary]
    stack: Path | None  # StackNet's run, if one was built


class EvolutionLog(RunLog):
    def trials(self, search: str) -> list[GenomeTrial]:
        recorded = (dict(entry.data) for entry in self.of_kind("genome"))
        return [GenomeTrial.model_validate(fields) for fields in recorded if fields.pop("search") == search]

    def proposals(self, search: str) -> list[Proposal]:
        rounds = (entry.data for entry in self.of_kind("proposals") if entry.data["search"] == search)
        return [Proposal.model_validate(each) for written in rounds for each in written["proposals"]]

    def plots(self, search: str = FINAL) -> dict[str, plots.Plot]:
        """The arguments of the macro `both` in `evolution-plots.html`. They can be had while the search goes on."""
        trials = self.trials(search)
        complete = [each for each in trials if each.complete]
        name = max(complete, key=lambda each: (each.fitness, -each.flops)).id if complete else ""
        return {"lineage": plots.lineage(trials, name), "cost": plots.f1_against_cost(trials, name)}

    @property
    def wants_stack(self) -> bool:
        """Unless the final search's agent decided against it."""
        return all(entry.data["stack"] for entry in self.of_kind("agent_ended") if entry.key == FINAL)

    def _summary(self, name: str) -> SearchSummary:
        trials = self.trials(name)
        return SearchSummary(
            name=name,
            genomes=len({trial.id for trial in trials}),
            trained_in_full=sum(trial.complete and trial.status == "ok" for trial in trials),
            failed=sum(trial.status != "ok" for trial in trials),
            teraflops=round(sum(trial.flops for trial in trials) / 1e12, 4),
            best=next(trial for trial in trials if trial.complete and trial.id == self.frozen[name]["genome"]),
        )

    def notes(self) -> list[str]:
        reasons = sorted({entry.data["early"] for entry in self.of_kind("agent_ended")} - {""})
        notes = super().notes() + [f"{reason} The agent ended early." for reason in reasons]
        if failed := sum(entry.data["status"] != "ok" for entry in self.of_kind("genome")):
            notes.append(f"{failed} of the genomes ran out of time or memory, or diverged, and were given no fitness.")
        return notes

    def outcome(self) -> EvolveResult:
        scores = TargetScores.model_validate(self.latest("target_scores"))
        headline, searches = scores.overall["macro_f1"], list(map(self._summary, self.frozen))
        return EvolveResult(
            **self.job_facts(),
            macro_f1=headline.value,
            interval=(headline.low, headline.high),
            scores=scores,
            genome=searches[-1].best.genome,
            searches=searches,
            stack=None,
        )

    def write_report(self) -> Path:
        forecast = self.latest("forecast")
        return write_page(self, "evolution.html", result=self.outcome(), forecast=forecast, describe=plots.describe)
