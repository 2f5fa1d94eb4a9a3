"""A fix as a coloured diff, by file or cell, with the changed words marked."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher

from rich.console import Console
from rich.text import Text

from devfix.report.layout import print_line, styled
from devfix.report.plain import line_label, printable
from devfix.source.patching import splice, split_lines
from devfix.source.patching.edits import by_path
from devfix.source.text import Edit, Source

_WORD = re.compile(r"\w+|\n| +|.")


def print_diff(
    console: Console, sources: Mapping[str, Source], edits: Iterable[Edit], context: int = 0
) -> None:
    for path, group in by_path(edits).items():
        old, new = _shown(sources[path].text), _shown(splice(sources[path].text, group))
        matcher = SequenceMatcher(None, old, new)
        # A line that is only added or removed says nothing of where it stands.
        needs_context = any(tag in ("insert", "delete") for tag, *_ in matcher.get_opcodes())
        for hunk in matcher.get_grouped_opcodes(max(context, needs_context)):
            first_change = next(start for tag, start, *_ in hunk if tag != "equal")
            print_line(console, styled((f"@@ {line_label(path, first_change + 1)}", "cyan")))
            for line in _hunk_lines(hunk, old, new):
                print_line(console, line)


def diff_lines(before: str, after: str) -> Iterator[Text]:
    """The whole of a short text, with its changes."""
    old, new = _shown(before), _shown(after)
    return _hunk_lines(SequenceMatcher(None, old, new).get_opcodes(), old, new)


def _shown(text: str) -> list[str]:
    return [printable(line.rstrip("\r\n")) for line in split_lines(text)]


def _hunk_lines(
    hunk: Iterable[tuple[str, int, int, int, int]], old: list[str], new: list[str]
) -> Iterator[Text]:
    for tag, old_start, old_end, new_start, new_end in hunk:
        if tag == "equal":
            yield from (styled((f" {line}", "dim")) for line in old[old_start:old_end])
        else:
            yield from _changed_lines(old[old_start:old_end], new[new_start:new_end])


def _changed_lines(old: list[str], new: list[str]) -> Iterator[Text]:
    old_words, new_words = _WORD.findall("\n".join(old)), _WORD.findall("\n".join(new))
    removed, added = Text(style="red"), Text(style="green")
    matcher = SequenceMatcher(None, old_words, new_words)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        mark = "bold reverse" if tag != "equal" and old and new else ""
        removed.append("".join(old_words[old_start:old_end]), mark)
        added.append("".join(new_words[new_start:new_end]), mark)
    for sign, lines, text in ("-", old, removed), ("+", new, added):
        if lines:
            yield from (Text(sign, text.style) + line for line in text.split(allow_blank=True))
