"""A cohort kept as class folders, under site or train/test folders if it has them."""

from collections import Counter
from pathlib import Path

from signsmith.cohort.images import files_under, is_image
from signsmith.cohort.listing import Listing, require_within_limit
from signsmith.cohort.sheets import TABLE_SUFFIXES
from signsmith.cohort.words import counted, first_few, polarity, spelling_key, split_name
from signsmith.errors import InputError

_NOT_CLASSES = frozenset({"images", "image", "imgs", "img", "masks", "mask", "labels", "annotations"})


def list_folders(root: Path) -> Listing:
    files = {path: is_image(path) for path in sorted(files_under(root))}
    images = [path for path in files if files[path]]
    others = [path for path in files if not files[path]]
    require_within_limit(len(images), root)
    names = [path.relative_to(root).as_posix() for path in images]
    try:
        labels, sites, split = _roles(names)
    except ValueError as cause:
        tables = [path for path in others if path.suffix.lower() in TABLE_SUFFIXES - {".txt"}]
        table = f"its table ({first_few(tables, 3)})" if tables else "a table with image and label columns"
        raise InputError(
            f"Cannot tell the classes in {root}: {cause}. Use CLASS/image or SITE/CLASS/image folders, or give {table}."
        ) from None
    listing = Listing(names, images, labels, sites=sites, split=split)
    if sites:
        listing.notes.append("The folders were read as SITE/CLASS.")
    if others:
        listing.notes.append(f"Passed over {counted(len(others), 'file')} of no supported image type.")
        listing.private_notes += [f"Not an image: {path.relative_to(root)}" for path in others]
    if masks := sum("_mask" in path.stem.lower() or "_segmentation" in path.stem.lower() for path in images):
        listing.notes.append(f"Read {counted(masks, 'file')} named like a mask as images. Move masks elsewhere.")
    return listing


def _roles(names: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Labels, sites and split. Raises ValueError with the cause where the layout is not plain."""
    if not names:
        raise ValueError("it holds no images")
    ((usual, _),) = Counter(name.count("/") for name in names).most_common(1)
    if strays := [name for name in names if name.count("/") != usual]:
        raise ValueError(f"images lie at different depths: unlike most, {first_few(strays)}")
    levels = [list(level) for level in zip(*(name.split("/")[:-1] for name in names), strict=True)]
    split = next((level for level in levels if all(map(split_name, set(level)))), [])
    levels = [level for level in levels if level is not split]
    while len(levels) > 1 and len(set(levels[0])) == 1:  # a wrapper, as unzipping leaves
        del levels[0]
    if not levels or {spelling_key(name) for name in set(levels[-1])} & _NOT_CLASSES:
        raise ValueError(f"images such as {names[0]} are not in class folders")
    if len(levels) > 2:
        raise ValueError(f"images such as {names[0]} are too many folders deep")
    if len(levels) == 2:
        pairs = {(outer, spelling_key(inner)) for outer, inner in set(zip(*levels, strict=True))}
        outer, inner = map(set, zip(*pairs, strict=True))
        if len(pairs) == len(inner) or (any(map(polarity, outer)) and not all(map(polarity, inner))):
            raise ValueError(f"the inner folders ({first_few(sorted(inner))}) do not look like classes within sites")
    return levels[-1], levels[0] if len(levels) == 2 else [], split
