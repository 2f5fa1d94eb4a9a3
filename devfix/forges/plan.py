"""Decides what goes on the lines of the diff and what goes into the summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from devfix.findings.model import Report
from devfix.forges.diff import FileDiff
from devfix.forges.forge import SUMMARY, Comment, Forge, Marker
from devfix.report.formats import markdown
from devfix.report.formats.groups import PATCH_CONTEXT, Group, can_suggest, line_groups, merge_near
from devfix.report.formats.places import distinct_hashes
from devfix.report.plain import count
from devfix.source.patching import is_cell

MAX_COMMENTS = 30
# GitHub takes 65,536 characters, and the marker needs some.
MAX_BODY_BYTES = 65_000


@dataclass(frozen=True)
class Plan:
    comments: tuple[Comment, ...]
    summary: str


@dataclass(frozen=True)
class _Draft:
    identity: tuple[str, ...]
    text: str
    path: str
    line: int
    end_line: int


def make_plan(report: Report, files: Mapping[str, FileDiff], forge: Forge, marker: Marker) -> Plan:
    sources = {path: source for path, source in report.sources.items() if source.encoding.startswith("utf-8")}
    differing = [path for path in sources if path in files and not files[path].agrees_with(sources[path])]
    usable = {path: files[path] for path in sources if path in files and path not in differing}

    inline: dict[Group, list[_Draft]] = {}
    rest: list[Group] = []
    room = MAX_COMMENTS
    for group in line_groups(report):
        drafts = _suggestions(group, report, forge) if group.replacements else _remarks(group)
        if 0 < len(drafts) <= room and all(_fits(draft, usable) for draft in drafts):
            inline[group] = drafts
            room -= len(drafts)
        else:
            rest.append(group)
    # A suggestion accepted on the context lines of a patch would stop that patch from applying.
    while near := [one for one in inline if any(one.is_near(other, PATCH_CONTEXT) for other in rest)]:
        rest += near
        inline = {group: drafts for group, drafts in inline.items() if group not in near}

    drafts = list(chain.from_iterable(inline.values()))
    comments = tuple(
        Comment(key, marker.mark(key, draft.text), draft.path, draft.line, draft.end_line)
        for draft, key in zip(drafts, distinct_hashes(draft.identity for draft in drafts), strict=True)
    )
    rest = merge_near(rest, report.sources, PATCH_CONTEXT)
    summary = markdown.summary(report, rest, MAX_BODY_BYTES, _preface(comments, rest, differing))
    return Plan(comments, marker.mark(SUMMARY, summary))


def _suggestions(group: Group, report: Report, forge: Forge) -> list[_Draft]:
    if not can_suggest(group, report.sources):
        return []
    drafts, total = [], len(group.replacements)
    rules = [finding.rule for finding in group.findings]
    for number, part in enumerate(group.replacements, 1):
        tag = forge.suggestion_tag(part.new, part.end_line - part.line + 1)
        if tag is None:
            return []
        remark = f"**Part {number} of {total}.** Apply all the parts in one batch." if total > 1 else ""
        blocks = [*map(markdown.finding_text, group.findings), remark, markdown.fenced(tag, part.new)]
        identity = (part.path, part.old, part.new, *rules)
        drafts.append(_Draft(identity, markdown.paragraphs(blocks), part.path, part.line, part.end_line))
    return drafts


def _remarks(group: Group) -> list[_Draft]:
    """A finding with no fix gets a plain comment. One whose fix is only shown goes into the summary."""
    (finding,) = group.findings
    path, line = finding.location.path, finding.location.line
    if finding.fix or is_cell(path):
        return []
    return [_Draft((path, finding.rule, finding.message), markdown.finding_text(finding), path, line, line)]


def _fits(draft: _Draft, files: Mapping[str, FileDiff]) -> bool:
    return (
        draft.path in files
        and files[draft.path].covers(draft.line, draft.end_line)
        and len(draft.text.encode()) <= MAX_BODY_BYTES
    )


def _preface(comments: Sequence[Comment], rest: Sequence[Group], differing: Sequence[str]) -> list[str]:
    remarks = []
    if comments:
        remarks.append(f"See the {count(len(comments), 'comment')} on the diff.")
    if differing:
        remarks.append(
            f"{markdown.code(differing[0])} is not the text that devfix ran, so it gets no suggestions. "
            "Check out the head of the branch, not a merge commit."
        )
    if any(group.edits for group in rest):
        remarks.append("The fixes below cannot be one-click suggestions. Each patch is for `git apply`.")
    return remarks
