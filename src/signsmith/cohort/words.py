"""Names as people type them: which spellings are one, and what the usual ones mean."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from signsmith.errors import InputError

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>", "?"})
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout", "hold out", "held out"), "test"),
}
_POSITIVE = frozenset(
    {"malignant", "melanoma", "mel", "cancer", "carcinoma", "tumor", "tumour", "abnormal", "disease", "diseased"}
    | {"positive", "pos", "present", "yes", "true", "1"}
)
_NEGATIVE = frozenset({"benign", "normal", "healthy", "control", "negative", "neg", "absent", "no", "false", "0"})


def tidy(text: str) -> str:
    """Without stray spaces, invisible marks, or the `.0` that spreadsheets add to whole numbers."""
    text = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())
    return re.sub(r"^(\d+)\.0+$", r"\1", text)


def spelling_key(text: str) -> str:
    """What variants of one name share. A hyphen counts as a space only between letters: `ER-` is not `ER`."""
    return tidy(re.sub(r"_|(?<=[^\W\d])-(?=[^\W\d])", " ", unicodedata.normalize("NFKC", text))).casefold()


def is_missing(text: str) -> bool:
    return tidy(text).lower() in _MISSING


def merge_spellings(values: Sequence[str]) -> list[str]:
    """Each value in the commonest spelling of its name."""
    tidied = {value: tidy(value) for value in set(values)}
    counts = Counter(tidied[value] for value in values)
    keys = {text: re.sub(r"(?<=\w)[.,;]$", "", spelling_key(text)) for text in counts}
    commonest = {keys[text]: text for text in sorted(counts, key=lambda text: (counts[text], text))}
    chosen = {value: commonest[keys[text]] for value, text in tidied.items()}
    return [chosen[value] for value in values]


def split_name(text: str) -> str | None:
    """train, validation, test or a fold such as "fold 3", if the text is a word for one."""
    fold = re.fullmatch(r"fold\W?(\d{1,3})", key := spelling_key(text))
    return f"fold {int(fold[1])}" if fold else _SPLITS.get(key.removesuffix(" set"))


def polarity(name: str) -> int:
    """1 for a plainly positive class name, -1 for a plainly negative one, else 0."""
    key = spelling_key(name)
    if key in _NEGATIVE or key.startswith(("non ", "not ", "no ", "benign ")):
        return -1
    return int(key in _POSITIVE or key.startswith("malignant "))


def positive_class(classes: Sequence[str], named: str | None) -> int | None:
    if named is None:
        leanings = [polarity(name) for name in classes]
        if all(name.isdecimal() for name in classes) and sorted(classes) != ["0", "1"]:
            return None  # 1 and 2 are yes and no in one form, and benign and malignant in the next
        return leanings.index(max(leanings)) if len(classes) == len(set(leanings)) == 2 else None
    keys = [spelling_key(name) for name in classes]
    if spelling_key(named) not in keys:
        raise InputError(f"The positive class {named!r} is not one of the classes: {first_few(classes, 20)}.")
    return keys.index(spelling_key(named))


def first_few(items: Sequence[object], limit: int = 5, between: str = ", ") -> str:
    rest = [f"and {len(items) - limit} more"] if len(items) > limit else []
    return between.join([*(str(item)[:300] for item in items[:limit]), *rest])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def words_of(text: str) -> list[str]:
    """Those of three letters or more, in lower case and without a plural's s."""
    return [word.removesuffix("s") for word in re.findall(r"[^\W\d_]{3,}", text.casefold())]
