"""Retrieval, declining and quoted follow-ups, on one half of the questions.

    python benchmarks/assistant_retrieval.py ../shared/literature INDEX --half report

The first, third, fifth… question of each list is for tuning; the others are for reporting.
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np

from signsmith.assistant.assistant import Assistant
from signsmith.assistant.consent import Permission
from signsmith.assistant.coverage import covers
from signsmith.assistant.finding import Finding
from signsmith.assistant.retrieval import HybridRetriever
from signsmith.assistant.settings import AssistantSettings

WRITTEN = json.loads((Path(__file__).parent / "data" / "assistant_questions.json").read_text())
NOTHING_LEAVES = Permission(None, ())
FOLLOW_UPS = {  # by MedQuAD's type of question
    "causes": "What causes it?",
    "exams and tests": "How is it diagnosed?",
    "frequency": "How common is it?",
    "inheritance": "Is it inherited?",
    "outlook": "What is its outlook?",
    "prevention": "How can it be prevented?",
    "susceptibility": "Who is at risk of it?",
    "symptoms": "What are its symptoms?",
    "treatment": "How is it treated?",
}


def first_five(passages, *, one_a_document=False):
    documents = [Path(passage.path).stem for passage in passages]
    return (list(dict.fromkeys(documents)) if one_a_document else documents)[:5]


def score_inside(retriever, questions):
    """The baselines get five different documents, which is in their favour."""
    ranks, declined = {"hybrid": [], "embeddings": [], "bm25": []}, []
    for question, right in questions:
        hits = retriever.search(question, NOTHING_LEAVES)
        found = [first_five(hit.passage for hit in hits)]
        for scores in retriever.first_stages(question, NOTHING_LEAVES):
            found.append(first_five(retriever.store.passages(list(scores)).values(), one_a_document=True))
        for kept, documents in zip(ranks.values(), found, strict=True):
            kept.append(next((rank for rank, document in enumerate(documents, 1) if document in right), np.inf))
        if not covers(question, hits, retriever.rarity):
            declined.append(question)
    figures = {
        method: {
            "top_5": int(np.isfinite(kept).sum()),
            "top_1": kept.count(1),
            "mrr": round(np.mean(1 / np.array(kept)), 3),
        }
        for method, kept in ranks.items()
    }
    return {"questions": len(questions), **figures, "declined": declined}


def score_outside(retriever, questions):
    answered = [text for text in questions if covers(text, retriever.search(text, NOTHING_LEAVES), retriever.rarity)]
    return {"questions": len(questions), "declined": len(questions) - len(answered), "answered": answered}


def plain(text):
    return " ".join(re.findall(r"\w+", text))


def score_follow_ups(assistant, entries, passages):
    """Each is asked after a finding that names the disease. A quote is right if it is from the answer's paragraph."""
    documents, marks = {Path(passage.path).stem: passage for passage in passages}, []
    for entry in entries:
        document, opening = documents[entry["doc_id"]], plain(entry["answer_opening"])[:80]
        paragraphs = map(plain, Path(document.path).read_text(encoding="utf-8").split("\n\n"))
        right = " ".join(paragraph for paragraph in paragraphs if opening in paragraph)
        answer = assistant.ask(FOLLOW_UPS[entry["type"]], finding=Finding(diagnosis=document.title, confidence=0.9))
        marks.append([plain(claim.citations[0].quotes[0]) in right for claim in answer.claims])
    return {
        "questions": len(marks),
        "with_a_right_quote": sum(map(any, marks)),
        "with_only_others": sum(bool(each) and not any(each) for each in marks),
        "declined": marks.count([]),
        "other_quotes": sum(each.count(False) for each in marks),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("literature", type=Path)
    parser.add_argument("index", type=Path)
    parser.add_argument("--half", choices=("tune", "report"), required=True)
    options = parser.parse_args()
    half = slice(options.half == "report", None, 2)
    settings = AssistantSettings(threads=1)
    retriever = HybridRetriever(options.index, settings)
    passages = retriever.store.passages(sorted(retriever.store.ids())).values()
    titles = {Path(passage.path).stem: passage.title.lower() for passage in passages}

    def with_namesakes(documents):
        return {other for other, title in titles.items() if title in {titles[document] for document in documents}}

    entries = [json.loads(line) for line in (options.literature / "questions.jsonl").read_text().splitlines()]
    named, typed = entries[half], [entry for entry in entries if entry["type"] in FOLLOW_UPS][half]
    lay, outside = WRITTEN["lay"][half], WRITTEN["outside"][half]
    figures = {
        "named": score_inside(retriever, [(entry["question"], {entry["doc_id"]}) for entry in named]),
        "lay": score_inside(retriever, [(entry["question"], with_namesakes(entry["documents"])) for entry in lay]),
        "outside_medical": score_outside(retriever, [entry["question"] for entry in outside if entry["near"]]),
        "outside_other": score_outside(retriever, [entry["question"] for entry in outside if not entry["near"]]),
    }
    with Assistant(options.index, settings) as assistant:
        figures["follow_ups"] = score_follow_ups(assistant, typed, passages)
    for name, values in figures.items():
        print(name, json.dumps(values))


if __name__ == "__main__":
    main()
