"""The report in the formats that other programs read."""

import json
from typing import Any

from devfix.common.errors import DevfixError
from devfix.findings.model import Report
from devfix.findings.report_file import report_document
from devfix.report.formats.annotations import annotations, append_step_summary
from devfix.report.formats.code_quality import code_quality_document
from devfix.report.formats.rdjson import rdjson_document
from devfix.report.formats.sarif import sarif_document

_DOCUMENTS = {
    "json": report_document,
    "sarif": sarif_document,
    "rdjson": rdjson_document,
    "gitlab": code_quality_document,
}
NAMES = (*_DOCUMENTS, "github")


def render(name: str, report: Report) -> str:
    """`github` also appends to the file that GITHUB_STEP_SUMMARY names, if it is set."""
    if name == "github":
        append_step_summary(report)
        return annotations(report)
    if name not in _DOCUMENTS:
        raise DevfixError(f"unknown format {name!r}; choose from {', '.join(NAMES)}")
    return _json_text(_DOCUMENTS[name](report))


def _json_text(document: Any) -> str:
    # GitHub's runner obeys `##[command]` anywhere in a line of the log.
    return json.dumps(document, indent=2).replace("##[", "##\\u005b") + "\n"
