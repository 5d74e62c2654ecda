"""Which passages and sentences are worth showing for a task."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain, zip_longest
from typing import NamedTuple

from signsmith.evidence.checks import context_of
from signsmith.evidence.document import Document
from signsmith.evidence.index import Excerpt, ExcerptIndex, rank
from signsmith.evidence.quotes import length_objection
from signsmith.evidence.sentences import sentences
from signsmith.evidence.support.checker import Reading, SupportChecker
from signsmith.evidence.support.subject import synonyms
from signsmith.evidence.words import stems

SHORTLIST = 120
MAX_OVERLAP = 0.6  # of two passages' terms, above which they say the same
MAX_OF_ONE_WORK = 3
MAX_QUOTABLE = 450  # characters; a longer "sentence" is a table
SYNONYM_WEIGHT = 0.5
STANDING = {"guideline": 1.3, "peer_reviewed": 1.15, "other": 1.0, "preprint": 0.85}


class Quotable(NamedTuple):
    """A sentence that describes how something in the task looks."""

    merit: float
    document: Document
    reading: Reading


class Retriever:
    """Finds what indexes hold on one task. Reading a sentence is the costly step, so no excerpt is read twice."""

    def __init__(self, checker: SupportChecker) -> None:
        self._checker = checker
        self._read: dict[int, tuple[Excerpt, list[Quotable]]] = {}  # by identity: a document is slow to hash

    def best_excerpts(self, query: str, indexes: list[ExcerptIndex]) -> list[Excerpt]:
        """BM25's shortlist, reordered to favour works of standing and passages on how the subject looks."""
        weights = dict.fromkeys(stems(" ".join(synonyms(query))), SYNONYM_WEIGHT) | dict.fromkeys(stems(query), 1.0)

        def worth(scored: tuple[float, Excerpt]) -> float:
            score, excerpt = scored
            merits = [one.merit for one in self._quotable_in(excerpt) if one.reading.concepts]
            return score * STANDING[excerpt.document.kind] * (2 + sum(sorted(merits)[-3:]))

        return [excerpt for _, excerpt in sorted(rank(indexes, weights, SHORTLIST), key=worth, reverse=True)]

    def quotable(self, index: ExcerptIndex) -> list[Quotable]:
        """Every sentence of an index that could support some sign."""
        return [
            Quotable(merit * STANDING[work.kind], work, reading)
            for excerpt in self._on_subject(index)
            for merit, work, reading in self._quotable_in(excerpt)
            if len(reading.text) <= MAX_QUOTABLE and not length_objection(reading.text)
        ]

    def _on_subject(self, index: ExcerptIndex) -> Iterator[Excerpt]:
        """The excerpts that name the subject, or whose heading, title or neighbour does."""
        openings = self._checker.subject.openings
        naming = {number for term in openings(index.postings) for number in index.postings[term]}
        heads_subject = cache(lambda heading: openings(stems(heading)))
        for number, excerpt in enumerate(index.excerpts):
            if naming & {number - 1, number, number + 1} or heads_subject(excerpt.section.heading):
                yield excerpt

    def _quotable_in(self, excerpt: Excerpt) -> list[Quotable]:
        if id(excerpt) not in self._read:
            document, section, span = excerpt
            readings = (
                self._checker.read(sentence, context_of(document, section, (start, end)))
                for start, end in sentences(section.text, *span)
                if self._checker.could_describe(sentence := section.text[start:end])
            )
            found = [Quotable(_merit(one, document), document, one) for one in readings if one.closeness]
            self._read[id(excerpt)] = excerpt, found
        return self._read[id(excerpt)][1]


def diversify(rankings: Sequence[list[Excerpt]], limit: int, is_citable: Callable[[Document], bool]) -> list[Excerpt]:
    """Each ranking in turn gives its best excerpt that adds something. One work fills the list only if it must."""
    chosen: list[tuple[Excerpt, set[str]]] = []

    def novel(ranking: list[Excerpt], most_of_one_work: int) -> Iterator[Excerpt]:
        for excerpt in ranking:
            if len(chosen) >= limit:
                return
            if sum(other.document.id == excerpt.document.id for other, _ in chosen) >= most_of_one_work:
                continue
            own = set(stems(excerpt.text))
            repeats = any(len(own & other) > MAX_OVERLAP * len(own | other) for _, other in chosen)
            if not repeats and not length_objection(excerpt.text) and is_citable(excerpt.document):
                chosen.append((excerpt, own))
                yield excerpt

    rounds = (zip_longest(*(novel(ranking, most) for ranking in rankings)) for most in (MAX_OF_ONE_WORK, limit))
    return [excerpt for turn in chain.from_iterable(rounds) for excerpt in turn if excerpt]


def _merit(reading: Reading, document: Document) -> float:
    """A short, general description that names the disease makes the best quote; one patient's history the worst."""
    cues = reading.cues
    points = 4 + reading.closeness + 2 * ("general" in cues) + ("seen" in cues) + ("finding" in cues)
    points -= 3 * ("change" in cues) + 3 * ("procedure" in cues) + 3 * reading.text.endswith(":")
    points -= 3 * ("case" in stems(document.title))
    return max(points, 1) / (1 + max(0, len(reading.text) - 160) / 200)
