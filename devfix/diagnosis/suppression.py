"""Reads and writes `# devfix: ignore[rule]`."""

import re

from devfix.diagnosis.evidence.workspace import Workspace
from devfix.findings.model import Edit, Finding, Fix
from devfix.patching import split_lines

_COMMENT = re.compile(r"#\s*devfix:\s*ignore(?:\[([^\]]*)\])?")
_LAST = 2 * 10**9


def is_suppressed(workspace: Workspace, finding: Finding) -> bool:
    """By a comment on any line of the cause, or of a step on the way to the failure."""
    for at in (finding.location, *(step.location for step in finding.steps)):
        for number in range(at.line, at.end_line + 1):
            comment = _COMMENT.search(workspace.line(at.path, number).decode())
            if comment and (comment[1] is None or finding.rule in re.split(r"[,\s]+", comment[1])):
                return True
    return False


def ignore_comment(workspace: Workspace, finding: Finding) -> Fix:
    """Goes on the last line of the cause, where it cannot land inside one of its strings."""
    at = finding.location
    lines = split_lines(workspace.sources[at.path].text)
    start, line = sum(map(len, lines[: at.end_line - 1])), lines[at.end_line - 1].rstrip("\r\n")
    comment = _COMMENT.search(line)
    if comment and comment[1] is not None:
        offset, text = start + comment.end(1), f", {finding.rule}"
    else:
        offset, text = start + len(line), f"  # devfix: ignore[{finding.rule}]"
    return Fix(f"Ignore {finding.rule} here", "safe", (Edit(at.path, offset, offset, text, _LAST),))
