"""What the agents' graphs share: running from a checkpoint, and keeping passages from round to round."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signsmith.boundary.ledger import Ledger
from signsmith.errors import BudgetSpent, RunFailure
from signsmith.evidence.library import Passage
from signsmith.failed_writes import writing_database

if TYPE_CHECKING:
    from langgraph.graph import StateGraph

MAX_PASSAGES = 40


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
    with (
        writing_database(checkpoints),
        closing(sqlite3.connect(checkpoints, check_same_thread=False)) as connection,
        tracing_context(enabled=False),
    ):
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
