"""Who an image is of: folders that are patients, DICOM's tags, and ids that stand for nobody."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path

from signsmith.cohort.clinical_words import is_clinical
from signsmith.cohort.images import identity_of
from signsmith.cohort.listing import Listing
from signsmith.cohort.settings import CohortSettings
from signsmith.cohort.words import counted, spelling_key

_MANY_FOLDERS = 10
_FEW_IDS = 5
_IMAGES_OF_A_PATIENT = 20  # at most, as a median, where the folders' names do not settle it
_ID = re.compile(r"^(?!(19|20)\d\d$).*(\d{4}|\^)|^(patient|pat|pt|subject|subj|sub|case|participant|mrn|id|p)\W*\d+")
_NOT_A_PERSON = re.compile(r"(site|hospital|cent(re|er)|clinic|lab|class|grade|stage|type|batch|part|images?)(\b|\d)")
_NOBODY = re.compile(
    r"(un|not ?)(known|k|available|assigned|identified|specified|recorded|given|applicable)|no( ?(id|name|patient))?"
    r"|none|nil|missing|blank|empty|tb[cd]|pending|n\W?[adk]\W?|anon(ym(ous|i[sz]ed))?( patient)?"
    r"|de ?identified|redacted|removed|dummy|unbekannt|inconnu|desconocido|x{2,}|[\W_]*|-\d+"
)
_MAYBE_NOBODY = re.compile(r"0+|9{2,}|8{3,}|12345\d*")


def look_like_ids(folders: Sequence[str]) -> bool:
    """`folders` has one entry for each image, here and below."""
    return len(set(folders)) >= _FEW_IDS and _most(
        folders, lambda key: _ID.search(key) and not _NOT_A_PERSON.match(key)
    )


def may_be_people(folders: Sequence[str]) -> bool:
    """Many small folders, whose names say nothing else."""
    counts = Counter(folders)
    return (
        len(counts) >= _MANY_FOLDERS
        and statistics.median(counts.values()) <= _IMAGES_OF_A_PATIENT
        and _most(folders, lambda key: key.isdecimal() or not (_NOT_A_PERSON.match(key) or is_clinical(key)))
    )


def are_nested(folders: Sequence[str], within: Sequence[str]) -> bool:
    """Whether most lie within one value, as most patients have one diagnosis."""
    spread = Counter(folder for folder, _ in set(zip(folders, within, strict=True)))
    return statistics.median_high(spread.values()) == 1


def patient_folders(paths: Sequence[Path | None], labels: Sequence[str]) -> list[str]:
    """For a table with no patients: each image's folder, if the folders at some depth are patients."""
    found = [(path.parent.parts, label) for path, label in zip(paths, labels, strict=True) if path]
    own_labels = [label for _, label in found]
    for depth in range(min((len(parts) for parts, _ in found), default=0)):
        folders = [parts[depth] for parts, _ in found]
        if max(_MANY_FOLDERS - 1, len(set(labels))) < len(set(folders)) < len(folders) and (
            look_like_ids(folders) or (may_be_people(folders) and are_nested(folders, own_labels))
        ):
            return [path.parts[depth] if path else "" for path in paths]
    return []


def read_tags(listing: Listing, settings: CohortSettings) -> None:
    """DICOM's patient joins whatever else is known of patients. Its institution serves where no site is given."""
    tags = [identity_of(source) if isinstance(source, Path) else ("", "") for source in listing.sources]
    patients, sites = (without_placeholders([each[part] for each in tags]) for part in (0, 1))
    if settings.patient_column != "" and any(patients):
        if len(set(patients)) == 1 < len(patients):
            listing.notes.append("The DICOM tags give every image one patient, as an anonymiser may, and are not used.")
        else:
            listing.ties.append(patients)
            listing.patients = [own or tagged for own, tagged in zip_longest(listing.patients, patients)]
            listing.notes.append("Images with the same patient in their DICOM tags stay together.")
    if settings.site_column is None and not listing.sites and len(set(sites) - {""}) > 1:
        listing.sites = sites if all(sites) else []
        listing.notes.append(
            "Sites were read from the DICOM tags."
            if all(sites)
            else f"No sites are used, since DICOM's institution is missing for {counted(sites.count(''), 'image')}."
        )


def without_placeholders(ids: Sequence[str]) -> list[str]:
    """With "" for an id that means unknown. 0 or 999 may be a real one, unless it holds far more than any other."""
    keys = {each: spelling_key(each) for each in set(ids)}
    counts = Counter(keys[each] for each in ids if not _NOBODY.fullmatch(keys[each]))
    largest = max((count for key, count in counts.items() if not _MAYBE_NOBODY.fullmatch(key)), default=len(ids))
    return [each if 0 < counts[keys[each]] <= 2 * largest else "" for each in ids]


def _most(folders: Sequence[str], test: Callable[[str], object]) -> bool:
    keys = set(map(spelling_key, set(folders)))
    return 2 * sum(bool(test(key)) for key in keys) > len(keys)
