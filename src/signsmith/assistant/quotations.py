"""An answer with no language model: the passages' own sentences that best fit the question."""

from collections.abc import Iterator

from signsmith.assistant.answer import CitedClaim, IndexedPassage, PassageCitation
from signsmith.assistant.context import RetrievedContext
from signsmith.assistant.encoders.bert import CrossEncoder
from signsmith.assistant.sentences import Sentence, quotable_sentences
from signsmith.assistant.terms import content, related, roots, same_point
from signsmith.assistant.topics import mentions, names_of, narrows

MOST_QUOTES = 4
MOST_CANDIDATES = 20
QUOTE_CHARACTERS = 320  # a quote takes in the next sentence while it is shorter than this
SCORE_MARGIN = 4.0  # below the best quote's
LEAST_ABOUT_TOPIC = -1.0
LEAST_ABOUT_FOLLOW_UP = -8.0
LONGEST_TITLE = 60


def quotations(context: RetrievedContext, reranker: CrossEncoder) -> list[CitedClaim]:
    question, passages, topic, follow_up = context
    wanted = set(content(question))
    runs = [(number, run) for number, passage in enumerate(passages, 1) for run in _runs(passage)]
    runs = [(number, run) for number, run in runs if mentions(f"{passages[number - 1].heading} {_text(run)}", topic)]
    runs = [entry for entry in runs if not narrows(passages[entry[0] - 1].title, topic, question)] or runs
    runs.sort(key=lambda entry: -len(wanted.intersection(roots(_text(entry[1])))))
    del runs[MOST_CANDIDATES:]
    logits = reranker.logits([(question, _in_context(run, passages[number - 1])) for number, run in runs])
    scores = [logit - 0.5 * number for logit, (number, _) in zip(logits[:, 0], runs, strict=True)]
    chosen: list[CitedClaim] = []
    for score, (number, run) in sorted(zip(scores, runs, strict=True), reverse=True):
        if len(chosen) == MOST_QUOTES or score < max(scores) - SCORE_MARGIN:
            break
        text, passage = _text(run), passages[number - 1]
        repeats = any(same_point(text, claim.text) or same_point(claim.text, text) for claim in chosen)
        if not (repeats or _in_passing(text, passage, topic, reranker) or _beside_point(text, follow_up, reranker)):
            citation = PassageCitation(number=number, passage=passage.id, quotes=tuple(part.quote for part in run))
            chosen.append(CitedClaim(text=text, citations=(citation,), quoted=True))
    return chosen


def _in_context(run: list[Sentence], passage: IndexedPassage) -> str:
    """An article's long title would make every one of its sentences look relevant."""
    return f"{passage.heading}. {_text(run)}" if len(passage.title) <= LONGEST_TITLE else _text(run)


def _in_passing(text: str, passage: IndexedPassage, topic: str, reranker: CrossEncoder) -> bool:
    """Whether the text names the topic while saying next to nothing about it."""
    if mentions(passage.heading, topic):
        return False
    return bool(reranker.logits([(f"What is {name}?", text) for name in names_of(topic)]).max() < LEAST_ABOUT_TOPIC)


def _beside_point(text: str, follow_up: str, reranker: CrossEncoder) -> bool:
    """Once "it" is spelled out, any sentence on the topic scores well, so the question is also read as it was asked."""
    stems = set(roots(text))
    if not follow_up or any(related(stem, stems) for stem in content(follow_up)):
        return False
    return bool(reranker.logits([(follow_up, text)]).max() < LEAST_ABOUT_FOLLOW_UP)


def _runs(passage: IndexedPassage) -> Iterator[list[Sentence]]:
    """Neighbouring sentences, so that a "they" keeps its meaning and a list keeps its first line."""
    run: list[Sentence] = []
    found = quotable_sentences(passage)
    leads = {sentence.lead for sentence in found}
    for sentence in found:
        quote = sentence.quote
        is_prose = sentence.lead or quote in leads or quote[-1] in '.!)]"”' or len(quote) > 100  # no heading or credit
        is_long = sum(len(part.quote) for part in run) + len(quote) > QUOTE_CHARACTERS * (2 if sentence.lead else 1)
        if run and run[-1].quote not in leads and (not is_prose or quote in leads or is_long):
            yield run
            run = []
        if is_prose:
            run.append(sentence)
    if run:
        yield run


def _text(run: list[Sentence]) -> str:
    """Items of a list are set apart by a bullet, as the source sets them apart by a line."""
    return " ".join(" ".join(f"• {part.quote}" if part.lead else part.quote for part in run).split())
