"""Two versions of a text, as the edits that lead from one to the other."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from devfix.source.patching.reading import split_lines
from devfix.source.text import Edit

_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_MOST_WORDS = 2000
"""Matching takes quadratic time."""


def edits_by_word(path: str, before: str, after: str) -> Iterator[Edit]:
    """So small that a call which both versions have keeps its place, also in a line that changed."""
    old_lines, new_lines = split_lines(before), split_lines(after)
    if len(old_lines) == len(new_lines) and before.split() == after.split():  # Only the spacing changed.
        starts = accumulate(map(len, old_lines), initial=0)
        blocks = [each for each in zip(starts, old_lines, new_lines, strict=False) if each[1] != each[2]]
    else:
        blocks = list(_changed(old_lines, new_lines))
    for start, old, new in blocks:
        old_words, new_words = _WORD.findall(old), _WORD.findall(new)
        is_small = max(len(old_words), len(new_words)) <= _MOST_WORDS
        for offset, removed, added in _changed(old_words, new_words) if is_small else [(0, old, new)]:
            yield Edit(path, start + offset, start + offset + len(removed), added)


def _changed(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    """The offset, the old text and the new text of each part that differs."""
    starts = [0, *accumulate(map(len, old))]
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > _MOST_WORDS)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield starts[old_start], "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
