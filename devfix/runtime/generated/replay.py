"""Runs generated calls as the tests of a lifted suite, or as one more run of a program."""

import ast
import contextlib
from collections.abc import Callable, Iterator

import torch

from devfix.runtime import callers, install
from devfix.runtime.boot import startup
from devfix.runtime.core.conflict import Conflict
from devfix.runtime.generated.instrumented import loader_for
from devfix.runtime.generated.limits import TooSlow, time_limit
from devfix.runtime.generated.stage import CPU, start_afresh
from devfix.runtime.generated.stand_ins import Layer
from devfix.runtime.lift.rewrite import lifted
from devfix.runtime.lift.suites import tests
from devfix.runtime.record import Incident
from devfix.trace.calls import Job
from devfix.trace.files import PartWriter
from devfix.trace.records import GeneratedCall, Mismatch, Tried

_FILE = "<devfix check>"
_SECONDS = 120
_NOTHING = Mismatch("", "operands", "", "", (), (), "", "healed")


def run(job: Job) -> int:
    """Gives the exit status, which is 1 if a call failed."""
    settings = startup.settings()
    assert settings
    loader, status = loader_for(job, settings), 0
    device = CPU if settings.plain or settings.gpus == 0 else job.device
    is_lifted = settings.lift and not settings.plain
    should_fail_again = is_lifted and device != CPU and not settings.patched
    callers.files.add(_FILE)
    for call in job.calls:
        if tests.only is None or call.name in tests.only:
            with _nobody_to_blame():
                loader.load(call.path)
            tests.begin(call.name)
            with _counting_conflicts() as conflicts:
                passed = _passes(call, device, is_lifted=is_lifted)
            is_fine_alone = passed and not conflicts
            if call.fails_at and should_fail_again and is_fine_alone:
                PartWriter(settings.parts_folder).write(Tried(call.path, call.name, _not_again(call)))
            tests.end()
            tests.report(call.name, failed=not passed)
            status |= not passed
    return status


def _passes(call: GeneratedCall, device: str, *, is_lifted: bool) -> bool:
    start_afresh()
    Layer.device = torch.device(device)
    namespace, tree = {"device": Layer.device}, ast.parse(call.code)
    try:
        with time_limit(_SECONDS):
            exec(call.imports, namespace)
            exec(compile(lifted(tree) if is_lifted else tree, _FILE, "exec"), namespace)
    except (Exception, SystemExit, TooSlow) as error:
        if session := install.current():
            session.recorder.failed(error)
        return False
    return True


def _not_again(call: GeneratedCall) -> str:
    place = call.fails_at[0]
    return (
        f"{call.name} had a device error at {place.path}:{place.numbers[0]}, but only after a call on "
        "another device. Look for a tensor that a class or a global keeps from one call to the next"
    )


@contextlib.contextmanager
def _counting_conflicts() -> Iterator[list[object]]:
    """Also those that are the caller's fault, and so are not recorded."""
    conflicts: list[object] = []
    with _screening(lambda conflict: conflicts.append(conflict.op)):
        yield conflicts
    if session := install.current():
        conflicts += session.recorder.confirmed


def _nobody_to_blame() -> contextlib.AbstractContextManager[None]:
    """A script's top level has no call that would reproduce its mismatch."""
    return _screening(lambda _: Incident(_NOTHING, None, is_silent=True))


@contextlib.contextmanager
def _screening(first: Callable[[Conflict], Incident | None]) -> Iterator[None]:
    """`first` sees each conflict, and leaves it to the usual screen by giving None."""
    if (session := install.current()) is None:
        yield
        return
    recorder, usual = session.recorder, session.recorder.screen
    recorder.screen = lambda conflict: first(conflict) or (usual(conflict) if usual else None)
    try:
        yield
    finally:
        recorder.screen = usual
