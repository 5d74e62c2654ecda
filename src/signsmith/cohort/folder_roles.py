"""What each level of a cohort's folders stands for: class, site, patient or split."""

import re

from signsmith.cohort.augmented import AUGMENTED
from signsmith.cohort.clinical_words import are_body_parts, names_a_finding
from signsmith.cohort.patients import are_nested, look_like_ids, may_be_people
from signsmith.cohort.words import first_few, polarity, spelling_key, split_name

Levels = list[list[str]]  # for each depth, every image's folder
IGNORED = "-"
_CONTAINERS = frozenset(
    {"images", "image", "imgs", "img", "dicom", "png", "jpg", "masks", "mask", "labels", "annotations"}
)
_VISIT = re.compile(r"(ses(sion)?|study|series|visit|exam|scan|slice|nodule|lesion)\W*\d+$|(left|right|[lr]|o[ds])$")
_DATE = re.compile(r"(19|20)\d\d\W?[01]\d\W?[0-3]\d(?!\d)|\d\d?\W\d\d?\W(19|20)\d\d")


def folder_roles(levels: Levels) -> list[str]:
    """A role for each level. Raises ValueError with the cause where the layout is not plain."""
    roles = [IGNORED] * len(levels)
    names = [set(map(spelling_key, set(level))) for level in levels]
    splits = [depth for depth in range(len(levels)) if all(map(split_name, names[depth]))]
    if sum(len(names[depth]) > 1 for depth in splits) > 1:
        raise ValueError("they are split twice, so an image may lie in several folds")
    if splits:
        roles[max(splits, key=lambda depth: len(names[depth]))] = "split"
    left = [depth for depth in range(len(levels)) if depth not in splits and not names[depth] <= _CONTAINERS]
    # A level of one name is a wrapper, as unzipping leaves, unless it is the only class.
    last = [depth for depth in left[-1:] if _are_findings(names[depth])]
    left = [depth for depth in left if len(names[depth]) > 1 or depth in last] or left[-1:]
    left = [depth for depth in left if not any(map(AUGMENTED.search, names[depth]))] or left
    # A folder that recurs on both sides of a split, with no other to be the class, is the class.
    is_class = len(left) == 1 and any(not are_nested(levels[left[0]], levels[depth]) for depth in splits)
    people = [] if is_class else _people(levels, left)
    if people:
        roles[min(people, key=lambda depth: (bool(_DATE.match(spelling_key(levels[depth][0]))), depth))] = "patient"
    left = [depth for depth in left if depth not in people]
    above = [depth for depth in left if people and depth < people[0]]
    if any(_are_findings(names[depth]) for depth in above):  # what lies below a patient is then a visit or a view
        left = [depth for depth in left if depth in above or (len(names[depth]) > 1 and _are_findings(names[depth]))]
    left = [depth for depth in left if not (above and depth > people[0] and all(map(_VISIT.match, names[depth])))]
    if people and not left:
        raise ValueError(f"its folders ({first_few(sorted(set(levels[people[0]])), 3)}) look like patients")
    if not left or names[left[-1]] & _CONTAINERS:
        raise ValueError("its images are not in class folders")
    if len(left) > 2:
        raise ValueError("its images are too many folders deep")
    if len(left) == 2:
        outer, inner = (levels[depth] for depth in left)
        _require_classes_within_sites(outer, inner, any(left[0] < depth < left[1] for depth in people))
        roles[left[0]] = IGNORED if are_body_parts(outer) else "site"
    roles[left[-1]] = "class"
    return roles


def _are_findings(names: set[str]) -> bool:
    return 2 * sum(names_a_finding(name) and not _VISIT.match(name) for name in names) > len(names)


def _people(levels: Levels, depths: list[int]) -> list[int]:
    """The levels of patients, or of their visits and series. Where names leave it open, one level stays for classes."""
    people = [depth for depth in depths if look_like_ids(levels[depth])]
    for depth in reversed(depths):
        rest = [other for other in depths if other not in (*people, depth)]
        is_open = rest and depth not in people and may_be_people(levels[depth])
        # Classes recur in every site, while a patient lies in one class.
        if is_open and all(are_nested(levels[depth], levels[outer]) for outer in rest if outer < depth):
            people.append(depth)
    return sorted(people)


def _require_classes_within_sites(outer: list[str], inner: list[str], has_patients_between: bool) -> None:
    pairs = {(site, spelling_key(name)) for site, name in set(zip(outer, inner, strict=True))}
    sites, classes = map(set, zip(*pairs, strict=True))
    is_doubtful = any(map(polarity, sites)) and not all(map(polarity, classes))
    # Below a patient, folders may as well be views or sequences.
    if len(pairs) == len(classes) or is_doubtful or (has_patients_between and not any(map(polarity, classes))):
        raise ValueError(f"the inner folders ({first_few(sorted(classes))}) do not look like classes within sites")
