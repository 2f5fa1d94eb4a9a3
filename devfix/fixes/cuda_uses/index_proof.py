"""Whether a new index for a GPU is proved to change nothing wherever the original worked."""

import ast
from collections.abc import Iterator

from devfix.analysis.code import last_name, start_of
from devfix.analysis.cuda.copies import needed_copies
from devfix.analysis.cuda.indices import naming_the_gpu
from devfix.analysis.cuda.literals import is_device_argument
from devfix.analysis.handlers import run_by
from devfix.analysis.programs import Project, callers_above
from devfix.analysis.values.forward import destinations_of
from devfix.findings.model import Proof
from devfix.fixes.cuda_uses.proof import doubt_about_copy, doubt_about_handlers, is_shown, unknown

_ONLY_WHERE_MISSING = Proof(
    "proved", "the index changes only where that GPU is missing, and the original failed"
)


def proof_of_index(project: Project, value: ast.AST, *doubts: Proof | None) -> Proof:
    """For a rewrite of `value` that changes it only where it names a missing GPU, but for the `doubts`."""
    return next(filter(None, (*doubts, *_doubts(project, value))), _ONLY_WHERE_MISSING)


def doubt_about_start(project: Project, setting: ast.AST) -> Proof | None:
    """The driver reads CUDA_VISIBLE_DEVICES when it starts, so a later `setting` renumbers nothing."""
    code, way = project.code, callers_above(project, setting)
    earlier: list[ast.AST] = []
    for step in way:
        body = getattr(code.scope_of(step), "body", [])
        before = (each for each in body if start_of(each) < start_of(step) and not code.contains(each, step))
        earlier += [each for each in before if not isinstance(each, ast.FunctionDef | ast.ClassDef)]
    # A script that imports this file may have got further by then.
    importers = project.importers(code.path_of(setting))
    if importers or not any(isinstance(code.scope_of(each), ast.Module) for each in way):
        return unknown(project, setting, "the source does not show that this is set before CUDA starts")
    for node in (each for part in (*earlier, *run_by(project, *earlier)) for each in ast.walk(part)):
        is_placing = last_name(node) in ("cuda", "to") or is_device_argument(project, node)
        if is_placing or project.called(node).startswith("torch.cuda."):
            return unknown(project, node, "this may start CUDA before CUDA_VISIBLE_DEVICES is set")
    return None


def _doubts(project: Project, value: ast.AST) -> Iterator[Proof]:
    destinations = destinations_of(project, value)
    if destinations.gave_up:
        yield unknown(project, value, "this value goes to more places than are followed")
    for end in destinations.found:
        if _names_gpu(project, end):
            yield from doubt_about_handlers(project, end)
        elif not (is_shown(project, end) or isinstance(end, ast.arg) or _is_unread(end)):
            yield unknown(project, end, "the index is also used here, and not to name a GPU")
    for path in sorted(project.program(project.code.path_of(value))):
        yield from (
            doubt_about_copy(project, each) for each in needed_copies(project, path, between_gpus=True)
        )


def _is_unread(end: ast.AST) -> bool:
    return isinstance(end, ast.Name | ast.Attribute) and isinstance(end.ctx, ast.Store)


def _names_gpu(project: Project, node: ast.AST) -> bool:
    call = project.call_given(node)
    is_torchs = call and (project.called(call).startswith("torch.") or last_name(call) == "cuda")
    return is_device_argument(project, node) or bool(
        call and is_torchs and node in naming_the_gpu(project, call)
    )
