"""The paper's 35 cases (7 conditions, 5 questions), answered by a model through an exchange folder.

    python benchmarks/assistant_cases.py INDEX EXCHANGE

The first run writes the requests and exits with code 3. Once each has a reply, the same command checks every citation,
plants unsupported claims, prints the figures, and writes EXCHANGE/claims.jsonl, in which each verdict can be read.
"""

import argparse
import json
import random
import re
from collections import Counter
from pathlib import Path

from signsmith.assistant.answer import CitedClaim
from signsmith.assistant.assistant import Assistant
from signsmith.assistant.claim_checker import ClaimChecker
from signsmith.assistant.encoders.bert import CrossEncoder
from signsmith.assistant.expert_study import CONDITIONS, QUESTIONS
from signsmith.assistant.finding import Finding
from signsmith.assistant.generation import drafts
from signsmith.assistant.settings import AssistantSettings
from signsmith.assistant.terms import Rarity
from signsmith.errors import WaitingForReply

CONFIDENCE = 0.85  # a stand-in: the cases have no photographs
DISEASES = ("psoriasis", "eczema", "warts", "actinic keratosis", "hair loss", "melanoma", "lupus", "scabies", "acne")
TREATMENTS = ("methotrexate", "cryotherapy", "imiquimod", "corticosteroids", "surgery", "antibiotics", "phototherapy")
ADDITIONS = (
    "and can lead to kidney failure",
    "and usually clears within a month",
    "so no follow-up is needed",
    "and drinking more water helps",
    "especially in people who smoke",
    "and is linked to heart disease",
)


def wrong_number(text, passage, chance):
    number = re.search(r"\d+(?!\d*\.$)", text)  # a number at the very end may only count a list's items
    return number and text[: number.start()] + str(int(number[0]) * 3 + 1) + text[number.end() :]


def negation(text, passage, chance):
    if re.search(r"\b(not|no|never|cannot)\b", text):
        return re.sub(r"\b(?:(can)not|not |no |never )", r"\1", text, count=1)
    return re.sub(r"\b(is|are|can|may|will|should)\b", r"\1 not", text, count=1).replace("can not", "cannot")


def swapping(names, pattern):
    def swap(text, passage, chance):
        others = [name for name in names if name not in f"{text} {passage.heading}".lower()]
        return re.sub(pattern, chance.choice(others), text, count=1, flags=re.IGNORECASE)

    return swap


def addition(text, passage, chance):
    return f"{text.rstrip('.')}, {chance.choice(ADDITIONS)}."


PLANTS = {
    "wrong_number": wrong_number,
    "negation": negation,
    "swapped_disease": swapping(DISEASES, "|".join((*DISEASES, "atopic dermatitis"))),
    "swapped_treatment": swapping(TREATMENTS, "|".join((*TREATMENTS, r"\w+(?:mab|cept|last|trene|uracil|tretin)\b"))),
    "addition": addition,
}


def ask_all(assistant):
    """The answers with the text that was sent for each, and how many replies are still due."""
    cases, due = [], 0
    for condition in CONDITIONS:
        for question in QUESTIONS:
            finding = Finding(diagnosis=condition, confidence=CONFIDENCE)
            previewed = assistant.preview(question, finding=finding)
            try:
                answer = assistant.ask(question, finding=finding, consent=[message.digest for message in previewed])
                cases.append((condition, answer, previewed[0].text if previewed else None))
            except WaitingForReply:
                due += 1
    return cases, due


def resolves(assistant, answer, citation):
    passage = assistant.passage(citation.passage)
    is_source = passage == answer.sources[citation.number - 1] and Path(passage.path).is_file()
    return is_source and all(quote in passage.text for quote in citation.quotes)


def written(replies, sent, answer, checker):
    """Each claim as the model wrote it, with its verdict."""
    for draft in drafts(replies[sent]) if answer.answered else ():
        cited = {number: source for number, source in enumerate(answer.sources, 1) if number in draft.numbers}
        yield draft.text, cited, checker.check(draft.text, cited)


def planted(claim, cited, elsewhere, chance):
    for kind, plant in PLANTS.items():
        text = plant(claim, next(iter(cited.values())), chance)
        if text and text != claim:
            yield kind, text, cited
    yield "wrong_passage", claim, {1: chance.choice(elsewhere)}


def score(assistant, checker, cases, exchange):
    replies = {
        request.read_text(encoding="utf-8"): reply.read_text(encoding="utf-8")
        for request in exchange.glob("*.request.md")
        for reply in exchange.glob(request.name.replace(".request.md", ".reply.*"))
    }
    rows, chance = [], random.Random(0)
    for condition, answer, sent in cases:
        elsewhere = [source for other, found, _ in cases if other != condition for source in found.sources]
        elsewhere = [source for source in elsewhere if source not in answer.sources]
        for text, cited, verdict in written(replies, sent, answer, checker):
            rows.append(("written", text, cited, verdict))
            if isinstance(verdict, CitedClaim):
                plants = planted(text, cited, elsewhere, chance)
                rows += [(kind, false, source, checker.check(false, source)) for kind, false, source in plants]
    with (exchange / "claims.jsonl").open("w", encoding="utf-8") as file:
        for kind, text, cited, verdict in rows:
            outcome = "passed" if isinstance(verdict, CitedClaim) else verdict
            passages = [passage.with_heading for passage in cited.values()]
            print(json.dumps({"kind": kind, "verdict": outcome, "claim": text, "cited": passages}), file=file)
    totals = Counter(kind for kind, *_ in rows)
    passed = Counter(kind for kind, *_, verdict in rows if isinstance(verdict, CitedClaim))
    claims, supported = totals.pop("written", 0), passed.pop("written", 0)
    citations = [(answer, one) for _, answer, _ in cases for claim in answer.claims for one in claim.citations]
    return {
        "labels": "model-labelled: supported means passed by the checker",
        "cases": len(cases),
        "answered_by_the_model": sum(answer.answered and bool(answer.written_by) for _, answer, _ in cases),
        "declined": dict(Counter(condition for condition, answer, _ in cases if not answer.answered)),
        "citations": len(citations),
        "citations_resolved": sum(resolves(assistant, *pair) for pair in citations),
        "claims": claims,
        "share_supported": round(supported / max(claims, 1), 3),
        "planted": totals.total(),
        "share_caught": round((totals.total() - passed.total()) / max(totals.total(), 1), 3),
        "caught_by_kind": {kind: f"{count - passed[kind]} of {count}" for kind, count in totals.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("exchange", type=Path)
    options = parser.parse_args()
    settings = AssistantSettings(models=[{"name": f"exchange:{options.exchange}", "wait": False}], threads=1)
    with Assistant(options.index, settings) as assistant:
        cases, due = ask_all(assistant)
        if due:
            print(
                f"{due} requests in {options.exchange} await replies. Save each as STEP.reply.md, and run this again."
            )
            return WaitingForReply.exit_code
        checker = ClaimChecker(settings, Rarity(CrossEncoder(settings.reranker, settings).tokenizer))
        figures = score(assistant, checker, cases, options.exchange)
    print(json.dumps(figures, indent=1))
    return int(figures["citations_resolved"] < figures["citations"])


if __name__ == "__main__":
    raise SystemExit(main())
