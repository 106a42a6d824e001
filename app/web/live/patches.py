"""Splits a page into regions, and computes the edits between two renderings.

`static/js/regions.js` applies the results.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

type Regions = dict[str, str]
"""HTML by element id, outer regions first. A nested region is replaced with a placeholder."""
type Edits = list[int | str]
"""A flat list of triples: characters to keep, characters to delete, and the text to insert."""

_TAG_PATTERN = re.compile(
    r'<(/?)(li|tr|section|article|main|footer|title)(?: id="([\w%.:-]+)"|(?=[\s>]))'
)
# The end of a tag, and then the end of a JSON array, so that appending to an array is one edit.
# Jinja's `tojson` escapes ">" in a figure.
_SEPARATORS = (">", "]")


def split_regions(html: str, previous: Regions | None = None) -> Regions:
    """Return each element that has a tag of `_TAG_PATTERN` and a unique id as first attribute.

    `previous` only saves time: a region that it contains unchanged is not scanned.
    """
    regions: Regions = {}
    open_ids: list[str | None] = []
    parts_stack: list[list[str]] = [[]]
    offset = scan_offset = 0
    while tag := _TAG_PATTERN.search(html, scan_offset):
        is_end_tag, name, region_id = tag.groups()
        start, scan_offset = tag.span()
        if is_end_tag:
            if region_id := open_ids.pop():
                end = scan_offset + len(">")
                regions[region_id] = "".join([*parts_stack.pop(), html[offset:end]])
                offset = end
        elif not region_id or region_id in regions:
            open_ids.append(None)
        else:
            placeholder = f'<{name} id="{region_id}" data-region></{name}>'
            parts_stack[-1] += html[offset:start], placeholder
            regions[region_id] = previous_html = previous.get(region_id, "") if previous else ""
            end = start + len(previous_html)
            # `startswith` is much slower if only one of the strings is Latin-1.
            if previous_html and html[start:end] == previous_html:
                offset = scan_offset = end
            else:
                open_ids.append(region_id)
                parts_stack.append([])
                offset = start
    if open_ids:
        raise ValueError(f"the page has {len(open_ids)} unclosed elements: {open_ids}")
    return regions


def compute_patch(old: Regions, new: Regions) -> dict[str, tuple[str, Edits] | Edits | None]:
    """Return the edits of each changed or added region, and None for each removed one.

    An added region usually resembles one that it replaces. Its entry is then that region's id and
    the edits of that region's HTML.
    """
    removed_ids = [region_id for region_id in old if region_id not in new]
    base_ids = iter(removed_ids)
    patch: dict[str, tuple[str, Edits] | Edits | None] = {}
    for region_id, html in new.items():
        if region_id not in old and (base_id := next(base_ids, None)):
            patch[region_id] = base_id, compute_edits(old[base_id], html)
        elif html != old.get(region_id):
            patch[region_id] = compute_edits(old.get(region_id, ""), html)
    return patch | dict.fromkeys(removed_ids)


def compute_edits(old: str, new: str) -> Edits:
    """Return the edits that turn `old` into `new`. Offsets count Unicode code points."""
    edits: Edits = []
    offset = 0
    for start, deleted, inserted in _find_differences(old, new, 0, _SEPARATORS):
        prefix_length = Prefix.similarity(deleted, inserted)
        deleted, inserted = deleted[prefix_length:], inserted[prefix_length:]
        suffix_length = Postfix.similarity(deleted, inserted)
        deleted_count = len(deleted) - suffix_length
        edits += (
            start + prefix_length - offset,
            deleted_count,
            inserted[: len(inserted) - suffix_length],
        )
        offset = start + prefix_length + deleted_count
    return edits


def _find_differences(
    old: str, new: str, offset: int, separators: Sequence[str]
) -> Iterator[tuple[int, str, str]]:
    """Yield the offset, the old text and the new text of each differing token, in order.

    `old` starts at `offset`. A differing token is split again by the next of `separators`.
    """
    separator, *next_separators = separators
    *old_tokens, old_tail = old.split(separator)
    *new_tokens, new_tail = new.split(separator)
    lengths = [0, *accumulate(map(len, old_tokens))]
    opcodes = Levenshtein.opcodes(old_tokens, new_tokens).as_list()
    # The tails have no separator after them, so they can only replace each other.
    if old_tail != new_tail:
        old_count, new_count = len(old_tokens), len(new_tokens)
        opcodes.append(("replace", old_count, old_count + 1, new_count, new_count + 1))
        old_tokens.append(old_tail)
        new_tokens.append(new_tail)
    for operation, old_start, old_end, new_start, new_end in opcodes:
        if operation == "replace":  # Both ranges have the same length.
            for index in range(old_start, old_end):
                start = offset + lengths[index] + index * len(separator)
                deleted, inserted = old_tokens[index], new_tokens[index - old_start + new_start]
                if next_separators and next_separators[0] in deleted:
                    yield from _find_differences(deleted, inserted, start, next_separators)
                else:
                    yield start, deleted, inserted
        elif operation != "equal":
            yield (
                offset + lengths[old_start] + old_start * len(separator),
                separator.join([*old_tokens[old_start:old_end], ""]),
                separator.join([*new_tokens[new_start:new_end], ""]),
            )
