"""The genome agent, as a LangGraph graph: read, propose, train, and round again; then the genetic search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph

from signsmith.agents.genomes.prompting import genomes_prompt, system_prompt
from signsmith.agents.genomes.proposals import GenomeBrief, GenomeReply, Next, Proposal, admit, read_reply
from signsmith.agents.graph_runner import gather, run_graph
from signsmith.agents.spending import Caller
from signsmith.agents.steps import step_name
from signsmith.boundary.genome_feedback import GenomeFeedback, genome_capacity_bits
from signsmith.boundary.ledger import Ledger
from signsmith.evidence.library import Library
from signsmith.programs.genome import Genome

PASSAGES = 20
REPLY_TOKENS = 2500  # as a rule
FIRST_QUERIES = (
    "vision transformer layers attention heads MLP dimension dropout",
    "best-performing evolved transformer architecture",
    "fine-tuning pre-trained model full and gradual unfreezing of layers",
    "frozen pretrained encoder linear probe with little data, overfitting",
    "multi-scale features global average pooling",
    "learning rate batch size",
)
UNREADABLE = "The reply held no JSON object of the shape asked for."
CUT = "The reply was cut at the limit of its length, which counts thinking too. Only finished genomes were kept."


class State(TypedDict):
    """Plain JSON, and no patient data: it is what checkpoints hold."""

    round: int
    queries: list[str]
    passages: list[dict[str, Any]]
    history: list[dict[str, Any]]
    next: Next
    stack: bool


@dataclass
class GenomeAgent:
    """Its one tool is `train`. What it decides about the genetic search and StackNet is in `agent_ended`."""

    brief: GenomeBrief
    caller: Caller
    library: Library | None
    ledger: Ledger
    train: Callable[[Sequence[Genome]], list[GenomeFeedback]]
    check_time: Callable[[], None]  # raises BudgetSpent
    progress: Callable[[str], None]

    def run(self, checkpoints: Path) -> dict[str, Any]:
        search = self.brief.search
        if not self.ledger.find("agent_ended", search):
            graph, steps = StateGraph(State), [self.retrieve, self.propose, self.evaluate]
            graph.add_sequence(steps).add_edge(START, "retrieve").add_node(self.conclude).add_edge("conclude", END)
            graph.add_conditional_edges("evaluate", self._route)
            queries = [*FIRST_QUERIES, self.brief.task]
            start = State(round=1, queries=queries, passages=[], history=[], next="propose", stack=True)
            if early := run_graph(
                graph, start, checkpoints, search, len(steps) * self.brief.rounds + 3, self.check_time
            ):
                self.progress(f"{search}: {early}")
                self.ledger.append("agent_ended", {"evolve": True, "stack": True, "early": early}, key=search)
        return self.ledger.append("agent_ended", {}, key=search).data

    def retrieve(self, state: State) -> dict[str, Any]:
        if not (self.library and state["queries"]):
            return {}
        found = self.library.search(state["queries"], PASSAGES // 2 if state["passages"] else PASSAGES)
        return {"passages": gather(self.ledger, self._step(state), state["queries"], found, state["passages"])}

    def propose(self, state: State) -> dict[str, Any]:
        brief, number, history = self.brief, state["round"], list(map(Proposal.model_validate, state["history"]))
        news = sum(each.round == number - 1 and each.feedback is not None for each in history)
        bits = news * genome_capacity_bits(len(brief.targets), brief.multi_label)
        prompt = genomes_prompt(brief, number, state["passages"], history)
        completion = self.caller.ask(self._step(state), system_prompt(), prompt, bits, REPLY_TOKENS)
        text = "" if completion.stop == "refused" else completion.text
        reply = read_reply(text, completion.stop != "complete") or GenomeReply()
        proposals = [admit(each, number, brief.space, self.library) for each in reply.genomes[: brief.genomes]]
        if completion.stop == "cut":
            proposals.append(Proposal(round=number, refusal=CUT))
        elif not proposals and reply.next == "propose":
            proposals = [Proposal(round=number, refusal=UNREADABLE)]
        written = [proposal.model_dump(mode="json") for proposal in proposals]
        self.ledger.append("proposals", {"search": brief.search, "proposals": written}, key=self._step(state))
        return {"history": state["history"] + written, **reply.model_dump(include={"queries", "next", "stack"})}

    def evaluate(self, state: State) -> dict[str, Any]:
        history = list(map(Proposal.model_validate, state["history"]))
        due = {
            place: each.genome
            for place, each in enumerate(history)
            if each.genome and not (each.refusal or each.feedback)
        }
        for place, feedback in zip(due, self.train(list(due.values())), strict=True):
            history[place] = history[place].model_copy(update={"feedback": feedback})
        self.progress(f"{self.brief.search}, round {state['round']}: {len(due)} of the author's genomes were trained")
        return {"history": [each.model_dump(mode="json") for each in history], "round": state["round"] + 1}

    def conclude(self, state: State) -> dict[str, Any]:
        decision = {"evolve": state["next"] != "finish", "stack": state["stack"], "early": ""}
        self.ledger.append("agent_ended", decision, key=self.brief.search)
        return {}

    def _route(self, state: State) -> str:
        return "retrieve" if state["next"] == "propose" and state["round"] <= self.brief.rounds else "conclude"

    def _step(self, state: State) -> str:
        return step_name(self.brief.search, state["round"], "genomes")
