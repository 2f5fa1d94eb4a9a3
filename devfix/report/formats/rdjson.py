"""reviewdog's diagnostic format. Its columns count UTF-8 bytes from 1."""

from collections.abc import Iterator
from typing import Any

from devfix.findings.lines import Lines
from devfix.findings.model import Finding, Location, Report
from devfix.report.formats.groups import can_suggest, line_groups
from devfix.report.formats.places import description, file_and_line, source_lines
from devfix.source.patching import LineReplacement, is_cell

_SEVERITIES = {"error": "ERROR", "warning": "WARNING", "note": "INFO"}


def rdjson_document(report: Report) -> dict[str, Any]:
    return {"source": {"name": "devfix"}, "diagnostics": list(_diagnostics(report))}


def _diagnostics(report: Report) -> Iterator[dict[str, Any]]:
    lines = source_lines(report)
    for group in line_groups(report):
        first, *others = [_diagnostic(finding, lines) for finding in group.findings]
        if not can_suggest(group, report.sources):
            yield from (first, *others)
            continue
        # A diagnostic takes one suggestion, in its own file, so further parts get diagnostics of their own.
        total = len(group.replacements)
        message = "\n".join(diagnostic["message"] for diagnostic in (first, *others))
        unused = [first, *others]
        for number, part in enumerate(group.replacements, 1):
            suggestion = {"range": _whole_lines(part), "text": part.new.removesuffix("\n")}
            carrier = unused.pop(0) if unused and unused[0]["location"]["path"] == part.path else first
            # On GitLab, reviewdog replaces the lines of the diagnostic, whatever the suggestion's are.
            if not _has_lines(carrier["location"], part):
                carrier = carrier | {"location": {"path": part.path, "range": _whole_lines(part)}}
            remark = f"\nPart {number} of {total}: apply all or none." if total > 1 else ""
            yield carrier | {"message": message + remark, "suggestions": [suggestion]}
        yield from unused


def _diagnostic(finding: Finding, lines: dict[str, Lines]) -> dict[str, Any]:
    return {
        "message": description(finding),
        "location": _location(finding.location, lines),
        "severity": _SEVERITIES[finding.severity],
        "code": {"value": finding.rule},
        "related_locations": [
            {"message": step.note, "location": _location(step.location, lines)} for step in finding.steps
        ],
    }


def _location(location: Location, lines: dict[str, Lines]) -> dict[str, Any]:
    file, line = file_and_line(location)
    if is_cell(location.path) or location.path not in lines:
        return {"path": file, "range": {"start": {"line": line}}}
    start = _position(lines[file], location.line, location.column)
    end = _position(lines[file], location.end_line, location.end_column)
    return {"path": file, "range": {"start": start, "end": end}}


def _position(lines: Lines, line: int, column: int) -> dict[str, int]:
    return {"line": line, "column": len(lines.text(line)[:column].encode()) + 1}


def _has_lines(location: dict[str, Any], part: LineReplacement) -> bool:
    lines = [end["line"] for end in location["range"].values()]
    return location["path"] == part.path and lines == [part.line, part.end_line]


def _whole_lines(part: LineReplacement) -> dict[str, Any]:
    return {"start": {"line": part.line}, "end": {"line": part.end_line}}
