"""Whether the rewrite of a use is proved to change nothing wherever the original worked.

With a GPU each form does what the original did: `placements` and `naming.hard_coded` see to that when asked
for proved forms only. What is left to show is about a machine with none: that the original failed there,
that nothing relied on its error, and that the rewrite loses no work and no write.
"""

import ast
import dataclasses
import re
from collections.abc import Collection, Iterable, Iterator

from devfix.analysis import scopes
from devfix.analysis.added_imports import is_built_on_torch
from devfix.analysis.calls import callees, has_stars
from devfix.analysis.code import last_name
from devfix.analysis.cuda import every_run
from devfix.analysis.cuda.availability import ends_program
from devfix.analysis.cuda.copies import NeededCopy
from devfix.analysis.cuda.layout import fallback_for
from devfix.analysis.cuda.literals import is_device_argument
from devfix.analysis.cuda.uses import Use, candidates_in
from devfix.analysis.device_strings import spelled
from devfix.analysis.handlers import errors_of, handler_of, run_by
from devfix.analysis.programs import Project, arguments_of, callers_in_program
from devfix.analysis.together import one_runs_too
from devfix.analysis.values.forward import destinations_of
from devfix.analysis.variables import statement_of
from devfix.analysis.vocabulary import words
from devfix.findings.model import Proof
from devfix.fixes.cuda_uses.change import Change

NO_GPU = ("RuntimeError", "AssertionError", "ValueError")
"""What torch raises for a GPU that is missing."""
_ALSO_RAISES = {"legacy": "TypeError", "divisor": "ZeroDivisionError", "memory_stats": "KeyError"}
_SETS_UP = words("cuda to type half float double pin_memory format len int str range list")
_SHOWS = words("debug info warning warn error critical")
_STARTS_GROUP = re.compile(r"torch\.distributed\.(\w+\.)?(init_process_group|new_\w*group\w*)")
_ALWAYS_RUNS = ast.Expr | ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return
SAME_WITH_GPU = Proof("proved", "with a GPU it does what it did, and with none the original failed")


def proof_of(project: Project, use: Use) -> Proof:
    return next(_doubts(project, use), SAME_WITH_GPU)


def proof_of_load(project: Project, load: ast.AST) -> Proof:
    """For a `map_location` that names the CPU only where there is no GPU."""
    if fallback_for(project, project.code.path_of(load)).backend != "cpu":
        return unknown(project, load, "the program also uses other devices, and the file may be from one")
    return next(doubt_about_handlers(project, load, ["RuntimeError"]), SAME_WITH_GPU)


def unknown(project: Project, node: ast.AST, reason: str) -> Proof:
    return Proof("unknown", reason, project.code.location(node))


def weakest(proofs: Collection[Proof]) -> Proof:
    """That of several rewrites together."""
    return next((each for each in proofs if each.status != "proved"), SAME_WITH_GPU)


def beside_proved(project: Project, at: ast.AST, neater: Change, proved: Change | None) -> Change:
    """The neater form has the proof of the other only if the two are the same."""
    if proved and set(proved.edits) == set(neater.edits):
        return dataclasses.replace(neater, proof=proved.proof)
    taken = neater.title.removeprefix("Use ")
    reason = f"the source does not show that {taken} does the same in every run with a GPU"
    if not taken.startswith("`"):
        reason = "the source does not show that this form does the same in every run with a GPU"
    return dataclasses.replace(neater, proof=unknown(project, at, reason))


def doubt_about_handlers(
    project: Project, node: ast.AST, errors: Collection[str] = NO_GPU
) -> Iterator[Proof]:
    if handler := handler_of(project, node, errors):
        yield unknown(project, handler, "this may catch the original's error, and take another way")


def doubt_about_copy(project: Project, needed: NeededCopy) -> Proof:
    if needed.is_cut_short:
        return unknown(project, needed.call, "this may no longer copy, and there is too much code to follow")
    return unknown(project, needed.call, "this may no longer copy, and one of the two tensors is written to")


