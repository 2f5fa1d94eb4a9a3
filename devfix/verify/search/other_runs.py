"""Goes on with the search in each other run that still has a mismatch."""

from dataclasses import replace

from devfix.findings.model import Finding, edits_of
from devfix.verify.running.others import Others
from devfix.verify.search.search import Search
from devfix.verify.verifier import Verifier


def with_other_runs(search: Search, findings: list[Finding], others: Others) -> list[Finding]:
    """`search` gave `findings`. It gets the fixes that the other runs add."""
    fixed, unfixed = dict(zip(search.accepted, findings, strict=False)), findings[len(search.accepted) :]
    # The list grows, as fixes bring the callers of their files.
    for runs in (each for each in others.runs if not each.command.is_test):
        [current] = others.with_edits([runs], edits_of(search.fixes))
        if not current.symptoms:
            continue
        further = search.continued(Verifier(runs, others), current)
        found = [replace(each, command=runs.command.text) for each in further.findings()]
        own = [each for each in further.accepted if each not in fixed]
        for attempt, finding in zip(own, found, strict=False):
            # It may have taken the place of a fix for the main run.
            is_shared = attempt.problem.keys & search.runs.original.keys
            fixed[attempt] = replace(finding, command="") if is_shared else finding
        unfixed += found[len(own) :]
        search.accepted = further.accepted
        others.share_interrupt()
    if search.further:
        search.current = search.runs.same_as_with(edits_of(search.fixes)) or search.current
    return [*(fixed[each] for each in search.accepted), *unfixed]
