"""A cohort kept as class folders, with folders for sites, patients or a split if it has them."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from signsmith.cohort.folder_roles import Levels, folder_roles
from signsmith.cohort.images import files_under, is_image
from signsmith.cohort.listing import Listing, require_within_limit
from signsmith.cohort.masks import find_masks
from signsmith.cohort.patients import are_nested
from signsmith.cohort.sheets import TABLE_SUFFIXES
from signsmith.cohort.words import counted, first_few, split_name
from signsmith.errors import InputError

_LAYOUT_ADVICE = (
    " Or say what each folder of {} is (class, site, patient, split, or - to ignore it), "
    "as in --set cohort.folders=site/patient/class."
)


def list_folders(root: Path, layout: str | None) -> Listing:
    """`layout` is the setting `folders`."""
    files = {path: is_image(path) for path in sorted(files_under(root))}
    others = [path for path in files if not files[path]]
    require_within_limit(len(files) - len(others), root)
    masks = find_masks(path for path in files if files[path])
    images = [path for path in files if files[path] and path not in masks]
    names = [path.relative_to(root).as_posix() for path in images]
    try:
        roles, levels, strays = _read(names, layout)
    except ValueError as cause:
        tables = [path for path in others if path.suffix.lower() in TABLE_SUFFIXES - {".txt"}]
        table = f"its table ({first_few(tables, 3)})" if tables else "a table with image and label columns"
        raise InputError(
            f"Cannot tell the classes in {root}: {cause}. Use CLASS/image or SITE/CLASS/image folders, or give {table}."
            + "".join(_LAYOUT_ADVICE.format(name) for name in names[:1] if "/" in name)
        ) from None
    by_role = dict(zip(roles, levels, strict=False))
    sites, patients, split = (by_role.get(role, []) for role in ("site", "patient", "split"))
    if sites and patients and not are_nested(patients, sites):  # each site numbers its own
        patients = list(map("/".join, zip(sites, patients, strict=True)))
    placed = [name for name in names if name not in strays]
    listing = Listing(placed, [root / name for name in placed], by_role["class"], sites, patients, split)
    if strays:
        listing.faults.append(
            f"Images in {root} lie at different depths: unlike most, {first_few(sorted(strays))}. "
            "Put all at one depth, or say what the upper folders are, as in --set cohort.folders=class."
        )
    twice = len(set(zip(patients, listing.labels, strict=False))) - len(set(patients))
    if twice and roles.index("class") < roles.index("patient"):
        listing.notes.append(
            f"{counted(twice, 'patient folder')} had the name of one in another class, and so joined it."
        )
    if (
        sites
        or patients
        or any(role == "-" and len(set(level)) > 1 for role, level in zip(roles, levels, strict=False))
    ):
        listing.notes.append(f"The folders were read as {'/'.join(roles).upper()}.")
    if others:
        listing.notes.append(f"Passed over {counted(len(others), 'file')} of no supported image type.")
        listing.private_notes += [f"Not an image: {path.relative_to(root)}" for path in others]
    listing.note_masks([path.relative_to(root).as_posix() for path in sorted(masks)])
    return listing


def _read(names: list[str], layout: str | None) -> tuple[list[str], Levels, set[str]]:
    """The roles, their levels, and the images that lie elsewhere. Below a patient or a layout, depths may differ."""
    if not names:
        raise ValueError("it holds no images")
    if layout:
        roles = layout.split("/")
        if shallow := [name for name in names if name.count("/") < len(roles)]:
            raise ValueError(f"some images lie above the folders {layout}: {first_few(shallow)}")
        levels = _levels(names)
        if "split" in roles and (odd := [each for each in set(levels[roles.index("split")]) if not split_name(each)]):
            raise ValueError(f"{first_few(sorted(odd))} is not train, validation, test or a fold")
        return roles, levels, set()
    ((usual, _),) = Counter(name.count("/") for name in names).most_common(1)
    if strays := {name for name in names if name.count("/") != usual}:
        with suppress(ValueError):
            if "patient" in (roles := folder_roles(_levels(names))):
                return roles, _levels(names), set()
    levels = _levels([name for name in names if name not in strays])
    return folder_roles(levels), levels, strays


def _levels(names: list[str]) -> Levels:
    return [list(level) for level in zip(*(name.split("/")[:-1] for name in names), strict=False)]
