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
_AUGMENTED = re.compile(r"(?<![a-z])aug(ment(ed|ation)?)?(?![a-z])")


def tie_copies(listing: Listing) -> None:
    """Every class or patient may have its own `1.jpg`, so copies share those too."""
    stems = [re.sub(r"\.[a-z]\w{1,3}$", "", re.split(r"[/\\]", name.casefold())[-1]) for name in listing.names]
    origins = [_MARKS.sub("", stem) for stem in stems]
    keys = list(map("/".join, zip(listing.labels, listing.patients or [""] * len(stems), origins, strict=True)))
    rows = list(zip(keys, stems, origins, strict=True))
    sizes, originals = Counter(keys), {key for key, stem, origin in rows if stem == origin}
    # In `lesion_crop_17` the number is the image's own, and "lesion" is no picture's name.
    shared = {
        key
        for key, stem, origin in rows
        if stem != origin and sizes[key] > 1 and (key in originals or re.search(r"\d", origin) or ".rf." in stem)
    }
    if shared:
        listing.ties.append([key * (key in shared) for key in keys])
        listing.notes.append(
            f"By their names, {sum(sizes[key] for key in shared):,} images form {counted(len(shared), 'set')} of "
            "augmented copies. No set is split."
        )
    if untraced := sum(key not in shared and bool(_AUGMENTED.search(stem)) for key, stem, _ in rows):
        listing.notes.append(
            f"Found no original for {counted(untraced, 'image')} named as augmented. A copy of a test image makes the "
            "score too high: remove the copies, or give each its original's patient."
        )
