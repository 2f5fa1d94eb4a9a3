"""Reads and writes `# devfix: ignore[rule]`."""

import re

from devfix.analysis.workspace import Workspace
from devfix.common.errors import DevfixError
from devfix.findings.model import Finding, Fix, Location
from devfix.source.patching import split_lines
from devfix.source.text import Edit

_COMMENT = re.compile(r"#\s*devfix:\s*ignore(?:\[([^\]]*)\])?")
_LAST = 2 * 10**9


def is_suppressed(workspace: Workspace, finding: Finding) -> bool:
    """By a comment on any line of the cause, or of a step on the way to the failure."""
    places = (finding.location, *(step.location for step in finding.steps))
    return any(is_ignored_at(workspace, at, finding.rule) for at in places)


def is_ignored_at(workspace: Workspace, at: Location, rule: str) -> bool:
    lines = (workspace.line(at.path, number).decode() for number in range(at.line, at.end_line + 1))
    comments = filter(None, map(_COMMENT.search, lines))
    return any(each[1] is None or rule in re.split(r"[,\s]+", each[1]) for each in comments)


def ignore_comment(workspace: Workspace, finding: Finding, *, at_each_step: bool = False) -> Fix:
    places = [step.location for step in finding.steps] if at_each_step else [finding.location]
    edits = dict.fromkeys(_comment(workspace, at, finding.rule) for at in places)
    return Fix(f"Ignore {finding.rule} here", "safe", tuple(edits))


def _comment(workspace: Workspace, at: Location, rule: str) -> Edit:
    """Goes on the last line of the place, where it cannot land inside one of its strings."""
    if at.path not in workspace.sources:
        raise DevfixError(f"{at.path} cannot be read, so it cannot take a comment")
    lines = split_lines(workspace.sources[at.path].text)
    start, line = sum(map(len, lines[: at.end_line - 1])), lines[at.end_line - 1].rstrip("\r\n")
    comment = _COMMENT.search(line)
    if comment and comment[1] is not None:
        offset, text = start + comment.end(1), f", {rule}"
    else:
        offset, text = start + len(line), f"  # devfix: ignore[{rule}]"
    return Edit(at.path, offset, offset, text, _LAST)
