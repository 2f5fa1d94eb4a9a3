"""Small pull requests, and reports on them."""

from devfix.findings.model import Finding, Fix, Location, Report, Run, Step
from devfix.source.patching import splice
from devfix.source.text import Edit, Source

MODEL = "".join(f"t{number} = torch.zeros({number})\n" for number in range(1, 41))


def change(forge, *numbers, path="model.py", text=MODEL):
    """Makes these lines the changed ones, and adds one above them so that old and new numbers differ."""
    lines = text.splitlines(keepends=True)
    old = [("old\nold\n" if number in numbers else line) for number, line in enumerate(lines, 1)]
    forge.base[path], forge.files[path] = "".join(old), text


def add_device(line, text=", device=device", path="model.py", source=MODEL):
    offset = source.index(f"({line})") + len(f"({line}")
    return Edit(path, offset, offset, text)


def finding(line, *edits, path="model.py", message="`t` is on the CPU", **fix_fields):
    location = Location(path, line, 0, line, 2)
    fields = {"title": "Make it on the device", "rule_safety": "safe", "verdict": "verified"} | fix_fields
    fix = Fix(edits=edits, **fields) if edits else None
    return Finding("missing-device", "error", message, location, (Step(location, "made here"),), fix)


def report_on(forge, *findings, **run_fields):
    sources = {
        path: Source(text[1:], "utf-8-sig") if text.startswith("\ufeff") else Source(text)
        for path, text in forge.files.items()
    }
    return Report(findings, Run("2 virtual GPUs", **run_fields), sources)


def applied(report):
    edits = [edit for each in report.findings if each.fix and each.fix.verified for edit in each.fix.edits]
    return {
        path: splice(source.text, [edit for edit in edits if edit.path == path]).encode(source.encoding)
        for path, source in report.sources.items()
    }
