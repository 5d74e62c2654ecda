"""Augmented copies, known by their names: turned or recoloured, they no longer pass for duplicates."""

import re
from collections import Counter

from signsmith.cohort.listing import Listing
from signsmith.cohort.words import counted

_CHANGE = (
    r"(aug(ment(ed|ation)?)?|rot(ate|ated|ation)?|[hv]?flip(ped)?(lr|ud|[hv])?|mirror(ed)?|zoom(ed)?|shear(ed)?|shift(ed)?"
    r"|translat(e|ed|ion)|crop(ped)?|bright(ness|er)?|blur(red)?|nois[ey]|jitter|elastic|copy)"
)
_MARKS = re.compile(
    r"(_(jpe?g|png|bmp|tiff?|webp))?\.rf\.[0-9a-z]{16,}$"  # Roboflow
    r"|^.*?_original_(?=.*_[0-9a-f-]{36}$)|(\.\w{3,4})?_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"  # Augmentor
    rf"|^({_CHANGE}\d*[ _-]+(of )?)+"
    rf"|[ _-]+{_CHANGE}(?![a-z]).*$"
)
AUGMENTED = re.compile(r"(?<![a-z])aug(ment(ed|ations?)?)?(?![a-z])")


def tie_copies(listing: Listing) -> None:
    """Every class or patient may have its own `1.jpg`, so copies share those too."""
    paths = [re.sub(r"\.[a-z]\w{1,3}$", "", name.casefold().replace("\\", "/")) for name in listing.names]
    stems = [path.rpartition("/")[2] for path in paths]
    owners = list(zip(listing.labels, listing.patients or [""] * len(stems), strict=True))
    present, keys, traced = set(zip(owners, stems, strict=True)), [], set()
    for owner, stem in zip(owners, stems, strict=True):
        bare = _MARKS.sub("", stem)
        # In `lesion_crop_17` or `image (17)` the number is the file's own, and the rest names no picture.
        starts = (bare[: joint.start()] for joint in re.finditer(r"[ _.(-]", bare))
        origin = next((each for each in starts if (owner, each) in present and _is_specific(each, stem != bare)), bare)
        keys.append(key := repr((owner, origin)))
        if origin != stem and ((owner, origin) in present or re.search(r"\d", origin) or ".rf." in stem):
            traced.add(key)
    sizes = Counter(keys)
    if shared := {key for key in traced if sizes[key] > 1}:
        listing.ties.append([key * (key in shared) for key in keys])
        listing.notes.append(
            f"By their names, {sum(sizes[key] for key in shared):,} images form {counted(len(shared), 'set')} of "
            "augmented copies or views of one picture. No set is split."
        )
    if untraced := sum(
        key not in shared and bool(AUGMENTED.search(path)) for key, path in zip(keys, paths, strict=True)
    ):
        listing.notes.append(
            f"Found no original for {counted(untraced, 'image')} named as augmented. A copy of a test image makes the "
            "score too high: remove the copies, or give each its original's patient."
        )


def _is_specific(start: str, is_marked: bool) -> bool:
    """Keras writes `aug_0_1234`, in which 0 is a place in a batch."""
    return bool(re.search(r"\d", start)) and not (is_marked and start.isdecimal())
