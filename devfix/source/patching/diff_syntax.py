"""Reads a unified diff, from git or from plain `diff`, and applies its hunks to bytes."""

import codecs
import io
import os
import re
from dataclasses import dataclass, field

from devfix.common.errors import DevfixError

_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_GIT_HEADER = re.compile(rb'diff --git ("(?:[^"\\]|\\.)*"|.+?) ("(?:[^"\\]|\\.)*"|(?:\w/.+|\S+))$')
_MOVE = re.compile(rb"(rename|copy) (from|to) (.+)")
_UNSUPPORTED = {
    rb"GIT binary patch|Binary files .* differ": "changes a binary file",
    rb"(new (file )?mode|deleted file mode|index \S+) 1[26]0000": "changes a symlink or a submodule",
    rb"diff --(cc|combined) .*": "is the combined diff of a merge",
}
_EPOCH = re.compile(rb"1970-01-01 |1969-12-31 ")
"""The date that `diff -N` gives a file that does not exist."""


@dataclass
class Hunk:
    index: int
    """Of the first line that it replaces, from 0."""
    lines: list[tuple[bytes, bytes]] = field(default_factory=list)
    """Each has a sign, which is a space, `-` or `+`, and its ending."""

    def without(self, sign: bytes) -> list[bytes]:
        return [text for own, text in self.lines if own != sign]


@dataclass
class FileDiff:
    old: str
    new: str
    """Both as the diff spells them, with any `a/` or `b/`."""
    is_new: bool = False
    is_deleted: bool = False
    move: str = ""
    """`rename` or `copy`. The names then have no prefix."""
    hunks: list[Hunk] = field(default_factory=list)


