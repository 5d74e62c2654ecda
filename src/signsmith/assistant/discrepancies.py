"""Exact comparisons of a claim with its evidence, for the small changes that an entailment model overlooks."""

import re
from difflib import SequenceMatcher

from signsmith.assistant.answer import Fault
from signsmith.assistant.sentences import Sentence
from signsmith.assistant.terms import Rarity, content, related, roots, specific
from signsmith.evidence.words import fold

RARE = 0.55  # about the 7,000th word of English: names of drugs, diseases and organs lie beyond it
MOST_NEW_WORDS = 0.4  # the share of a claim's words that its evidence may lack

_COUNTED = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_SPELLED = {word: str(number) for number, word in enumerate(_COUNTED, 2)}
_SPELLED |= {"twenty": "20", "thirty": "30", "forty": "40", "fifty": "50", "twice": "2", "double": "2"}
_UNIT = (
    r"%|(?:percent|mcg|mg|kg|g|ml|mm|cm|millimet|centimet|milligram|microgram|gram|inch|minute|hour|day|week|month"
    r"|year|hundred|thousand|million|billion)(?:e?s|ers?|res?)?\b"
)
_UNIT_NAMES = {"percent": "%", "millimet": "mm", "centimet": "cm", "milligram": "mg", "microgram": "mcg", "gram": "g"}
_NUMBER = rf"\d+(?:,\d{{3}})*(?:\.\d+)?|\b(?:{'|'.join(_SPELLED)}|half|once|one(?=\s(?:{_UNIT})))\b"
_QUANTITY = re.compile(rf"({_NUMBER})(?=(?:\s?(?:to|or|and|[-–])\s?(?:{_NUMBER}))?[\s-]?({_UNIT})|)")
_NEGATOR = re.compile(r"\b(?:no|not(?! only| just)|never|cannot|without|none|neither|nor|nobody)\b|n['’]t\b")
_NEGATIVE = re.compile(r"\b(?:un(?!der|til|i)\w{4,}|non\w+|\w{3,}less|avoid\w*|lack\w*|rarely|rather|instead|free)\b")
_CLAUSE_END = re.compile(r"[.;:,()]|\b(?:but|although|because|so|while|however|if|and)\b")
_ITEM_END = re.compile(r"[,;]|\b(?:and|or|but|so|because)\b")
# Everyday words that change a claim's meaning, and what its evidence must then hold.
_WEIGHTY = {
    r"contagious": r"contagi\w+|spread\w*|catch|transmi\w+|infectious",
    r"inherited|hereditary|genetic": r"\w*herit\w+|heredit\w+|genes?|genetic\w*|famil\w+",
    r"surgery": r"\w*surg\w+|operat\w+|excis\w+",
    r"pain|painful": r"pain\w*|hurts?|sore\w*|tender\w*|ach(?:e|es|ing)",
    r"safe|safely": r"safe\w*|harm\w*",
    r"dangerous|serious": r"danger\w*|serious\w*|severe|threatening|fatal",
    r"child|children": r"child\w*|kids?|infan\w+|bab(?:y|ies)|pa?ediatric",
    r"always|every time|in all cases": r"always|every|all|each",
    r"never": r"never|not|no|cannot|n['’]t",
    r"everyone|everybody|all (?:people|patients)": r"everyone|everybody|all|anyone|every",
    r"the only": r"only|sole",
    r"cures|cured|a cure|can cure|will cure": r"cur(?:e[sd]?|able|ing|ative)",
}
_OPPOSITES = [
    (set(roots(one)), set(roots(other)))
    for one, other in (
        ("increase raise higher more greater above over", "decrease reduce lower less fewer below under"),
        ("before", "after"),
        ("benign harmless noncancerous", "malignant harmful cancerous"),
        ("common often usually frequently most", "rare rarely seldom uncommon"),
        ("better improve", "worse worsen"),
        ("men male boy", "women female girl"),
        ("child children", "adult"),
        ("virus viral", "bacteria bacterial"),
        ("dominant", "recessive"),
        ("mild", "severe"),
        ("oral", "topical"),
        ("daily", "weekly"),
        ("much many", "little few"),
        ("high", "low"),
        ("hot warm", "cold cool"),
        ("quick quickly fast rapid rapidly", "slow slowly"),
        ("early", "late"),
        ("short shorter", "long longer"),
        ("temporary", "permanent"),
    )
]


