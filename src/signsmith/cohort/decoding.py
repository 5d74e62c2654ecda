"""Decodes a cohort's images on every core, and puts the deep ones on one scale."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

from signsmith.cohort.deep_image import Extent
from signsmith.cohort.images import Decoded, decode
from signsmith.cohort.listing import Listing, Source
from signsmith.cohort.pixels import PixelStore
from signsmith.cohort.scale import OFF_SCALE, Scale, choose_scale
from signsmith.cohort.words import counted, first_few
from signsmith.cores import usable_cores
from signsmith.errors import InputError

_BATCH = 64
_MOST_THREADS = 4  # a large photograph takes hundreds of megabytes


def read_pixels(listing: Listing, advice: str | None) -> tuple[PixelStore, list[int]]:
    """The readable images and their rows. With advice to give, an unreadable image is an error."""
    pixels, kept, faults, first = PixelStore(), [], [], listing.scale or Scale()
    extents: dict[int, Extent] = {}
    sources: dict[int, Source] = {}
    for row, image in enumerate(decoded(listing.sources, first)):
        if isinstance(image, InputError):
            faults.append(str(image) if listing.names[row] in str(image) else f"{listing.names[row]}: {image}")
            continue
        index = pixels.add(image.pixels, image.digest)
        kept.append(row)
        if image.extent:
            extents[index] = image.extent
        if image.source is not None and not listing.scale:
            sources[index] = image.source
    if faults and (advice or not kept):
        lead = f"Cannot read {len(faults):,} of {counted(len(listing.names), 'image')}:"
        raise InputError("\n  ".join([lead, first_few(faults, between="\n  ")]) + f"\n{advice or ''}".rstrip())
    if not kept:
        raise InputError("The cohort has no images.")
    if faults:
        listing.notes.append(f"Skipped {counted(len(faults), 'unreadable or missing image')}.")
        listing.private_notes += [f"Skipped: {fault}" for fault in faults]
    pixels.scale = scale = listing.scale or choose_scale(list(extents.values()))
    # Most images were read on the chosen range already, and need no second decoding.
    stale = [index for index in sources if scale.range_of(extents[index]) != first.range_of(extents[index])]
    for index, image in zip(stale, decoded((sources[index] for index in stale), scale), strict=True):
        if isinstance(image, InputError) or image.digest != pixels.digests[index]:
            raise InputError(f"{listing.names[kept[index]]} changed while the cohort was being read. Try again.")
        pixels.redraw(index, image.pixels)
    _note_scale(listing, scale, {kept[index]: extent for index, extent in extents.items()}, len(kept))
    return pixels, kept


def decoded(sources: Iterable[Source], scale: Scale) -> Iterator[Decoded | InputError]:
    """Each image, or why it cannot be read, in order. In batches, so that decoding never runs far ahead of the disk."""
    remaining = iter(sources)
    with ThreadPoolExecutor(min(_MOST_THREADS, usable_cores())) as pool:
        while batch := list(islice(remaining, _BATCH)):
            yield from pool.map(partial(_decode, scale=scale), batch)


def _decode(source: Source, scale: Scale) -> Decoded | InputError:
    if isinstance(source, InputError | Decoded):
        return source
    try:
        return decode(source, scale)
    except InputError as error:
        return InputError(str(error))  # without the traceback, which holds the half-decoded image


def _note_scale(listing: Listing, scale: Scale, extents: dict[int, Extent], images: int) -> None:
    if not extents:
        return
    rest = " The others are read as their files show them, so compare the brightness of the two kinds."
    listing.notes.append(
        f"Images of over 8 bits with no window ({len(extents):,} of {images:,}) are read {scale.in_words()}."
        + rest * (len(extents) < images)
    )
    if not scale.range:
        return
    if foreign := [row for row, extent in extents.items() if not scale.holds(extent)]:
        listing.notes.append(f"Those {OFF_SCALE}: {counted(len(foreign), 'image')}.")
        listing.private_notes += [f"Off the scale: {listing.names[row]}" for row in foreign]
    if dark := [row for row, extent in extents.items() if scale.darkens(extent)]:
        listing.notes.append(
            f"On that scale {counted(len(dark), 'image')} came out nearly black. "
            "If the cohort mixes bit depths, export it all at one depth."
        )
        listing.private_notes += [f"Nearly black: {listing.names[row]}" for row in dark]
