"""What a run did, read from its ledger and models alone: nothing here needs `private/`."""

import functools
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from signsmith.agents.steps import replies_by_round
from signsmith.boundary.ledger import Entry, feedback_bits, read_entries
from signsmith.boundary.signature import anchor_path
from signsmith.cohort.summary import CohortSummary
from signsmith.cohort.words import first_few
from signsmith.metrics.held_out import Scores
from signsmith.metrics.no_result import no_result_notes
from signsmith.metrics.subgroups import SubgroupScores
from signsmith.models.loading import load_signs
from signsmith.models.signs import SignModel
from signsmith.reports.results import RoundSummary, RunResult, SignSummary, Usage
from signsmith.runs.folder import FINAL, PRIVATE, model_path, require_run
from signsmith.runs.skipped_literature import read_skipped
from signsmith.search.candidates import read_candidates

REPORT, MODEL_CARD, GALLERY = "report.html", "model-card.html", f"{PRIVATE}/gallery.html"


class RunLog:
    def __init__(self, folder: Path) -> None:
        self.folder, self.entries = folder, read_entries(require_run(folder))
        self.started = self.entries[0]
        self.identity = self.started.data["identity"]

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == kind]

    def latest(self, kind: str) -> dict[str, Any]:
        return entries[-1].data if (entries := self.of_kind(kind)) else {}

    @property
    def circumstances(self) -> dict[str, Any]:
        return self.latest("run_resumed") or self.started.data

    @functools.cached_property
    def frozen(self) -> dict[str, dict[str, Any]]:
        """By search, the final one last."""
        entries = sorted(self.of_kind("frozen"), key=lambda entry: _search_order(entry.key))
        return {entry.key: entry.data for entry in entries}

    @functools.cached_property
    def cohort(self) -> CohortSummary:
        return CohortSummary.model_validate(self.latest("cohort"))

    @functools.cached_property
    def scores(self) -> Scores | None:
        return Scores.model_validate(stored) if (stored := self.latest("scores")) else None

    @property
    def subgroups(self) -> list[SubgroupScores]:
        return list(map(SubgroupScores.model_validate, self.latest("subgroups").get("columns", ())))

    @functools.cached_property
    def model(self) -> SignModel | None:
        return load_signs(model_path(self.folder)) if FINAL in self.frozen else None

    @functools.cached_property
    def programs(self) -> list[dict[str, Any]]:
        """Each program with its trial, by search and then in the order written."""
        found = sorted(read_candidates(self.folder, self.entries), key=lambda each: _search_order(each.search))
        return [{"name": each.name, **each.summary} for each in found]

    @property
    def left_out(self) -> dict[str, str]:
        return dict(self.frozen.get(FINAL, {}).get("left_out", {}))

    def rounds(self) -> list[RoundSummary]:
        requests = replies_by_round(self.entries, "programs")
        summaries = []
        for number in sorted({program["round"] for program in self.programs} | set(requests)):
            programs = [program for program in self.programs if program["round"] == number]
            scored = [each["balanced_accuracy"] for each in programs if each["balanced_accuracy"] is not None]
            summaries.append(
                RoundSummary(
                    round=number,
                    asked=requests[number] * self.identity["programs"] or len(programs),
                    written=len(programs),
                    ran=sum(program["status"] == "ok" for program in programs),
                    usable_signs=sum(program["usable"] for program in programs),
                    best_validation=max(scored, default=None),
                    **{
                        name: sum(each[name] for each in programs)
                        for name in ("signs", "citations", "citations_verified")
                    },
                )
            )
        return summaries

    def usage(self) -> Usage:
        replies, sent = [entry.data for entry in self.of_kind("reply")], self.of_kind("outbound")
        completions, prices = [reply["completion"] for reply in replies], [reply["dollars"] for reply in replies]
        return Usage(
            calls=len(replies),
            input_tokens=sum(each["input_tokens"] for each in completions),
            output_tokens=sum(each["output_tokens"] for each in completions),
            tokens_estimated=any(each["tokens_estimated"] for each in completions),
            dollars=None if None in prices else round(sum(prices), 4),
            unusable_replies=Counter(each["stop"] for each in completions if each["stop"] != "complete"),
            messages_sent=len(sent),
            feedback_bits=feedback_bits(sent),
            feedback_bits_in_all_runs=self.latest("totals").get("feedback", 0),
            feedback_bits_limit=self.circumstances["budget"]["feedback_bits"],
        )

    def notes(self) -> list[str]:
        """What a reader should know before trusting the score."""
        notes = [*self._doubts(), *self.latest("sealed").get("notes", []), *self.cohort.warnings, *self.cohort.notes]
        notes += no_result_notes(text for each in self.of_kind("test_scored") for text in each.data.get("problems", []))
        if self.identity.get("program"):
            by_reason = defaultdict(list)
            own = read_candidates(self.folder, self.entries, FINAL)[:1]  # the catalogue's may follow it
            written = {each.sign.name for program in own for each in program.admission.decisions}
            for name, reason in self.left_out.items():
                if name in written:
                    by_reason[reason].append(name)
            notes += [f"Left out of your program: {first_few(names)}. {reason}" for reason, names in by_reason.items()]
        ended, frozen = self.of_kind("search_ended"), self.frozen
        for reason, count in sorted(Counter(entry.data["early"] for entry in ended if entry.data["early"]).items()):
            notes.append(f"{reason} {count} of {len(ended)} searches ended early, with the best that they had.")
        if empty := sorted(entry.key for entry in ended if entry.key not in frozen):
            is_partial = self.scores and any(fold.name not in frozen for fold in self.cohort.folds)
            partial = " The score covers the other folds only." if is_partial else ""
            notes.append(f"No program with a usable sign was written in {', '.join(empty)}.{partial}")
            if failed := [each for each in self.programs if each["search"] in empty]:
                notes.append(f"The last program tried there failed: {_cause(failed[-1])}.")
        for stop, count in sorted(self.usage().unusable_replies.items()):
            fate = "could not be used" if stop == "refused" else "ended early, and only what was finished was used"
            notes.append(f"{count} of the language model's replies {fate} ({stop}).")
        if (openings := self.latest("totals").get("opening", 0)) > 1:
            notes.append(
                f"These images have been opened as test data up to {openings} times on this machine. "
                "If settings were chosen between openings, the score is optimistic."
            )
        return notes

    def _doubts(self) -> list[str]:
        """Whether the held-out score shows anything."""
        cohort, score = self.cohort, self.latest("scores").get("overall", {}).get("balanced_accuracy")
        if not score:
            return []
        if score["low"] <= cohort.chance:
            return [
                f"The score is not clearly better than guessing, which gives {cohort.chance:.0%}. Do not use the model."
            ]
        shortcuts = {"site": cohort.site_predicts_class or 0, "image size": cohort.size_predicts_class}
        return [
            f"The score is not clearly better than the {alone:.0%} that the {fact} alone gives."
            for fact, alone in shortcuts.items()
            if score["low"] <= alone
        ]

    def job_facts(self) -> dict[str, Any]:
        """The fields of `JobResult`."""
        final = self.frozen.get(FINAL)
        return {
            **{name: self.identity[name] for name in ("task", "author", "uses_language_model", "ungrounded", "recipe")},
            "sandbox": self.circumstances["sandbox"],
            "test_openings": self.latest("totals").get("opening", 0),
            "usage": self.usage(),
            "notes": self.notes(),
            "skipped_literature": read_skipped(self.folder),
            "model": model_path(self.folder) if final else None,
            "fingerprint": final["fingerprint"] if final else None,
            "report": self.folder / REPORT,
            "ledger": require_run(self.folder),
            "anchor": anchor_path(self.started.data["run"]),
        }

    def result(self) -> RunResult:
        headline = self.scores.overall["balanced_accuracy"] if self.scores else None
        retained = self.model.manifest.signs if self.model else ()
        return RunResult(
            status="finished" if self.model else "no_model",
            classes=self.identity["classes"],
            **self.job_facts(),
            balanced_accuracy=headline.value if headline else None,
            interval=(headline.low, headline.high) if headline else None,
            scores=self.scores,
            subgroups=self.subgroups,
            signs=[
                SignSummary(
                    name=each.sign.name,
                    definition=each.sign.definition,
                    importance=each.importance,
                    quote=each.verdict.quote if each.verdict else None,
                    source=each.verdict.source.id if each.verdict and each.verdict.source else None,
                    flags=each.findings.flags,
                )
                for each in sorted(retained, key=lambda each: -each.importance)
            ],
            left_out=self.left_out,
            rounds=self.rounds(),
            model_card=self.folder / MODEL_CARD,
        )


def _search_order(search: str) -> tuple[bool, int, str]:
    return search == FINAL, len(search), search


def _cause(program: dict[str, Any]) -> str:
    outcome = program["status"].replace("_", " ") if program["admitted"] else "the gate admitted none of its signs"
    return str(program["problem"] or program["error"] or outcome)