def discrepancy(claim: str, cited: list[Sentence], heading: str, rarity: Rarity) -> Fault | None:
    """`cited` has the closest sentence first."""
    evidence = [sentence.text for sentence in cited]
    claim, source = fold(claim), fold(" ".join(evidence))
    known = f"{fold(heading)}. {source}"
    if _wrong_number(claim, known, fold(evidence[0])):
        return "number"
    if _negation_differs(claim, source) or _reversed(claim, source):
        return "negation"
    claim = re.sub(rf"\b(?:{_NUMBER})\b|\b(?:{_UNIT})", " ", claim)  # compared above, however they are spelled
    held, rarities = set(roots(known)), rarity.by_stem(claim)
    new = [stem for stem in specific(claim) if not related(stem, held)]
    if any(rarities.get(stem, 0) > RARE for stem in new) or _swapped(claim, evidence, heading, rarity):
        return "term"
    overstated = any(
        re.search(rf"\b(?:{said})\b", claim) and not re.search(rf"(?:{basis})\b", known)
        for said, basis in _WEIGHTY.items()
    )
    # A new word may be a synonym, but a whole new item or clause is an addition.
    added = any(stems and set(stems) <= set(new) for stems in map(specific, _ITEM_END.split(claim)[1:]))
    spliced = _spliced(claim, cited, heading)
    return "unsupported" if overstated or added or spliced or len(new) > MOST_NEW_WORDS * len(content(claim)) else None


def _quantities(text: str) -> set[tuple[str, str]]:
    found = set()
    for number, unit in _QUANTITY.findall(text):
        unit = re.sub(r"(?<=met)(?:er|re)s?$|(?<=inch)es$|s$", "", unit)
        value = "1" if number in ("one", "once") else _SPELLED.get(number, number.replace(",", ""))
        if number != "once" or re.search(r"\bonce (?:a|per|daily|weekly|every)\b", text):
            found.add((value, _UNIT_NAMES.get(unit, unit)))
    return found


def _wrong_number(claim: str, known: str, closest: str) -> bool:
    said, given, nearby = _quantities(claim), _quantities(known), _quantities(closest)
    if {unit for _, unit in said - nearby} & {unit for _, unit in nearby - said}:
        return True  # taken from another sentence, in place of this one's
    values = {value for value, _ in given}
    return any((value, unit) not in given if unit else value not in values for value, unit in said)


def _denied(text: str, negator: re.Pattern[str] = _NEGATOR) -> list[list[str]]:
    """For each negation, the words in its reach."""
    return [content(_CLAUSE_END.split(rest, maxsplit=1)[0])[:3] for rest in negator.split(text)[1:]]


def _negation_differs(claim: str, source: str) -> bool:
    if _denied(claim) and not (_denied(source) or _NEGATIVE.search(source)):
        return True
    for one, other in ((claim, source), (source, claim)):
        denied = {stem for reach in _denied(other) + _denied(other, _NEGATIVE) for stem in reach}
        also_affirmed = content(" ".join(_NEGATOR.split(clause)[0] for clause in _CLAUSE_END.split(one)))
        for reach in filter(None, _denied(one)):
            if reach[0] in content(other) and denied.isdisjoint(reach) and reach[0] not in also_affirmed:
                return True
    return False


def _reversed(claim: str, source: str) -> bool:
    said, given = set(roots(claim)), set(roots(source))
    return any(
        said & one and given & other and not (given & one or said & other)
        for pair in _OPPOSITES
        for one, other in (pair, pair[::-1])
    )


def _swapped(claim: str, evidence: list[str], heading: str, rarity: Rarity) -> bool:
    """Whether one name or number stands where the closest sentence has another, as when two drugs change places."""
    said, given = content(claim), content(evidence[0])
    rarities, borrowed = rarity.by_stem(f"{claim} {evidence[0]}"), set(specific(" ".join(evidence[1:])))

    def names(stems: list[str], elsewhere: set[str]) -> bool:
        return any(
            (rarities.get(stem, 1) > RARE or stem in borrowed) and not related(stem, elsewhere) for stem in stems
        )

    # A heading stands for a sentence's subject, unless it lists several.
    held = {*given, *(() if "," in heading else roots(heading))}
    if names(said[:1], held) and names(given[:1], set(said)):
        return True
    edits = SequenceMatcher(None, said, given, autojunk=False)
    return edits.ratio() >= 0.5 and any(
        edit == "replace"
        and max(said_end - said_start, given_end - given_start) <= 3
        and names(said[said_start:said_end], held)
        and names(given[given_start:given_end], set(said))
        for edit, said_start, said_end, given_start, given_end in edits.get_opcodes()
    )


def _spliced(claim: str, cited: list[Sentence], heading: str) -> bool:
    """Whether a clause joins words that the source keeps in unrelated sentences. A superlative gets no slack."""
    places = [set(roots(f"{heading} {sentence.referent} {sentence.text}")) for sentence in cited]
    for clause in _ITEM_END.split(claim):
        strict = bool(re.search(r"\b(?:most|least|best|main|only)\b", clause))
        stems = [stem for stem in (content if strict else specific)(clause) if related(stem, set().union(*places))]
        elsewhere = min(sum(not related(stem, place) for stem in stems) for place in places)
        if elsewhere > (0 if strict else len(stems) // 4):
            return True
    return False


def in_figures(text: str) -> str:
    """Numbers as digits, since an entailment model takes "three" and "3" to differ."""
    spelled = rf"(?i)\b({'|'.join(_SPELLED)})\b(?<!twice)(?<!double)| ?percent\b"
    return re.sub(spelled, lambda match: _SPELLED[match[1].lower()] if match[1] else "%", text)
