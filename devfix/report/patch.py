"""The patch that `--patch` and `--format diff` give."""

from dataclasses import dataclass
from pathlib import Path

from devfix.common.errors import DevfixError
from devfix.findings.model import Finding, Fix, Report
from devfix.report.applied import Applied
from devfix.report.plain import count, line_label, printable
from devfix.source.patching import patched_files, unified_patch
from devfix.source.text import Edit


@dataclass(frozen=True)
class Patch:
    data: bytes
    contents: str
    """For example `2 fixes (1 unsafe)`."""


def build_patch(root: Path, report: Report, applied: Applied | None, *, with_unverified: bool) -> Patch:
    """What was applied, or else what would be. Comments on top name those that need a look."""
    fixes = applied.fixes if applied else _offered(root, report, with_unverified)
    edits = applied.edits if applied else _edits(fixes)
    labels = "".join(_label(report.findings[at], fix) for at, fix in sorted(fixes.items()))
    distinct = set(fixes.values())
    cautions = [caution for fix in distinct for caution in _cautions(fix)]
    counts = ", ".join(f"{cautions.count(caution)} {caution}" for caution in sorted(set(cautions)))
    return Patch(
        labels.encode() + unified_patch(root, report.sources, edits),
        count(len(distinct), "fix", "fixes") + (f" ({counts})" if counts else ""),
    )


def _offered(root: Path, report: Report, with_unverified: bool) -> dict[int, Fix]:
    fixes = report.to_write
    for at, finding in enumerate(report.findings if with_unverified else ()):
        if finding.fix and finding.fix.is_allowed(unsafe=report.run.unsafe) and at not in fixes:
            # No run has shown that these go together.
            try:
                patched_files(root, report.sources, _edits(fixes | {at: finding.fix}))
            except DevfixError:
                patched_files(root, report.sources, finding.fix.edits)
            else:
                fixes[at] = finding.fix
    return fixes


def _edits(fixes: dict[int, Fix]) -> list[Edit]:
    return [edit for _, fix in sorted(fixes.items()) for edit in fix.edits]


def _cautions(fix: Fix) -> list[str]:
    doubt = "not run" if fix.not_run else "not verified"
    return ["unsafe"] * (fix.safety == "unsafe") + [doubt] * (not fix.verified)


def _label(finding: Finding, fix: Fix) -> str:
    if not _cautions(fix):
        return ""
    place = line_label(finding.location.path, finding.location.line)
    return printable(f"# {', '.join(_cautions(fix))}: {finding.rule} at {place}: {fix.title}") + "\n"
