"""Finds the passages for a question, reading it in the light of the finding and the conversation."""

import re
from typing import NamedTuple

from signsmith.assistant.answer import IndexedPassage
from signsmith.assistant.consent import Permission
from signsmith.assistant.coverage import covers, is_terse, share_named
from signsmith.assistant.enquiry import Enquiry, is_general, refers_back, spelled_out
from signsmith.assistant.retrieval import HybridRetriever
from signsmith.assistant.terms import specific

_PERSONAL = re.compile(r"(?i)\b(?:i|me|my|there)\b")


class RetrievedContext(NamedTuple):
    query: str  # the question, standing alone
    passages: list[IndexedPassage]  # best first; empty where the index does not cover it
    topic: str = ""
    follow_up: str = ""  # the question as it was asked, if it wants one thing about the topic


def find_passages(enquiry: Enquiry, retriever: HybridRetriever, permission: Permission) -> RetrievedContext:
    question, topic = enquiry.question, _topic(enquiry, retriever, permission)
    if topic and not _changes_subject(question, retriever):
        observations = enquiry.finding.observations[:5] if enquiry.finding else ()
        query, hints = spelled_out(question, topic), " ".join((*observations, enquiry.symptoms))
        hits = retriever.search(query, permission, topic=topic, hints=hints)
        # The topic alone makes any of its passages look relevant, so the question's own words must be there too.
        if hits and (share_named(question, hits, retriever.rarity) >= 0.5 or hits[0].relevance > 2):
            follow_up = "" if is_general(question) else question
            return RetrievedContext(query, [hit.passage for hit in hits], topic, follow_up)
        if refers_back(question):
            return RetrievedContext(query, [])
    query = f"{enquiry.symptoms.rstrip('.')}. {question}" if enquiry.symptoms and refers_back(question) else question
    if not specific(query) and refers_back(query, explicitly=True):
        return RetrievedContext(query, [])  # "How is it treated?", with nothing for "it" to mean
    hits = retriever.search(query, permission, hints=enquiry.symptoms if query == question else "")
    return RetrievedContext(query, [hit.passage for hit in hits] if covers(query, hits, retriever.rarity) else [])


def _changes_subject(question: str, retriever: HybridRetriever) -> bool:
    """True of "How is psoriasis treated?", and not of "Will I have scars?" or "Does sun exposure make it worse?"."""
    return bool(retriever.subjects.named_in(question)) and not (refers_back(question) or _PERSONAL.search(question))


def _topic(enquiry: Enquiry, retriever: HybridRetriever, permission: Permission) -> str:
    """The latest subject that was named; else the diagnosis; else what the opening question was about."""
    retriever.refresh()
    earlier = [turn.question for turn in enquiry.history]
    for question in reversed([*earlier, enquiry.question]):
        if enquiry.finding and "my diagnosis" in question.lower():
            break
        if _changes_subject(question, retriever):
            return retriever.subjects.named_in(question)
    if enquiry.finding:
        return enquiry.finding.diagnosis
    standing = [question for question in earlier if not refers_back(question)] or list(filter(specific, earlier))[:1]
    for question in reversed(standing[-3:]):
        if named := retriever.subjects.named_in(question) if is_terse(question) else "":
            return named
        hits = retriever.search(question, permission)
        if not covers(question, hits, retriever.rarity):
            continue
        if is_terse(question):
            return " ".join(word for word in re.findall(r"[\w-]+", question) if specific(word))
        title, section = hits[0].passage.title, hits[0].passage.section.rpartition(" > ")[2]
        return min(title, section or title, key=lambda name: (not specific(name), len(name)))
    return ""
