"""Runs `devfix fix` on a mutant or on an unmutated library, and judges the result without trusting it."""

import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

from execution import GPUS, attempt, enter, same_results
from mutations import Mutation
from workspace import Library, replace_file

from devfix.common.errors import DevfixError
from devfix.findings.model import Finding, Report
from devfix.findings.report_file import read_report
from devfix.source.patching import patched_files, unified_patch
from devfix.source.text import Edit

TIMEOUT = 600


def repair(library: Library, mutant: dict[str, Any], expected: list[Any]) -> dict[str, Any]:
    """Call this in a fork."""
    mutation = Mutation(**mutant["mutation"])
    with library.checkout() as root:
        replace_file(root / mutation.path, mutation.apply((root / mutation.path).read_bytes()))
        try:
            report = run_fix(root, ["drive.py", library.name, mutant["scenario"]])
        except DevfixError as error:
            return {"outcome": "devfix failed", "detail": str(error)}
        fixes = [finding.fix for finding in report.findings if finding.fix and finding.fix.verified]
        edits = [edit for fix in fixes for edit in fix.edits]
        record = {
            "findings": [describe(finding) for finding in report.findings],
            "patch": unified_patch(root, report.sources, edits).decode(),
            "unsafe": any(fix.safety == "unsafe" for fix in fixes),
            "claimed": report.run.passes_when_fixed,
            "detail": report.run.no_verdict,
            "cpu_seconds": round(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 1),
        }
        if not fixes:
            return record | {"outcome": "no verified fix" if report.findings else "no finding"}
        for path, content in patched_files(root, report.sources, edits).items():
            replace_file(root / path, content)
        enter(root)
        patched = attempt(library.name, mutant["scenario"])
    if patched.error:
        return record | {"outcome": "still fails", "detail": patched.error}
    if not same_results(patched.results, expected):
        return record | {"outcome": "other results", "detail": f"{patched.results[:12]} for {expected[:12]}"}
    on_line = [_is_on_line(edit, report, mutation) for edit in edits]
    return record | {"outcome": "repaired", "on_line": any(on_line), "only_on_line": all(on_line)}


def check_unmutated(library: Library) -> dict[str, Any]:
    """Every scenario that works on the CPU, in one run. Those that fail on virtual GPUs count too."""
    names = [each["scenario"] for each in library.scenarios.read() if each["status"] != "fails on the CPU"]
    with library.checkout() as root:
        report = run_fix(root, ["drive.py", library.name, *sorted(names)])
    return {
        "scenarios": len(names),
        "no_verdict": report.run.no_verdict,
        "errors": sum(finding.severity == "error" for finding in report.findings),
        "findings": [describe(finding) for finding in report.findings],
    }


def run_fix(root: Path, arguments: list[str]) -> Report:
    # No scenario has a long loop, and in the unmutated run each one must get its turn.
    options = ["--gpus", str(GPUS), "--full", "--format", "json"]
    # This marks the project's root, even if the work folder lies inside a repository.
    (root / ".git").mkdir()
    command = [sys.executable, "-P", "-m", "devfix", "fix", *options, *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True}
    try:
        result = subprocess.run(command, cwd=root, timeout=TIMEOUT, **pipes)
    except subprocess.TimeoutExpired:
        raise DevfixError(f"no report in {TIMEOUT} s") from None
    if result.returncode not in (0, 1, 3) or not result.stdout:
        raise DevfixError(f"status {result.returncode}: {result.stderr.decode(errors='replace')[-1500:]}")
    (root / "report.json").write_bytes(result.stdout)
    return read_report(root / "report.json")


def _is_on_line(edit: Edit, report: Report, mutation: Mutation) -> bool:
    source = report.sources[edit.path]
    start, end = (len(source.text[:offset].encode(source.encoding)) for offset in (edit.start, edit.end))
    return edit.path == mutation.path and mutation.touches_statement(start, end)


def describe(finding: Finding) -> str:
    place = f"{finding.location.path}:{finding.location.line}"
    lines = [f"{finding.severity}[{finding.rule}] {place}: {finding.message}"]
    lines += [f"  {step.location.path}:{step.location.line}: {step.note}" for step in finding.steps]
    if finding.fix:
        status = "verified" if finding.fix.verified else f"not verified: {finding.fix.unverified_because}"
        lines.append(f"  fix: {finding.fix.title} ({status})")
    return "\n".join(lines)
