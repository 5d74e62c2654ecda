"""The search, as a LangGraph graph: queries, evidence, programs, the gate, evaluation, and round again."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from signsmith.agents.feedback_ablation import ablated
from signsmith.agents.gate import Gate, read_admission
from signsmith.agents.turns import Author, Brief, Outcome, Tools, Turn
from signsmith.boundary.ledger import Ledger
from signsmith.errors import BudgetSpent, RunFailure
from signsmith.evidence.library import Library, Passage

if TYPE_CHECKING:
    from langgraph.graph import StateGraph

MAX_PASSAGES = 40


class State(TypedDict):
    """Plain JSON, and no patient data: it is what checkpoints hold."""

    round: int
    queries: list[str]
    passages: list[dict[str, Any]]
    drafts: list[str]
    pending: list[dict[str, Any]]
    history: list[dict[str, Any]]


def run_graph(
    graph: "StateGraph", start: Any, checkpoints: Path, thread: str, steps: int, check_time: Callable[[], None]
) -> str:
    """Run a graph, or resume it from its last checkpoint. Returns why it ended early, if a budget ran out.

    Tracing stays off whatever the environment says.
    """
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langsmith import tracing_context

    for retired in ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"):  # LangChain refuses to run while one is set
        os.environ.pop(retired, None)
    checkpoints.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(checkpoints, check_same_thread=False)) as connection, tracing_context(enabled=False):
        saver = SqliteSaver(connection, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        config: Any = {"configurable": {"thread_id": thread}, "recursion_limit": steps}
        compiled = graph.compile(checkpointer=saver)
        try:
            try:
                compiled.invoke(None if compiled.get_state(config).values else start, config, durability="sync")
            except RunFailure:
                check_time()  # a call is broken off when time runs out
                raise
        except BudgetSpent as reason:
            return str(reason)
    return ""


def gather(
    ledger: Ledger, step: str, queries: list[str], found: list[Passage], held: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Record a retrieval. Returns its passages, and then as many of the earlier ones as there is room for."""
    new = [passage.model_dump(mode="json") for passage in found]
    ledger.append("retrieval", {"queries": queries, "sources": sorted({each["source"] for each in new})}, key=step)
    return (new + [each for each in held if each not in new])[:MAX_PASSAGES]


@dataclass
class Search:
    brief: Brief
    author: Author
    library: Library | None
    gate: Gate
    tools: Tools
    ledger: Ledger
    check_time: Callable[[], None]  # raises BudgetSpent
    progress: Callable[[str], None]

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
        turn, pending = self._turn(state), []
        for number, source in enumerate(state["drafts"], 1):
            name = turn.step(f"program-{number}")
            admission = self.gate.admit(name, self.brief.search, turn.round, source, self.tools)
            outcome = Outcome(
                name=name,
                round=turn.round,
                source=source,
                problem=admission.problem,
                refused={each.sign.name: each.refusal for each in admission.decisions if each.refusal},
                admitted=tuple(each.sign.name for each in admission.admitted),
            )
            pending.append(outcome.model_dump(mode="json"))
        return {"pending": pending, "drafts": []}

    def evaluate(self, state: State) -> dict[str, Any]:
        outcomes = list(map(Outcome.model_validate, state["pending"]))
        programs = {
            place: [each.sign for each in read_admission(self.ledger.folder, outcome.name).admitted]
            for place, outcome in enumerate(outcomes)
            if outcome.admitted
        }
        if programs:
            self.check_time()
            self.tools.prepare(list(programs.values()))
        for place, signs in programs.items():
            self.check_time()
            trial = self.tools.evaluate(outcomes[place].name, signs)
            outcomes[place] = outcomes[place].model_copy(update={"trial": trial})
        self.progress(f"{self.brief.search}, round {state['round']} of {self.brief.rounds}: {_summary(outcomes)}")
        told = [each.model_dump(mode="json") for each in ablated(outcomes, self.brief)]
        return {"history": state["history"] + told, "pending": [], "round": state["round"] + 1}

    def _turn(self, state: State) -> Turn:
        told = {"round": state["round"], "passages": state["passages"], "history": state["history"]}
        return Turn.model_validate({"brief": self.brief, **told})


def _summary(outcomes: list[Outcome]) -> str:
    ran = [each.trial.feedback for each in outcomes if each.trial.feedback and each.trial.feedback.status == "ok"]
    scores = [each.balanced_accuracy for each in ran if each.balanced_accuracy is not None]
    return f"{len(ran)} of {len(outcomes)} programs ran" + (f", best {max(scores)}% in validation" if scores else "")
