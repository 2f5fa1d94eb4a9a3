"""Lets a person rework a fix in their editor, and turns the result back into edits."""

import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from pathlib import Path

from devfix.common.errors import DevfixError
from devfix.common.temporary import folder_with_room
from devfix.findings.model import Fix, Proof
from devfix.source.patching import splice, split_cell, split_lines
from devfix.source.patching.edits import by_path
from devfix.source.text import Edit, Source

_TAKE_A_LINE_NUMBER = {"emacs", "emacsclient", "kak", "micro", "nano", "nvim", "vi", "vim"}
_LINE_END = re.compile(r"\r\n?|\n")


def drafts_of(fix: Fix, sources: Mapping[str, Source]) -> dict[str, str]:
    """Each text that the fix touches, with the fix made. Endings are LF, which no editor converts."""
    return {path: _with_lf(splice(sources[path].text, edits)) for path, edits in by_path(fix.edits).items()}


def edit_drafts(drafts: Mapping[str, str], sources: Mapping[str, Source]) -> dict[str, str]:
    return {path: _edit(path, draft, sources[path]) for path, draft in drafts.items()}


def fix_from(drafts: Mapping[str, str], original: Fix, sources: Mapping[str, Source]) -> Fix:
    if drafts == drafts_of(original, sources):
        return original
    edits: list[Edit] = []
    for path, draft in drafts.items():
        text = sources[path].text
        # An edit that the person left alone stays the same edit, since another fix may share it.
        own = {_with_lf(splice(text, [edit])): edit for edit in original.edits if edit.path == path}
        edits += (own.get(_with_lf(splice(text, [edit])), edit) for edit in _edits_between(path, text, draft))
    # Verification knows from the title which mismatch the fix should end.
    return Fix(
        original.title,
        original.rule_safety,
        tuple(edits),
        places=original.places,
        not_run=original.not_run,
        proof=Proof("unknown", "it was edited by hand"),
    )


def _edit(path: str, draft: str, source: Source) -> str:
    file, cell = split_cell(path)
    with folder_with_room() as folder:
        copy = Path(folder, Path(file).name if cell is None else f"cell-{cell}.py")
        copy.write_bytes(draft.encode(source.encoding))
        _run_editor(copy, line=draft[: _shared_length(draft, _with_lf(source.text))].count("\n") + 1)
        try:
            edited = _with_lf(copy.read_bytes().decode(source.encoding))
        except (OSError, UnicodeError) as error:
            raise DevfixError(f"cannot read the edited copy of {path}: {error}") from None
    if not edited.strip():
        raise DevfixError("the edited copy is empty, so the edit was called off")
    # Most editors add a final newline unasked.
    return edited if draft.endswith("\n") else edited.removesuffix("\n")


def _run_editor(file: Path, line: int) -> None:
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    jump = f" +{line}" if Path(editor.split()[0]).name in _TAKE_A_LINE_NUMBER else ""
    # Ctrl-C is the editor's while it runs. A shell starts it, as in git: the variable may hold options.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        status = subprocess.call(f"{editor}{jump} {shlex.quote(str(file))}", shell=True, stderr=sys.stdout)
    finally:
        signal.signal(signal.SIGINT, previous)
    if status:
        raise DevfixError(f"the editor, {editor}, ended with status {status}; VISUAL or EDITOR names it")


def _edits_between(path: str, text: str, draft: str) -> Iterator[Edit]:
    """As small as can be, so that they go together with other fixes to the same lines."""
    old, new = split_lines(text), split_lines(draft)
    usual_ending = next(iter(_LINE_END.findall(text)), "\n")
    matcher = SequenceMatcher(None, [_with_lf(line) for line in old], new)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            continue
        offset, before = sum(map(len, old[:old_start])), "".join(old[old_start:old_end])
        ending = next(iter(_LINE_END.findall(before)), usual_ending)
        after = "".join(new[new_start:new_end]).replace("\n", ending)
        head = _shared_length(before, after)
        tail = _shared_length(before[head:][::-1], after[head:][::-1])
        yield Edit(path, offset + head, offset + len(before) - tail, after[head : len(after) - tail])


def _shared_length(one: str, other: str) -> int:
    """Of the start that they have in common."""
    differences = (at for at, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differences, min(len(one), len(other)))


def _with_lf(text: str) -> str:
    return _LINE_END.sub("\n", text)