def parse_diff(data: bytes) -> list[FileDiff]:
    """Text around the diffs, such as a commit message or a Markdown fence, is passed over."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # As PowerShell's `>` writes it.
        data = data.decode("utf-16", "replace").encode()
    lines = io.BytesIO(data.removeprefix(codecs.BOM_UTF8)).readlines()
    files: list[FileDiff] = []
    git: FileDiff | None = None  # The file whose git header is being read.
    at = 0
    while at < len(lines):
        line = lines[at].rstrip(b"\r\n")
        for pattern, what in _UNSUPPORTED.items():
            if re.fullmatch(pattern, line):
                raise DevfixError(f"line {at + 1} of the patch {what}, which devfix cannot check")
        if header := _GIT_HEADER.match(line):
            files.append(git := FileDiff(_name(header[1]), _name(header[2])))
        elif _starts_file(lines, at):
            files += [] if git else [FileDiff("", "")]
            _read_names(files[-1], line[4:], lines[at + 1][4:].rstrip(b"\r\n"))
            git, at = None, at + 1
        elif line.startswith(b"@@"):
            if not files or not _HUNK.match(line):
                raise _corrupt(at, "a hunk needs a file's name above it, and line numbers")
            at = _read_hunk(files[-1], lines, at)
        elif git and (move := _MOVE.fullmatch(line)):
            git.move = move[1].decode()
            setattr(git, "old" if move[2] == b"from" else "new", _name(move[3]))
        elif git:
            git.is_new |= line.startswith(b"new file mode")
            git.is_deleted |= line.startswith(b"deleted file mode")
        at += 1
    return files


def _starts_file(lines: list[bytes], at: int) -> bool:
    return [each[:4] for each in lines[at : at + 2]] == [b"--- ", b"+++ "]


def _read_names(file: FileDiff, old: bytes, new: bytes) -> None:
    (old, _, old_date), (new, _, new_date) = old.partition(b"\t"), new.partition(b"\t")
    file.is_new |= old == b"/dev/null" or bool(_EPOCH.match(old_date) and not _EPOCH.match(new_date))
    file.is_deleted |= new == b"/dev/null" or bool(_EPOCH.match(new_date) and not _EPOCH.match(old_date))
    if not file.move:
        file.old = file.old if old == b"/dev/null" else _name(old)
        file.new = file.new if new == b"/dev/null" else _name(new)


def _name(spelled: bytes) -> str:
    if len(spelled) > 1 and spelled.startswith(b'"') and spelled.endswith(b'"'):
        spelled = spelled[1:-1].decode("unicode_escape", "replace").encode("latin-1", "replace")
    return os.fsdecode(spelled)


def _read_hunk(file: FileDiff, lines: list[bytes], at: int) -> int:
    """Gives the index of its last line."""
    header = _HUNK.match(lines[at])
    assert header
    start, old, new = (int(each or 1) for each in header.groups())
    file.hunks.append(hunk := Hunk(start - 1 if old else start))
    while old or new:
        at += 1
        if at == len(lines):
            raise _corrupt(at - 1, "it ends in the middle of a hunk")
        # Editors strip the space of an empty line of context.
        line = b" " + lines[at] if not lines[at].strip(b"\r\n") else lines[at]
        sign, text = line[:1], line[1:] if line.endswith(b"\n") else line[1:] + b"\n"
        old, new = old - (sign != b"+"), new - (sign != b"-")
        if sign not in b" -+" or min(old, new) < 0:
            raise _corrupt(at, "the hunk does not have as many lines as its header says")
        if b"".join(lines[at + 1 : at + 2]).startswith(b"\\"):  # No newline at end of file
            text, at = text.removesuffix(b"\r\n").removesuffix(b"\n"), at + 1
        hunk.lines.append((sign, text))
    rest = (index for index in range(at + 1, len(lines)) if lines[index][:1] not in b" \r\n")
    if (after := next(rest, None)) and lines[after][:1] in b"+-":
        is_signature = lines[after].rstrip() == b"--"
        if not (is_signature or _starts_file(lines, after)):
            raise _corrupt(after, "the hunk has more lines than its header says")
    return at


def _corrupt(index: int, why: str) -> DevfixError:
    return DevfixError(f"the patch is corrupt at its line {index + 1}: {why}")


def apply_hunks(name: str, data: bytes, hunks: list[Hunk]) -> bytes:
    """A hunk may have moved, and may have other line endings than the file, or lack its BOM."""
    lines = io.BytesIO(data).readlines()
    bare = list(map(_bare, lines))
    result: list[bytes] = []
    done = offset = 0
    for number, hunk in enumerate(hunks, 1):
        old = hunk.without(b"+")
        start = _nearest(bare, old, hunk.index + offset, done)
        if start is None:
            is_made = hunk.without(b"-") and _nearest(bare, hunk.without(b"-"), hunk.index, 0) is not None
            hint = "it seems to be applied already" if is_made else "the file has other lines there"
            raise DevfixError(f"hunk {number} of the patch does not apply at {name}:{hunk.index + 1}: {hint}")
        result += lines[done:start]
        done, offset = start, start - hunk.index
        is_exact = lines[start : start + len(old)] == old
        ending = b"\r\n" if b"".join(lines[start : start + 1]).endswith(b"\r\n") else b"\n"
        for sign, text in hunk.lines:
            if sign == b"+":
                mark = codecs.BOM_UTF8 * (not result and data.startswith(codecs.BOM_UTF8))
                result.append(text if is_exact else mark + _bare(text) + ending * text.endswith(b"\n"))
            elif sign == b" ":
                result.append(lines[done].removeprefix(codecs.BOM_UTF8) if result else lines[done])
            done += sign != b"+"
    *body, last = [*result, *lines[done:]] or [b""]
    return b"".join(each if each.endswith(b"\n") else each + b"\n" for each in body) + last


def _bare(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")


def _nearest(bare: list[bytes], wanted: list[bytes], near: int, first: int) -> int | None:
    wanted = list(map(_bare, wanted))
    starts = sorted(range(first, len(bare) - len(wanted) + 1), key=lambda each: abs(each - near))
    return next((each for each in starts if bare[each : each + len(wanted)] == wanted), None)