def doubt_about_what_follows(project: Project, gate: ast.AST, unproved: Iterable[Use]) -> Proof | None:
    """With the check gone, a use that still needs CUDA just below it would only fail less clearly."""
    code = project.code
    block = scopes.block_of(gate, code.parent(gate))
    later = (each for each in block[block.index(gate) + 1 :] if isinstance(each, _ALWAYS_RUNS))
    parts = {part for each in later for part in ast.walk(each)}
    starts_group = any(_STARTS_GROUP.fullmatch(project.called(each)) for each in parts)
    for use in unproved:
        is_its_backend = starts_group and use.kind == "backend" and project.share_program(gate, use.node)
        if use.node in parts or is_its_backend:
            return unknown(
                project, use.node, "the code after the check needs this, whose rewrite is not proved"
            )
    return None


def is_shown(project: Project, node: ast.AST) -> bool:
    """Whether it is only a part of a message."""
    calls = (each for each in project.code.ancestors(node) if isinstance(each, ast.Call) and each is not node)
    call = next((each for each in calls if last_name(each) not in ("format", "str")), None)
    is_error = isinstance(statement_of(project.code, node), ast.Raise | ast.Assert)
    return is_error or (call is not None and _is_message(call))


def _doubts(project: Project, use: Use) -> Iterator[Proof]:
    node = use.node
    errors = [*NO_GPU, *filter(None, map(_ALSO_RAISES.get, (use.kind, use.name)))]
    if use.kind == "gate":
        yield from _about_gate(project, node)
    elif use.kind in ("flag", "switch"):
        yield from _about_switch(project, node)
    elif use.kind in ("literal", "legacy"):
        yield from _about_setting(project, use, errors)
    elif use.kind == "backend":
        yield from _about_backend(project, node)
    else:
        yield from doubt_about_handlers(project, node, errors)
    if use.kind in ("api", "ids"):
        skipped = arguments_of(node) if isinstance(node, ast.Call) and use.kind == "api" else [node]
        for call in (each for part in skipped for each in ast.walk(part) if isinstance(each, ast.Call)):
            if callees(project.code, call):
                yield unknown(project, call, f"with no GPU `{last_name(call)}()` is no longer called")


def _about_setting(project: Project, use: Use, errors: list[str]) -> Iterator[Proof]:
    """A stored name fails only where torch gets it, and until then it may serve for something else."""
    node, destinations = use.node, destinations_of(project, use.node)
    if destinations.gave_up:
        yield unknown(project, node, "this value goes to more places than are followed")
    for end in destinations.found:
        if use.kind == "legacy" or _places(project, end):
            yield from doubt_about_handlers(project, end, errors)
    if use.kind == "legacy" or last_name(node) == "get_device":
        return
    for end in destinations.found:
        call = project.call_given(end)
        if call and last_name(project.code.parent(end)) == "accelerator" and has_stars(call):
            yield unknown(project, call, "this may also be given GPUs by number, which the CPU refuses")
    given = node.args[0] if isinstance(node, ast.Call) and node.args and not spelled(node) else node
    if spelled(given) is None and every_run.kinds_of(project, given) != {"index"}:
        yield unknown(project, node, "the source does not show that this is the index of a GPU in every run")
    if not any(_places(project, each) for each in destinations.found):
        yield unknown(project, node, "the source does not show that torch is given this as a device")
    yield from _about_other_uses(project, destinations.found)


def _about_backend(project: Project, name: ast.AST) -> Iterator[Proof]:
    ends = destinations_of(project, name).found
    starts = [each for each in ends if _starts_group(project, each)]
    if not starts:
        yield unknown(project, name, "the source does not show that a process group is started with this")
    for end in starts:
        yield from doubt_about_handlers(project, end)
    yield from _about_other_uses(project, ends)


def _starts_group(project: Project, backend: ast.AST) -> bool:
    return _STARTS_GROUP.fullmatch(project.called(project.call_given(backend))) is not None


def _about_other_uses(project: Project, ends: list[ast.AST]) -> Iterator[Proof]:
    """A run that never got to the GPU worked with none, and what it chose by this value must stay."""
    code = project.code
    failing = [
        each
        for each in ends
        if _places(project, each) or _starts_group(project, each) or _lets_cuda_run(project, each)
    ]
    for end in (each for each in ends if each not in failing):
        parent = code.parent(end)
        is_joined = last_name(project.call_given(end)) in ("format", "join", "joinpath", "Path")
        is_text = is_joined or isinstance(parent, ast.JoinedStr | ast.BinOp | ast.Subscript)
        decides = isinstance(parent, ast.Compare) or getattr(parent, "test", None) is end
        matters = decides or (is_text and not is_shown(project, end))
        if matters and not one_runs_too(project, failing, end):
            yield unknown(project, end, "this also depends on the value, in a run that may need no GPU")


