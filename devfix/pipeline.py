"""The stages, in order: run, diagnose, plan and verify, report. `Fixer._report` has them all.

The later stages are imported late, so that libcst loads while the program is starting.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self, TypeVar

from devfix.common.errors import DevfixError
from devfix.common.redaction import Secrets
from devfix.findings.model import Finding, Fix, Report, edits_of
from devfix.findings.redacted import without_data, without_secrets
from devfix.launch import Launcher, Options, RunSpec, Workload
from devfix.launch.ahead import Ahead, may_run_ahead
from devfix.source.text import Source
from devfix.trace.files import read_trace
from devfix.trace.model import Trace
from devfix.trace.records import Record
from devfix.verify.reporting.time_limit import with_time_limit
from devfix.verify.running.foresight import Foresight
from devfix.verify.running.given_patch import GivenPatch
from devfix.verify.running.runner import Runner
from devfix.verify.running.traced_files import add_sources
from devfix.verify.verdict import Verification, unchecked

if TYPE_CHECKING:
    from devfix.verify.search.search import Search
    from devfix.verify.verifier import Verifier

T = TypeVar("T")

_NO_PROGRAM = "no program was given to run"
_NOT_HERE = "the program does not have this mismatch here"


class Fixer:
    """A context manager, so that all its runs share one import of torch."""

    def __init__(
        self,
        program: Sequence[str],
        options: Options,
        on_phase: Callable[[str], None] = lambda _: None,
        on_record: Callable[[Record], None] | None = None,
    ) -> None:
        if options.portable and options.gpus == 0:
            # `--portable` compares with a run on GPUs, and makes the run with none itself.
            options = dataclasses.replace(options, gpus=None)
        self._workload = Workload.parse(program, options) if program else None
        self._options, self._on_phase, self._on_record = options, on_phase, on_record
        self._recorded = Trace(each for path in options.traces for each in read_trace(path))
        self._sources: dict[str, Source] = {}
        self._comments: list[Fix] = []
        self._stack = contextlib.ExitStack()
        self._launcher: Launcher | None = None
        self._ahead: Ahead | None = None
        self._search: Search | None = None

    def __enter__(self) -> Self:
        if self._workload:
            runs_ahead = may_run_ahead(self._workload)
            self._launcher = self._stack.enter_context(
                Launcher(self._workload, self._on_record, compare=True, with_twins=runs_ahead)
            )
            self._ahead = self._stack.enter_context(Ahead(self._launcher)) if runs_ahead else None
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def report(self) -> Report:
        add_sources(self._sources, self._options.root, self._recorded)
        if self._launcher is None:
            return self._redacted(plan(self._recorded, self._sources, self._options))
        with self._launcher.interrupts.deferred():
            return self._redacted(with_time_limit(self._report(self._launcher), self._options))

    def check_patch(self, patch: GivenPatch) -> Report:
        """In the place of `report`, for `devfix verify`."""
        from devfix.verify.given import check_patch
        from devfix.verify.reporting.explored import with_explored

        assert self._launcher
        if patch.changes_listing and self._options.allow_writes:
            raise DevfixError("a patch that adds or deletes files cannot be checked with --allow-writes")
        with self._launcher.interrupts.deferred():
            verifier = self._first_run(self._launcher)
            report = check_patch(patch, verifier, self._options)
            report = with_explored(report, verifier.others, () if patch.fault else patch.edits)
            return self._redacted(with_time_limit(report, self._options))

    def _first_run(self, launcher: Launcher) -> "Verifier":
        from devfix.analysis.workspace import Workspace
        from devfix.diagnosis.symptoms import Evidence
        from devfix.verify.running.others import Others, first_files
        from devfix.verify.running.runs import Runs
        from devfix.verify.verifier import Verifier

        self._on_phase("tracing")
        runner = Runner(launcher, self._sources)
        foresight = Foresight(runner, self._ahead) if self._ahead else None
        explores = self._options.explore or self._options.also
        trace = runner.first(keep_in=first_files(launcher) if explores else None)
        workspace = Workspace(self._sources, self._options.exclude, self._options.root, trace)
        runs = Runs(runner, Evidence(trace, workspace), self._on_phase, foresight=foresight)
        others = self._stack.enter_context(Others(runs, launcher, self._sources))
        others.explore()
        if foresight:
            foresight.start()
        return Verifier(runs, others)

    def _report(self, launcher: Launcher) -> Report:
        from devfix.diagnosis.symptoms import Evidence
        from devfix.explore.twins import with_twins
        from devfix.verify.chosen import as_written
        from devfix.verify.packages.joining import with_packages
        from devfix.verify.portable.report import portable_report
        from devfix.verify.reporting.assembly import assemble, unverified_findings
        from devfix.verify.reporting.explored import all_seen, with_explored
        from devfix.verify.reporting.failing_tests import with_failing_tests
        from devfix.verify.reporting.needs_gpu import with_needed_gpu
        from devfix.verify.running.twin_calls import call_twins
        from devfix.verify.search.other_runs import with_other_runs
        from devfix.verify.search.whole_suite import search_fixes

        options, sources = self._options, self._sources

        # 1. Run the program, with each mismatch healed. Then run it in the ways that reach more of its code.
        verifier = self._first_run(launcher)

        # 2. Diagnose: which tensors were misplaced, and where the source handles them.
        original = verifier.runs.original

        # 3. Plan candidate fixes and verify them, in rounds, since one fix can uncover the next mismatch.
        search, findings = search_fixes(verifier, options)
        call_twins(findings, verifier.others, options, launcher.folder)
        findings = with_other_runs(search, findings, verifier.others)
        self._search = search
        # Where an installed package is at fault, do the same inside it.
        findings = with_packages(findings, search, launcher)
        # What only a `--trace` shows can be planned, but not verified.
        findings += unverified_findings(
            Evidence(self._recorded, original.workspace), options, _NOT_HERE, original
        )

        # 4. Report. `--portable` first rewrites the hard-coded CUDA that is left.
        if options.portable:
            report = portable_report(findings, search, sources)
        else:
            report = assemble(findings, original, search.current, options)
            if options.lift:
                report = with_failing_tests(report, search.runs, search.current.trace, edits_of(search.fixes))
            else:
                report = with_needed_gpu(report, search)

        edits = edits_of(search.fixes)
        report = with_explored(report, verifier.others, edits)
        report = with_twins(report, original.workspace, options.root, all_seen(verifier.others, edits))

        # 5. Where some fixes are only shown, verify the others without them.
        return as_written(report, search)

    def verify(self, fixes: Sequence[Fix]) -> Verification:
        """After `report`, runs the program with just these fixes."""
        from devfix.verify.chosen import verify_chosen

        if self._search is None:
            return Verification((unchecked(_NO_PROGRAM),) * len(fixes), passes=False)
        return self._redacted(verify_chosen(self._search, fixes, self._comments))

    def suppress(self, finding: Finding) -> Fix:
        from devfix.analysis.workspace import Workspace
        from devfix.diagnosis.suppression import ignore_comment
        from devfix.verify.portable.rewrites import RULES

        self._comments.append(
            ignore_comment(Workspace(self._sources), finding, at_each_step=finding.rule in RULES)
        )
        return self._comments[-1]

    def _redacted(self, value: T) -> T:
        commands = [self._workload.program.words, *self._options.also] if self._workload else []
        secrets = Secrets(commands, folder=self._options.cwd)
        findings = value.findings if isinstance(value, Report) else ()
        in_packages = (one for each in findings if each.package for one in each.package.sources.values())
        return without_data(without_secrets(value, secrets), [*self._sources.values(), *in_packages])


def plan(trace: Trace, sources: dict[str, Source], options: Options) -> Report:
    """The same stages from a recorded trace. Nothing runs, so no fix is verified."""
    from devfix.analysis.workspace import Workspace
    from devfix.diagnosis.symptoms import Evidence
    from devfix.verify.portable.rewrites import Rewrites
    from devfix.verify.reporting.assembly import assemble, unverified_findings

    evidence = Evidence(trace, Workspace(sources, options.exclude, options.root, trace))
    findings = unverified_findings(evidence, options, _NO_PROGRAM)
    if not options.portable:
        return assemble(findings, evidence, evidence, options)
    others = [each.fix for each in findings if each.fix]
    rewrites = Rewrites(trace, sources, options, others, has_program=False)
    report = assemble(findings + rewrites.unrun(), evidence, evidence, options)
    return rewrites.described(report, source_only=True)


def record(
    program: Sequence[str], options: Options, on_record: Callable[[Record], None] | None = None
) -> Trace:
    """Only the first stage."""
    with Launcher(Workload.parse(program, options), on_record) as launcher:
        return Runner(launcher, {}).first()


def run_protected(program: Sequence[str], options: Options) -> Trace:
    """Runs it once, in full and with no healing, but with its writes in the shadow folder."""
    workload = Workload.parse(program, dataclasses.replace(options, timeout=None))
    with Launcher(workload, as_python=True) as launcher:
        return launcher.run(RunSpec())
