"""The claim checker on model-written pairs of a supported claim and a near copy that is not.

    python benchmarks/assistant_claims.py INDEX --half report

The first, third, fifth… pair is for tuning; the others are for reporting.
"""

import argparse
import json
from pathlib import Path

from signsmith.assistant.answer import CitedClaim
from signsmith.assistant.claim_checker import ClaimChecker
from signsmith.assistant.retrieval import HybridRetriever
from signsmith.assistant.settings import AssistantSettings
from signsmith.assistant.store import KeywordSearch
from signsmith.assistant.terms import content


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--half", choices=("tune", "report"), required=True)
    options = parser.parse_args()
    pairs = json.loads((Path(__file__).parent / "data" / "assistant_claims.json").read_text())["pairs"]
    pairs = pairs[options.half == "report" :: 2]
    settings = AssistantSettings(threads=1)
    retriever = HybridRetriever(options.index, settings)
    checker, keywords = ClaimChecker(settings, retriever.rarity), KeywordSearch(retriever.store)
    right = {"supported": 0, "unsupported": 0}
    for pair in pairs:
        closest = retriever.store.passages(list(keywords.search(content(pair["supported"]), 500))).values()
        cited = dict(enumerate([one for one in closest if Path(one.path).stem == pair["document"]][:2], 1))
        for label in right:
            verdict = checker.check(pair[label], cited)
            if isinstance(verdict, CitedClaim) == (label == "supported"):
                right[label] += 1
            else:
                print(f"{label}, but {'passed' if isinstance(verdict, CitedClaim) else verdict}: {pair[label]}")
    print(
        json.dumps(
            {"pairs": len(pairs), "supported_passed": right["supported"], "unsupported_caught": right["unsupported"]}
        )
    )


if __name__ == "__main__":
    main()
