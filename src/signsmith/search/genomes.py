"""The searches for genomes: the agent's proposals, then evolution. They share no genome or feedback."""

from collections.abc import Generator, Sequence
from functools import partial
from importlib import metadata
from random import Random

import numpy as np

from signsmith.agents.genomes.proposals import GenomeBrief
from signsmith.boundary.genome_feedback import GenomeFeedback
from signsmith.classifiers.evolution.evaluator import Evaluator
from signsmith.classifiers.evolution.strategies import Evolution
from signsmith.classifiers.evolution.training_data import TrainingData
from signsmith.classifiers.evolution.trials import GenomeCandidate, GenomeTrial
from signsmith.classifiers.ood import OodDetector
from signsmith.cohort.concepts import Targets
from signsmith.errors import BudgetSpent
from signsmith.evidence.support.design import DesignChecker
from signsmith.models.vit import Manifest, ViTModel
from signsmith.networks.weights import compact, inherit
from signsmith.programs.genome import Genome
from signsmith.progress import Progress
from signsmith.runs.folder import FINAL, checkpoints_path
from signsmith.search.freezing import SearchResult
from signsmith.search.literature import open_library
from signsmith.search.parallel import ParallelSearches
from signsmith.study.settings import Study

STRATEGY_NAMES = {"halving": "evolution with halving", "ga": "the paper's genetic algorithm", "random": "random search"}


def author_label(study: Study) -> str:
    search = STRATEGY_NAMES[study.evolve.design(study.recipe).strategy]
    return f"{study.author_label}, and {search}" if study.uses_language_model else f"{search} (no language model)"


def brief_for(study: Study, targets: Targets, search: str) -> GenomeBrief:
    return GenomeBrief(
        search=search,
        task=study.task,
        targets=targets.names,
        multi_label=targets.multi_label,
        rounds=study.budget.rounds,
        genomes=study.budget.programs,
        grounded=not study.ungrounded,
        may_stack=study.evolve.stack is not None,
        **{name: getattr(study.evolve.design(study.recipe), name) for name in ("space", "folds", "epochs")},
    )


class GenomeSearches:
    def __init__(self, searches: ParallelSearches, targets: Targets, progress: Progress) -> None:
        self._searches, self._study, self._ledger = searches, searches.study, searches.ledger
        study, self._progress = searches.study, progress
        self._design, asks = study.evolve.design(study.recipe), study.uses_language_model
        self.library = open_library(study, searches.gateway, targets.names, DesignChecker(), progress) if asks else None

    def models(self, data: TrainingData) -> Generator[SearchResult, None, None]:
        """A model from each search that is not yet frozen. A failure ends the trainings, which may take an hour."""
        return self._searches.run(partial(self._search, data), data.trainers.close, closes_on_failure=True)

    def _search(self, data: TrainingData, name: str) -> SearchResult:
        design, seed = self._design, self._study.seed
        evaluator = Evaluator(data, self._searches.rows[name], design.folds, design.epochs, seed, design.most_flops)
        evaluator.record = partial(self._record, name, evaluator)
        evaluator.check = partial(self._searches.check, lambda: bool(evaluator.finished))
        early = ""
        try:
            if self._ask_agent(name, evaluator) or not evaluator.finished:
                seeds = [GenomeCandidate(genome=each.genome, origin="author") for each in evaluator.finished]
                evolution = Evolution(design.space, evaluator, Random(seed), design.population, design.generations)
                evolution.run(design.strategy, seeds)
        except BudgetSpent as reason:
            early = str(reason)
        if not evaluator.finished and evaluator.trials:  # a budget ran out during screening
            evaluator.most_flops = np.inf
            evaluator([max(evaluator.trials.values(), key=lambda trial: trial.fitness)])
        best = evaluator.best()
        self._ledger.append("search_ended", {"early": early}, key=name)
        facts = {"genome": best.id, "fitness": best.fitness}
        in_words = f", with a cross-validated F1 of {best.fitness:.3f}"
        return SearchResult(name, self._model(name, evaluator, best), evaluator.rows, facts, in_words)

    def _ask_agent(self, name: str, evaluator: Evaluator) -> bool:
        """Let the agent, if there is one, have its genomes trained. Returns whether the genetic search follows."""
        if (caller := self._searches.caller(name)) is None:
            return True
        from signsmith.agents.genomes.graph import GenomeAgent

        def train(genomes: Sequence[Genome]) -> list[GenomeFeedback]:
            evaluator([GenomeCandidate(genome=genome, origin="author") for genome in genomes])
            return [evaluator.feedback(genome) for genome in genomes]

        study, ledger = self._study, self._ledger
        # Rounds that a checkpoint lets the agent skip must still reach this evaluator, from the cache.
        rounds = [entry.data for entry in ledger.of_kind("proposals") if entry.data["search"] == name]
        for proposals in rounds:
            train([Genome.model_validate(each["genome"]) for each in proposals["proposals"] if not each["refusal"]])
        brief = brief_for(study, evaluator.data.targets, name)
        check_time = partial(self._searches.check, lambda: True)
        agent = GenomeAgent(brief, caller, self.library, ledger, train, check_time, self._progress)
        return bool(agent.run(checkpoints_path(ledger.folder, name))["evolve"])

    def _model(self, name: str, evaluator: Evaluator, best: GenomeTrial) -> ViTModel:
        study, data, genome = self._study, evaluator.data, best.genome
        cohort, targets, decision = data.cohort, data.targets, evaluator.decision(genome)
        trained = dict(data.refit(genome, best.epochs, evaluator.rows, study.seed).arrays)
        features = trained.pop("features")  # a fold's model is only scored, which needs no warning of strange images
        ood = OodDetector.fit(features, cohort.groups[evaluator.rows]) if name == FINAL else None
        trained["head.weight"] = (trained["head.weight"] * decision.slopes[:, None]).astype(np.float32)
        trained["head.bias"] = (trained["head.bias"] * decision.slopes + decision.offsets).astype(np.float32)
        identity = self._ledger.entries[0].data["identity"]
        manifest = Manifest(
            task=study.task,
            genome=genome,
            classes=() if targets.multi_label else targets.names,
            concepts=targets.names if targets.multi_label else (),
            positive=None if targets.multi_label else cohort.positive,
            **{fact: identity[fact] for fact in ("ungrounded", "author", "uses_language_model", "recipe")},
            development_images=len(evaluator.rows),
            development_fingerprint=cohort.fingerprint(evaluator.rows),
            scale=cohort.pixels.scale,
            versions={"torch": metadata.version("torch")},
        )
        weights = compact(inherit(genome, data.trunk, len(targets.names)) | trained)
        return ViTModel(manifest, weights, decision.cutoffs, ood)

    def _record(self, name: str, evaluator: Evaluator, trial: GenomeTrial) -> None:
        self._ledger.append("genome", {"search": name, **trial.model_dump()}, key=f"{name}-{trial.id}-{trial.epochs}")
        if trial.status != "ok":
            self._progress(f"{name}: genome {trial.id} failed ({trial.status})")
        elif trial.complete and trial is evaluator.finished[0]:
            self._progress(f"{name}, generation {trial.generation}: the best F1 so far is {trial.fitness:.3f}")
