"""The literature queries in a reply."""

import re

from signsmith.agents.replies.markup import answer_in, blocks_in

MAX_QUERIES = 12
MAX_QUERY_CHARACTERS = 200


def read_queries(reply: str, is_cut: bool = False) -> list[str]:
    """Those of the first fenced block that has any, or else of the text before it."""
    answer = answer_in(reply)
    if is_cut and "```" not in answer:  # it may be reasoning that had no tag yet, and queries leave the machine
        return []
    before, *fenced = blocks_in(answer.rpartition("\n")[0] if is_cut else answer)
    return next(filter(None, (_queries(block.text) for block in (*fenced, *[before] * (not is_cut)))), [])


def _queries(text: str) -> list[str]:
    lines = (line.strip(" \t>") for line in text.splitlines() if not re.search(r"^\s*(#|</?\w+>\s*$)|:\**\s*$", line))
    queries = (re.sub(r"^(\d+[.)]|[-*•])\s+", "", line).strip("\"',[] ") for line in lines)
    return list(dict.fromkeys(query for query in queries if 2 < len(query) <= MAX_QUERY_CHARACTERS))[:MAX_QUERIES]
