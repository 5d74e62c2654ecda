"""Documents as excerpts, which are kept in memory and ranked against a query."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from signsmith.evidence.bm25 import BM25
from signsmith.evidence.chunking import chunks
from signsmith.evidence.document import Document, Section
from signsmith.evidence.sentences import MAX_SENTENCE, Span
from signsmith.evidence.words import stems

TARGET_CHARACTERS = 600
RANKING = BM25(b=0.6, smooth_idf=True)


class Excerpt(NamedTuple):
    document: Document
    section: Section
    span: Span

    @property
    def text(self) -> str:
        return " ".join(self.section.text[slice(*self.span)].split())


class ExcerptIndex:
    def __init__(self, documents: Iterable[Document]) -> None:
        self.excerpts = [
            Excerpt(document, section, span)
            for document in documents
            for section in document.sections
            for span in chunks(section.text, TARGET_CHARACTERS, MAX_SENTENCE)
        ]
        self.lengths = array("I")
        self.postings: dict[str, array[int]] = defaultdict(partial(array, "I"))  # an entry for each occurrence
        for number, excerpt in enumerate(self.excerpts):
            heading = excerpt.section.heading.rpartition(" > ")[2]
            found = stems(f"{excerpt.document.title[:200]} {heading[:200]} {excerpt.text}")
            self.lengths.append(len(found))
            for stem in found:
                self.postings[stem].append(number)


def rank(indexes: list[ExcerptIndex], query: Mapping[str, float], limit: int) -> list[tuple[float, Excerpt]]:
    """The best excerpts for weighted stems, with the indexes scored as one collection."""
    excerpts = [excerpt for index in indexes for excerpt in index.excerpts]
    starts = list(zip(indexes, accumulate((len(index.excerpts) for index in indexes), initial=0), strict=False))
    terms = (
        (weight, np.concatenate([np.array(index.postings.get(stem, ()), int) + start for index, start in starts]))
        for stem, weight in query.items()
    )
    scores = RANKING.rank(terms, np.concatenate([index.lengths for index in indexes]), limit)
    return [(score, excerpts[number]) for number, score in scores.items()]
