"""GitLab's Code Quality report. It has no place for fixes."""

from typing import Any

from devfix.findings.model import Report
from devfix.report.formats.places import file_and_line, fingerprints, headline

_SEVERITIES = {"error": "critical", "warning": "major", "note": "info"}


def code_quality_document(report: Report) -> list[dict[str, Any]]:
    items = []
    for finding, fingerprint in zip(report.findings, fingerprints(report), strict=True):
        file, line = file_and_line(finding.location)
        items.append(
            {
                "description": headline(finding),
                "check_name": finding.rule,
                "fingerprint": fingerprint,
                "severity": _SEVERITIES[finding.severity],
                "location": {"path": file, "lines": {"begin": line}},
            }
        )
    return items
