"""The pipeline's front door."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from devfix.findings.model import Edit, Finding, Fix, Report, Source
from devfix.launch import Launcher, Program
from devfix.pipeline.options import Options
from devfix.pipeline.runner import Runner
from devfix.pipeline.traced_files import add_sources
from devfix.trace.files import read_trace
from devfix.trace.model import Trace
from devfix.trace.records import Record

if TYPE_CHECKING:
    from devfix.diagnosis.evidence.symptoms import Evidence
    from devfix.pipeline.search import Search

_NO_PROGRAM = "no program was given to run"


@dataclass(frozen=True)
class Verdict:
    failures: tuple[str, ...]
    """For each fix, why it does not hold, or an empty string."""
    passes: bool
    """The patched program ran to its end."""


def _ignore(_: object) -> None:
    return None


class Fixer:
    """A context manager, so that all its runs share one import of torch."""

    def __init__(
        self,
        program: Sequence[str],
        options: Options,
        on_phase: Callable[[str], None] = _ignore,
        on_record: Callable[[Record], None] = _ignore,
    ) -> None:
        self._program = Program.parse(program, options.cwd) if program else None
        self._options, self._on_phase, self._on_record = options, on_phase, on_record
        self._recorded = Trace(each for path in options.traces for each in read_trace(path))
        self._sources: dict[str, Source] = {}
        self._comments: list[Fix] = []
        self._stack = contextlib.ExitStack()
        self._runner: Runner | None = None
        self._searched: tuple[Evidence, Search] | None = None

    def __enter__(self) -> Self:
        if self._program:
            self._runner = self._start(self._options.gpus)
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def report(self) -> Report:
        from devfix.diagnosis.evidence.symptoms import Evidence
        from devfix.diagnosis.evidence.workspace import Workspace
        from devfix.pipeline.assembly import assemble, unverified_findings
        from devfix.pipeline.portability import verified_portable
        from devfix.pipeline.search import Search

        options = self._options
        add_sources(self._sources, options.root, self._recorded)
        if self._runner is None:
            return plan(self._recorded, self._sources, options)
        self._on_phase("tracing")
        trace = self._runner.first()
        add_sources(self._sources, options.root, trace)
        original = Evidence(trace, Workspace(self._sources, options.exclude))
        search = Search(self._runner, original, options, self._on_phase)
        self._searched = original, search
        findings = search.findings()
        if options.portable:
            findings += verified_portable(search, options, self._run_without_gpu)
        recorded = Evidence(self._recorded, original.workspace)
        findings += unverified_findings(
            recorded, options, "the program does not have this mismatch here", original
        )
        return assemble(findings, original, search.current, options)

    def verify(self, fixes: Sequence[Fix]) -> Verdict:
        """Runs the program with just these fixes."""
        if self._searched is None:
            return Verdict((_NO_PROGRAM,) * len(fixes), passes=False)
        original, search = self._searched
        run = search.compare(original, fixes)
        shared = run.objection_to_all()
        objections = (
            shared or run.objection_to(() if fix in self._comments else search.symptoms_of(fix), fix.edits)
            for fix in fixes
        )
        return Verdict(tuple(each.reason if each else "" for each in objections), run.after.trace.succeeded)

    def suppress(self, finding: Finding) -> Fix:
        from devfix.diagnosis.evidence.workspace import Workspace
        from devfix.diagnosis.suppression import ignore_comment

        self._comments.append(ignore_comment(Workspace(self._sources), finding))
        return self._comments[-1]

    def _start(self, gpus: int | None) -> Runner:
        assert self._program is not None
        launcher = self._stack.enter_context(_launcher(self._program, self._options, gpus, self._on_record))
        return Runner(launcher, self._options.root, self._sources, fast_forward=not self._options.full)

    def _run_without_gpu(self, edits: Sequence[Edit]) -> Trace:
        self._on_phase("verifying with no GPU")
        runner = self._start(gpus=0)
        runner.cuts = self._runner.cuts if self._runner else None
        return runner.patched(edits)


def record(program: Sequence[str], options: Options, on_record: Callable[[Record], None] = _ignore) -> Trace:
    with _launcher(Program.parse(program, options.cwd), options, options.gpus, on_record) as launcher:
        return Runner(launcher, options.root, {}, fast_forward=not options.full).first()


def plan(trace: Trace, sources: Mapping[str, Source], options: Options) -> Report:
    """Diagnoses a trace without running anything, so no fix is verified."""
    from devfix.diagnosis.evidence.symptoms import Evidence
    from devfix.diagnosis.evidence.workspace import Workspace
    from devfix.diagnosis.portable import portable_findings
    from devfix.pipeline.assembly import assemble, unverified_findings
    from devfix.pipeline.search import with_verdict
    from devfix.pipeline.selection import is_wanted

    evidence = Evidence(trace, Workspace(sources, options.exclude))
    findings = unverified_findings(evidence, options, _NO_PROGRAM)
    if options.portable:
        taken = {finding.location for finding in findings}
        extra = (each for each in portable_findings(evidence) if each.location not in taken)
        findings += [with_verdict(each, _NO_PROGRAM) for each in extra if is_wanted(evidence, options, each)]
    return assemble(findings, evidence, evidence, options)


def _launcher(
    program: Program, options: Options, gpus: int | None, on_record: Callable[[Record], None]
) -> Launcher:
    return Launcher(
        program,
        root=options.root,
        cwd=options.cwd,
        gpus=gpus,
        python=options.python,
        allow_writes=options.allow_writes,
        timeout=options.timeout,
        on_record=on_record,
    )
