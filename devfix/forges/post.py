"""Brings what devfix has said on a request into line with a report. Doing it twice changes nothing."""

from collections.abc import Callable, Sequence

from devfix.findings.model import Report
from devfix.forges.forge import SUMMARY, Comment, Forge, Marker, Posted, Refused
from devfix.forges.plan import Plan, make_plan
from devfix.report.plain import count, printable


def post(report: Report, forge: Forge, marker: Marker, say: Callable[[str], None], *, dry_run: bool) -> None:
    files = forge.changed_files()
    # Asked after the diff was fetched, so that the diff is known to be that of the commit.
    while forge.is_current():
        plan = make_plan(report, files, forge, marker)
        try:
            say(_preview(plan) if dry_run else _reconcile(report, plan, forge, marker))
            return
        except Refused as refusal:
            say(f"Moving {count(len(refusal.comments), 'comment')} into the summary: {refusal}")
            for comment in refusal.comments:
                files[comment.path].lines.pop(comment.line, None)  # Two may share a line.
    say(f"Nothing more to post: {forge.name} is closed, or its head is no longer {forge.commit[:10]}.")


def _reconcile(report: Report, plan: Plan, forge: Forge, marker: Marker) -> str:
    posted = forge.posted(marker)
    summaries = [each for each in posted if each.key == SUMMARY]
    if not report.findings and not report.run.no_verdict and not posted:
        return f"No findings, so nothing to post on {forge.name}."

    kept, new = _match(plan.comments, posted)
    if forge.publish(new, plan.summary, summaries[-1] if summaries else None):
        stale = summaries
    else:
        stale = summaries[:-1]
    for earlier, comment in kept.items():
        if earlier.body != comment.body:
            forge.rewrite(earlier, comment.body)
    # A run that proved nothing does not show that the earlier findings are gone.
    if report.findings or not report.run.no_verdict:
        stale += [each for each in posted if each.key != SUMMARY and each not in kept]
    for each in stale:
        forge.retire(each)
    return f"{forge.name} is up to date: {count(len(new), 'new comment')}, {len(kept)} kept, and the summary."


def _match(comments: Sequence[Comment], posted: list[Posted]) -> tuple[dict[Posted, Comment], list[Comment]]:
    standing = {(each.key, each.line): each for each in reversed(posted)}
    kept = {standing[place]: each for each in comments if (place := (each.key, each.line)) in standing}
    return kept, [each for each in comments if (each.key, each.line) not in standing]


def _preview(plan: Plan) -> str:
    sections = [("Summary", plan.summary)]
    sections += [(f"Comment on {each.path}:{each.line}-{each.end_line}", each.body) for each in plan.comments]
    # Behind the bar, no line of a report can pass for a workflow command.
    text = "\n\n".join(
        title + "".join(f"\n| {printable(row)}" for row in body.split("\n")) for title, body in sections
    )
    return text.replace("##[", "## [")
