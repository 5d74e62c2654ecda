"""Scores the citation checker on model-labelled citations made from a corpus.

    python benchmarks/citations.py ../shared/literature/corpus --half tuning --mistakes

The checker runs online, through its real clients, against a loopback stand-in for the services.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from signsmith.boundary.gateway import Gateway, NetworkSettings
from signsmith.boundary.ledger import Ledger
from signsmith.evidence.identifiers import is_indexed
from signsmith.evidence.library import Library
from signsmith.evidence.readers import read_file
from signsmith.evidence.settings import EvidenceSettings
from signsmith.programs.sign import Citation, Claim
from signsmith.storage import sha256

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.literature_server import LiteratureServer

CASES = json.loads(Path(__file__).with_suffix(".json").read_text(encoding="utf-8"))
HALVES = ("tuning", "held-out")
# A refusal counts only if this check is the one that stopped it.
STOPPED_BY = {
    "invented": "resolves",
    "wrong_title": "metadata",
    "altered": "quote",
    "retracted": "retraction",
    "irrelevant": "support",
}


def half_of(case):
    """By sentence, so that no sentence is in both halves."""
    return HALVES[int(sha256(f"{case['document']}:{case['start']}"), 16) % 2]


def retracted_copy(path, number, folder):
    """The same text as a new work, retracted in its title, in its front matter, or at the services alone."""
    title = read_file(path)[0].title
    front = [
        {"title": f"RETRACTED: {title}"},
        {"title": title, "publication_type": "Retracted Publication"},
        {"title": title, "doi": f"10.5555/retracted.{number}"},
    ][number % 3]
    body = path.read_text(encoding="utf-8").split("---\n", 2)[2]
    copy = folder / f"retracted-{number}.md"
    copy.write_text(f"---\n{json.dumps(front)}\n---\n{body}", encoding="utf-8")
    return read_file(copy)[0]


def grade(corpus, half, scratch):
    """Each case of a half, with its citation and the checker's verdict."""
    folder = shutil.copytree(corpus, scratch / "literature", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    paths = {path.stem: path for path in folder.rglob("*.md")}
    cited, listed = [], {}
    for number, case in enumerate(CASES["cases"]):
        if half_of(case) != half:
            continue
        path, is_retracted = paths[case["document"]], case["label"] == "retracted"
        work = retracted_copy(path, number, folder) if is_retracted else read_file(path)[0]
        if is_indexed(work):
            listed[work.id] = work.model_copy(update={"retraction": "retracted"} if is_retracted else {})
        quote = path.read_text(encoding="utf-8")[case["start"] : case["end"]]
        quote = quote.replace(*case["replace"], 1) if "replace" in case else quote
        title = case.get("title", work.title)
        cited.append((case, Citation(source=case.get("source", work.id), quote=quote, title=title)))
    with LiteratureServer(listed.values()) as server:
        settings = EvidenceSettings(literature=folder, sources=server.settings())
        gateway = Gateway(Ledger(scratch / "run"), NetworkSettings())
        for name, task in CASES["tasks"].items():
            library = Library(settings, gateway, **task)
            for case, citation in cited:
                if case["task"] == name:
                    # The rationale repeats the quote, as an author who wanted to pass would have it.
                    claim = Claim(**CASES["signs"][case["sign"]], rationale=citation.quote)
                    yield case, citation, library.verify(claim, citation)


def outcome(case, verdict):
    if verdict.status == "refused" and case["label"] != "true" and verdict.checks[STOPPED_BY[case["label"]]] != "fail":
        return "refused_for_another_reason"
    return verdict.status


def tally(graded):
    counts = {label: Counter() for label in ("true", *STOPPED_BY)}
    for case, _, verdict in graded:
        counts[case["label"]][outcome(case, verdict)] += 1
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--half", choices=HALVES, default="tuning")
    parser.add_argument("--mistakes", action="store_true", help="print each case that was graded wrongly")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        graded = list(grade(arguments.corpus, arguments.half, Path(scratch)))
    for case, citation, verdict in graded if arguments.mistakes else ():
        if outcome(case, verdict) != ("verified" if case["label"] == "true" else "refused"):
            print(f"{case['label']} {case['task']} {case['sign']} [{citation.title[:30]}] {citation.quote}")
            print(f"    {verdict.status}: {verdict.reason}")
    for label, counts in tally(graded).items():
        print(f"{label:12} {counts.total():4}  {dict(counts)}")


if __name__ == "__main__":
    main()
