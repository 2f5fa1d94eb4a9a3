"""`devfix fix -i`: one decision per finding, in source order."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from rich.console import Console

from devfix.common.errors import DevfixError
from devfix.findings.model import Finding, Fix, Report
from devfix.report.applied import Applied
from devfix.report.layout import print_prose, styled
from devfix.report.plain import count
from devfix.report.text import print_cause, print_fix
from devfix.review.editor import drafts_of, edit_drafts, fix_from
from devfix.review.prompt import Prompt
from devfix.review.selection import Verification, confirm
from devfix.source.patching import apply_edits
from devfix.source.patching.edits import by_path

_QUIT = "stop here, and keep what was accepted"
_IGNORE = "add a comment that makes devfix ignore this finding"
FIX_KEYS = {
    "y": "apply this fix",
    "n": "do not apply this fix",
    "e": "edit this fix, in $VISUAL or $EDITOR",
    "a": "apply this and all later fixes, asking only about unsafe or unverified ones",
    "c": "see the next candidate fix",
    "i": _IGNORE,
    "q": _QUIT,
}
_NO_FIX_KEYS = {"n": "go on to the next finding", "i": _IGNORE, "q": _QUIT}
_CONTEXT_LINES = 2


class Fixer(Protocol):
    def verify(self, fixes: Sequence[Fix]) -> Verification: ...

    def suppress(self, finding: Finding) -> Fix: ...


class Review:
    """Decides what to write, and writes nothing. `before_output` takes the terminal back from a run."""

    def __init__(
        self,
        console: Console,
        report: Report,
        fixer: Fixer,
        *,
        before_output: Callable[[], None],
    ) -> None:
        self._console, self._report, self._fixer = console, report, fixer
        self._before_output = before_output
        self._prompt = Prompt(console)
        self._accepted: dict[int, Fix] = {}
        self._ignores: dict[int, Fix] = {}
        self._accepts_all = False

    def run(self) -> Applied:
        self._before_output()
        with contextlib.suppress(KeyboardInterrupt):
            for at, finding in enumerate(self._report.findings):
                self._console.line()
                print_cause(self._console, finding, self._report.sources)
                if self._decide(at, finding) == "q":
                    break
        self._console.line()
        return self._settle()

    def _decide(self, at: int, finding: Finding) -> str:
        candidates = finding.fixes
        if not candidates:
            return self._decide_without_fix(at, finding)
        self._show(candidates[0])
        if finding.better:
            self._note("The next candidate is a better fix, which is not proved.", "dim")
        is_settled = candidates[0] in self._accepted.values()
        if is_settled or (self._accepts_all and self._report.would_write(candidates[0])):
            with self._reporting_errors():
                self._accept(at, candidates[0], self._accepted)
                self._note("Accepted with an earlier fix." if is_settled else "Accepted.", "green")
                return "y"
        return self._ask_about(at, finding, candidates)

    def _ask_about(self, at: int, finding: Finding, candidates: list[Fix]) -> str:
        drafts: dict[Fix, dict[str, str]] = {}
        while True:
            others = f"c: next candidate ({len(candidates) - 1} more), " if candidates[1:] else ""
            self._note(f"Also {others}i: add an ignore comment", "dim")
            key = self._prompt.ask(f"{self._counter(at)} Apply this fix", FIX_KEYS)
            with self._reporting_errors():
                if key == "e":
                    candidates = list(dict.fromkeys([self._edited(candidates[0], drafts), *candidates]))
                    self._note("As you edited it:", "bold")
                    self._show(candidates[0])
                elif key == "c" and not candidates[1:]:
                    self._note("There is no other candidate.", "yellow")
                elif key == "c":
                    candidates = [*candidates[1:], candidates[0]]
                    self._show(candidates[0])
                else:
                    if key == "i":
                        self._ignore(at, finding)
                    elif key in ("y", "a"):
                        self._accept(at, candidates[0], self._accepted)
                        self._accepts_all |= key == "a"
                    return key

    def _decide_without_fix(self, at: int, finding: Finding) -> str:
        while not self._accepts_all:
            key = self._prompt.ask(f"{self._counter(at)} No fix to offer. Go on", _NO_FIX_KEYS)
            with self._reporting_errors():
                if key == "i":
                    self._ignore(at, finding)
                return key
        return "n"

    def _edited(self, fix: Fix, drafts: dict[Fix, dict[str, str]]) -> Fix:
        """A draft that is refused stays in `drafts`, so that the next `e` takes it up again."""
        sources = self._report.sources
        drafts[fix] = edit_drafts(drafts.get(fix) or drafts_of(fix, sources), sources)
        edited = fix_from(drafts[fix], fix, sources)
        try:
            self._check(edited)
        except DevfixError as error:
            raise DevfixError(
                f"{error}. Press e to go back to your edit; y applies the fix without it"
            ) from None
        del drafts[fix]
        if not edited.edits:
            raise DevfixError("your edit leaves the code as it was; n skips this fix")
        return edited

    def _ignore(self, at: int, finding: Finding) -> None:
        self._accept(at, self._fixer.suppress(finding), self._ignores)
        self._note(f"Will add `# devfix: ignore[{finding.rule}]`.", "green")

    def _accept(self, at: int, fix: Fix, into: dict[int, Fix]) -> None:
        self._check(fix)
        into[at] = fix

    def _check(self, fix: Fix) -> None:
        """Raises unless it goes together with all that was accepted."""
        edits = by_path([*Applied(self._accepted, self._ignores).edits, *fix.edits])
        for path in by_path(fix.edits):
            apply_edits(self._report.sources[path], edits[path])

    def _settle(self) -> Applied:
        try:
            applied = confirm(self._report, self._accepted, self._verify)
        except KeyboardInterrupt:
            applied = Applied(dropped=dict.fromkeys(self._accepted, "verification was interrupted"))
        except DevfixError as error:
            applied = Applied(dropped=dict.fromkeys(self._accepted, str(error)))
        self._before_output()
        insisted = self._insisted_on(applied.dropped)
        dropped = {at: reason for at, reason in applied.dropped.items() if at not in insisted}
        ran_through = applied.passes if self._accepted else not self._report.run.no_verdict
        # The run got past an ignored error only because devfix healed it.
        still_fails = any(self._report.findings[at].severity == "error" for at in self._ignores)
        passes = ran_through and not still_fails and not insisted
        return Applied(applied.fixes | insisted, self._ignores, dropped, passes=passes)

    def _verify(self, fixes: Sequence[Fix]) -> Verification:
        self._before_output()
        self._note(f"Verifying {count(len(set(fixes)), 'fix', 'fixes')}, as selected.", "dim")
        return self._fixer.verify(fixes)

    def _insisted_on(self, failures: dict[int, str]) -> dict[int, Fix]:
        """The accepted fixes that did not verify, but are wanted all the same."""
        insisted, key = {}, ""
        for at, reason in sorted(failures.items()):
            offered = self._report.findings[at].fix
            fix = replace(self._accepted[at], verdict="unchecked", reason=reason, not_run=())
            if self._accepted[at] == offered and not offered.holds:
                insisted[at] = fix  # It was accepted with that warning on the screen.
                continue
            self._show(fix)
            if key != "q":
                keys = {"y": "write it, unverified", "n": "leave it out", "q": "leave out this and the rest"}
                key = self._prompt.ask("This did not verify. Write it anyway", keys)
            if key == "y":
                insisted[at] = fix
        return insisted

    def _show(self, fix: Fix) -> None:
        print_fix(self._console, fix, self._report.sources, _CONTEXT_LINES)

    def _note(self, text: str, style: str) -> None:
        print_prose(self._console, styled((text, style)))

    def _counter(self, at: int) -> str:
        return f"({at + 1}/{len(self._report.findings)})"

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except DevfixError as error:
            self._note(f"Not done: {error}.", "red")
