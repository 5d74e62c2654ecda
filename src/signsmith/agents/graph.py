"""The search, as a LangGraph graph: queries, evidence, programs, the gate, evaluation, and round again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from signsmith.agents.feedback_ablation import ablated
from signsmith.agents.graph_runner import gather, run_graph
from signsmith.agents.turns import Author, Brief, Outcome, Tools, Turn
from signsmith.boundary.ledger import Ledger
from signsmith.evidence.library import Library


class State(TypedDict):
    """Plain JSON, and no patient data: it is what checkpoints hold."""

    round: int
    queries: list[str]
    passages: list[dict[str, Any]]
    drafts: list[str]
    pending: list[dict[str, Any]]
    history: list[dict[str, Any]]


@dataclass
class SignAgent:
    brief: Brief
    author: Author
    library: Library | None
    tools: Tools
    ledger: Ledger
    check_time: Callable[[], None]  # raises BudgetSpent
    progress: Callable[[str], None]
    remembered: Sequence[Outcome] = ()  # what earlier searches tried

    def run(self, checkpoints: Path) -> None:
        """Search until the rounds or a budget run out. What it tried is in the ledger."""
        if self.ledger.find("search_ended", self.brief.search):
            return
        from langgraph.graph import END, START, StateGraph

        graph = StateGraph(State)
        steps = [self.form_queries, self.retrieve, self.write_programs, self.verify_evidence, self.evaluate]
        graph.add_sequence(steps).add_edge(START, "form_queries")
        graph.add_conditional_edges(
            "evaluate", lambda state: END if state["round"] > self.brief.rounds else "form_queries"
        )
        start = State(round=1, queries=[], passages=[], drafts=[], pending=[], history=[])
        most_steps = len(steps) * self.brief.rounds + 2
        if early := run_graph(graph, start, checkpoints, self.brief.search, most_steps, self.check_time):
            self.progress(f"{self.brief.search}: {early}")
        self.ledger.append("search_ended", {"early": early}, key=self.brief.search)

    def form_queries(self, state: State) -> dict[str, Any]:
        self.check_time()
        return {"queries": self.author.queries(self._turn(state)) if self.library else []}

    def retrieve(self, state: State) -> dict[str, Any]:
        if not (self.library and state["queries"]):
            return {}
        step, found = self._turn(state).step("queries"), self.library.search(state["queries"])
        return {"passages": gather(self.ledger, step, state["queries"], found, state["passages"])}

    def write_programs(self, state: State) -> dict[str, Any]:
        return {"drafts": self.author.programs(self._turn(state))[: self.brief.programs]}

    def verify_evidence(self, state: State) -> dict[str, Any]:
        turn, drafts = self._turn(state), enumerate(state["drafts"], 1)
        pending = [self.tools.submit(turn.step(f"program-{number}"), turn.round, source) for number, source in drafts]
        return {"pending": [each.model_dump(mode="json") for each in pending], "drafts": []}

    def evaluate(self, state: State) -> dict[str, Any]:
        outcomes = list(map(Outcome.model_validate, state["pending"]))
        if due := [each.name for each in outcomes if each.admitted]:
            self.check_time()
            self.tools.prepare(due)
        for place, outcome in enumerate(outcomes):
            if outcome.admitted:
                self.check_time()
                outcomes[place] = outcome.model_copy(update={"trial": self.tools.evaluate(outcome.name)})
        self.progress(f"{self.brief.search}, round {state['round']} of {self.brief.rounds}: {_summary(outcomes)}")
        told = [each.model_dump(mode="json") for each in ablated(outcomes, self.brief)]
        return {"history": state["history"] + told, "pending": [], "round": state["round"] + 1}

    def _turn(self, state: State) -> Turn:
        # This search's outcomes come first, since feedback refers to their signs by place.
        history = [*state["history"], *ablated(list(self.remembered), self.brief)]
        told = {"round": state["round"], "passages": state["passages"], "history": history}
        return Turn.model_validate({"brief": self.brief, **told})


def _summary(outcomes: list[Outcome]) -> str:
    ran = [each.trial.feedback for each in outcomes if each.trial.feedback and each.trial.feedback.status == "ok"]
    scores = [each.balanced_accuracy for each in ran if each.balanced_accuracy is not None]
    return f"{len(ran)} of {len(outcomes)} programs ran" + (f", best {max(scores)}% in validation" if scores else "")
