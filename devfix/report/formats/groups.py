"""Findings whose fixes can only be offered together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from devfix.findings.model import Finding, Report
from devfix.source.patching import LineReplacement, is_cell, line_replacements
from devfix.source.text import Edit, Source

PATCH_CONTEXT = 3


@dataclass(frozen=True)
class Group:
    findings: tuple[Finding, ...]
    edits: tuple[Edit, ...]
    """Of those of their fixes that `--apply` would write."""
    replacements: tuple[LineReplacement, ...]
    """What the edits come to."""

    def is_near(self, other: "Group", distance: int) -> bool:
        return any(
            ours.path == theirs.path
            and ours.line - distance <= theirs.end_line
            and theirs.line - distance <= ours.end_line
            for ours in self.replacements
            for theirs in other.replacements
        )


def line_groups(report: Report) -> list[Group]:
    """A line takes one suggestion, so fixes that share a line share a group."""
    edits = {at: fix.edits for at, fix in report.to_write.items()}
    groups = (_group([each], edits.get(at, ()), report.sources) for at, each in enumerate(report.findings))
    return merge_near(groups, report.sources, 0)


def merge_near(groups: Iterable[Group], sources: Mapping[str, Source], distance: int) -> list[Group]:
    merged: list[Group] = []
    for group in groups:
        near = [index for index, other in enumerate(merged) if group.is_near(other, distance)]
        if not near:
            merged.append(group)
            continue
        parts = [*(merged[index] for index in near), group]
        findings = [finding for part in parts for finding in part.findings]
        merged[near[0]] = _group(findings, tuple(edit for part in parts for edit in part.edits), sources)
        for index in reversed(near[1:]):
            del merged[index]
    return merged


def can_suggest(group: Group, sources: Mapping[str, Source]) -> bool:
    """Whether suggestions, which are lines of UTF-8 in Markdown, would give exactly the verified bytes."""
    return bool(group.replacements) and all(
        not is_cell(each.path)
        and sources[each.path].encoding in ("utf-8", "utf-8-sig")
        and not any(character in each.old + each.new for character in "\r\0\ufeff")
        and each.old.endswith("\n") == (each.new.endswith("\n") or not each.new)
        # One blank line reads as no line.
        and each.new != "\n"
        for each in group.replacements
    )


def _group(findings: list[Finding], edits: tuple[Edit, ...], sources: Mapping[str, Source]) -> Group:
    return Group(tuple(findings), edits, tuple(line_replacements(sources, edits)))