def _lets_cuda_run(project: Project, end: ast.AST) -> bool:
    """Whether it is in a test behind which CUDA is used, there or in a function."""
    code = project.code
    branch = next((each for each in code.ancestors(end) if isinstance(each, ast.IfExp | ast.stmt)), None)
    if not isinstance(branch, ast.If | ast.IfExp) or not code.contains(branch.test, end):
        return False
    # After an early `return`, the rest of the function is behind the test.
    is_early = isinstance(branch, ast.If) and isinstance(branch.body[-1], ast.Return)
    behind = code.scope_of(branch) if is_early else branch
    parts = {behind, *run_by(project, behind)}
    uses = (use for path in {code.path_of(each) for each in parts} for use in candidates_in(project, path))
    return any(not parts.isdisjoint(code.ancestors(each.node)) for each in uses)


def _places(project: Project, node: ast.AST) -> bool:
    call, parent = project.call_given(node), project.code.parent(node)
    if call is None:
        return False
    is_named = isinstance(parent, ast.keyword) and parent.arg in ("device", "accelerator", "map_location")
    return (
        is_device_argument(project, node)
        or last_name(call) == "cuda"
        or project.called(call).startswith("torch.cuda.")
        or (is_named and is_built_on_torch(project.called(call)))
    )


def _about_switch(project: Project, switch: ast.AST) -> Iterator[Proof]:
    """Turning it off must skip nothing but the moves, unless the program has another branch for that."""
    code = project.code
    destinations = destinations_of(project, switch)
    if destinations.gave_up:
        yield unknown(project, switch, "this switch goes to more places than are followed")
    for end in destinations.found:
        branch = statement_of(code, end)
        if not isinstance(branch, ast.If) or branch.orelse:
            continue
        # After `if not on_gpu: return`, the rest of the function is what the switch allows.
        leaves = branch.body[-1] if isinstance(branch.body[-1], ast.Return | ast.Continue) else None
        if leaves and getattr(leaves, "value", None) is None:
            yield unknown(project, branch, "with no GPU the work after this would be left out")
        calls = (each for part in branch.body for each in ast.walk(part) if isinstance(each, ast.Call))
        for call in () if leaves or ends_program(project, branch.body) else calls:
            called = project.called(call)
            is_torch = called.startswith("torch.") and called != "torch.save"
            if not (is_torch or last_name(call) in _SETS_UP or _is_message(call)):
                yield unknown(project, call, "with no GPU this would be left out, and it is no move")
    yield from _about_other_uses(project, destinations.found)


def _about_gate(project: Project, gate: ast.AST) -> Iterator[Proof]:
    assert isinstance(gate, ast.If | ast.Assert)
    meaning = every_run.asks_for_gpu(project, gate.test)
    if meaning is None:
        yield unknown(project, gate, "the source does not show that this only asks whether there is a GPU")
        return
    last = gate if isinstance(gate, ast.Assert) else (gate.orelse if meaning else gate.body)[-1]
    calls = callers_in_program(project, gate)
    if not isinstance(last, ast.Return):
        yield from doubt_about_handlers(project, last, errors_of(last))
    elif not (calls and all(_is_last_of_program(project, each) for each in calls)):
        yield unknown(project, last, "with no GPU this returned, and a caller may have gone on")


def _is_last_of_program(project: Project, call: ast.AST) -> bool:
    code = project.code
    statements = [each for each in code.ancestors(call) if isinstance(each, ast.stmt)]
    return isinstance(code.scope_of(call), ast.Module) and all(
        isinstance(each, ast.Expr | ast.If | ast.Raise)
        and getattr(code.parent(each), "body", [None])[-1] is each
        for each in statements
    )


def _is_message(call: ast.Call) -> bool:
    is_method = isinstance(call.func, ast.Attribute)
    return last_name(call) in _SHOWS if is_method else last_name(call) == "print"
