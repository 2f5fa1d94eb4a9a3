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
    replacements: tuple[LineReplacement, ...] = ()
    """What their fixes come to. Empty for a finding with none that holds."""

    @property
    def edits(self) -> list[Edit]:
        return [edit for each in self.findings if each.fix and each.fix.holds for edit in each.fix.edits]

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
    return merge_near((_group([finding], report.sources) for finding in report.findings), report.sources, 0)


def merge_near(groups: Iterable[Group], sources: Mapping[str, Source], distance: int) -> list[Group]:
    merged: list[Group] = []
    for group in groups:
        near = [index for index, other in enumerate(merged) if group.is_near(other, distance)]
        if not near:
            merged.append(group)
            continue
        findings = [finding for index in near for finding in merged[index].findings]
        merged[near[0]] = _group([*findings, *group.findings], sources)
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


def _group(findings: list[Finding], sources: Mapping[str, Source]) -> Group:
    edits = Group(tuple(findings)).edits
    return Group(tuple(findings), tuple(line_replacements(sources, edits)))
