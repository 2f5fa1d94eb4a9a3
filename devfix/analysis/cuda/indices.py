"""Finds where the index of a GPU is written."""

import ast
from collections.abc import Iterator

from devfix.analysis.code import last_name
from devfix.analysis.device_strings import index_of, spelled
from devfix.analysis.programs import Project
from devfix.analysis.values.evaluation import evaluate
from devfix.analysis.values.steps import sources_of
from devfix.analysis.values.walk import ends_of
from devfix.analysis.vocabulary import device_given

_TAKE_AN_INDEX = ("set_device", "set_default_device", "device", "DataParallel", "data_parallel")


def naming_the_gpu(project: Project, call: ast.Call) -> list[ast.expr]:
    """The arguments that say which GPUs the call is to use."""
    named = [
        each.value for each in call.keywords if "device" in (each.arg or "") or "gpu" in (each.arg or "")
    ]
    if given := device_given(call):
        return [given]
    takes_one = last_name(call) in _TAKE_AN_INDEX or project.called(call).startswith("torch.cuda.")
    is_wrapper = last_name(call).lower().endswith("parallel")
    return named or (call.args[is_wrapper:][:1] if takes_one else [])


def worked_out(project: Project, device: ast.AST) -> Iterator[ast.expr]:
    """The expressions from which a name such as `f"cuda:{i}"` takes its index."""
    for each in evaluate(project, device).found:
        if (index := index_of(each.value)) and not index.isdigit():
            parts = (part for part in ast.walk(each.origin) if isinstance(part, ast.expr))
            yield from [part for part in parts if ast.unparse(part) == index][:1]


def literals_behind(project: Project, device: ast.AST) -> Iterator[tuple[ast.Constant, int]]:
    """The numbers and strings in the source from which the index may come."""
    for start in (device, *worked_out(project, device)):
        for each in evaluate(project, start).found:
            numbers = (part for part in ast.walk(each.origin) if isinstance(part, ast.Constant))
            for part in numbers:
                index = index_of(spelled(part)) or str(part.value)
                if index.isdigit() and str(each.value).rpartition(":")[2] == index:
                    yield part, int(index)


def lists_behind(project: Project, ids: ast.AST) -> Iterator[tuple[ast.AST, list[object]]]:
    """Each written-out list of indices that `ids` may be."""

    def step(node: ast.AST) -> list[ast.AST]:
        return sources_of(project.code, node).found or [each.origin for each in evaluate(project, node).found]

    for each in ends_of(project.code, ids, step).found:
        match each:
            case ast.List(items) | ast.Tuple(items):
                yield each, [getattr(item, "value", None) for item in items]
            case ast.Call(
                ast.Name("list" | "tuple"), [ast.Call(ast.Name("range"), [ast.Constant(int(end))])]
            ):
                yield each, list(range(end))
            case ast.Call(ast.Name("range"), [ast.Constant(int(end))]):
                yield each, list(range(end))


def made_visible(project: Project, near: ast.AST) -> list[ast.expr]:
    """What the program assigns to CUDA_VISIBLE_DEVICES, after which the GPUs are numbered from 0 again."""
    return [
        each.value
        for each in project.nodes_of_program(project.code.path_of(near))
        if isinstance(each, ast.Assign)
        and isinstance(each.targets[0], ast.Subscript)
        and spelled(each.targets[0].slice) == "CUDA_VISIBLE_DEVICES"
    ]
