"""GitHub Actions: annotations for the log, and the step summary."""

import os

from devfix.common.errors import DevfixError
from devfix.findings.model import Finding, Report
from devfix.report.formats import markdown
from devfix.report.formats.groups import PATCH_CONTEXT, line_groups, merge_near
from devfix.report.formats.places import description, file_and_line
from devfix.report.plain import printable
from devfix.source.patching import is_cell

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_MAX_MESSAGE = 4096
_MAX_SUMMARY_BYTES = 2**20


def annotations(report: Report) -> str:
    lines = [_annotation(finding) for finding in report.findings]
    if report.run.no_verdict:
        lines.append(_command("warning", {"title": "devfix"}, f"No verdict: {report.run.no_verdict}"))
    return "".join(lines)


def append_step_summary(report: Report) -> None:
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return
    groups = merge_near(line_groups(report), report.sources, PATCH_CONTEXT)
    try:
        with open(path, "ab") as file:
            # GitHub drops the whole summary of a step if it is too large.
            room = _MAX_SUMMARY_BYTES - file.tell()
            text = f"\n{markdown.summary(report, groups, room - 2)}\n".encode()
            if len(text) <= room:
                file.write(text)
    except OSError as error:
        raise DevfixError(f"cannot write the step summary {path}: {error.strerror}") from None


def _annotation(finding: Finding) -> str:
    location = finding.location
    file, line = file_and_line(location)
    properties: dict[str, object] = {"file": file, "line": line}
    if not is_cell(location.path):
        properties["endLine"] = location.end_line
        if location.end_line == line:
            properties |= {"col": location.column + 1, "endColumn": location.end_column + 1}
    properties["title"] = f"devfix ({finding.rule})"
    return _command(_LEVELS[finding.severity], properties, description(finding))


def _command(level: str, properties: dict[str, object], message: str) -> str:
    listed = ",".join(
        f"{key}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    return f"::{level} {listed}::{_escape(message[:_MAX_MESSAGE])}\n"


def _escape(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
