"""Retrieval and declining, on one half of the questions.

    python benchmarks/assistant_retrieval.py ../shared/literature INDEX --half report

The first, third, fifth… question of each list is for tuning; the others are for reporting.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from signsmith.assistant.consent import Permission
from signsmith.assistant.coverage import covers
from signsmith.assistant.retrieval import Retriever
from signsmith.assistant.settings import AssistantSettings

WRITTEN = json.loads((Path(__file__).parent / "data" / "assistant_questions.json").read_text())
NOTHING_LEAVES = Permission(None, ())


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
            found.append(first_five(retriever.library.passages(list(scores)).values(), one_a_document=True))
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("literature", type=Path)
    parser.add_argument("index", type=Path)
    parser.add_argument("--half", choices=("tune", "report"), required=True)
    options = parser.parse_args()
    half = slice(options.half == "report", None, 2)
    retriever = Retriever(options.index, AssistantSettings(threads=1))
    passages = retriever.library.passages(sorted(retriever.library.ids())).values()
    titles = {Path(passage.path).stem: passage.title.lower() for passage in passages}

    def with_namesakes(documents):
        return {other for other, title in titles.items() if title in {titles[document] for document in documents}}

    named = [json.loads(line) for line in (options.literature / "questions.jsonl").read_text().splitlines()][half]
    lay, outside = WRITTEN["lay"][half], WRITTEN["outside"][half]
    figures = {
        "named": score_inside(retriever, [(entry["question"], {entry["doc_id"]}) for entry in named]),
        "lay": score_inside(retriever, [(entry["question"], with_namesakes(entry["documents"])) for entry in lay]),
        "outside_medical": score_outside(retriever, [entry["question"] for entry in outside if entry["near"]]),
        "outside_other": score_outside(retriever, [entry["question"] for entry in outside if not entry["near"]]),
    }
    for name, values in figures.items():
        print(name, json.dumps(values))


if __name__ == "__main__":
    main()
