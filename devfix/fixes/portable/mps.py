"""Finds what works with CUDA and on the CPU, and not on Apple's MPS, which a program may fall back on."""

import ast
import re
from collections.abc import Iterator

from devfix.analysis import vocabulary
from devfix.analysis.calls import keyword
from devfix.analysis.code import last_name
from devfix.analysis.cuda.availability import availability, gpu_tests_of
from devfix.analysis.cuda.copies import is_on_gpu, transfer_at
from devfix.analysis.cuda.uses import Use
from devfix.analysis.device_strings import spelled
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.programs import Project
from devfix.analysis.values.memory import memory_behind
from devfix.analysis.values.origins import origins_of
from devfix.analysis.values.walk import ends_of
from devfix.analysis.vocabulary import is_dtype

_FLOAT64 = re.compile(r"(torch|numpy)\.(float64|double|complex128|cdouble|(cuda\.)?DoubleTensor)")
_NUMPY_FLOATS = re.compile(
    r"numpy\.(zeros|ones|empty|eye|linspace|loadtxt|random\.(rand|randn|random|normal|uniform|standard_normal))"
)
_KEEPS_TYPE = (
    "cpu",
    "cuda",
    "to",
    "clone",
    "copy",
    "tensor",
    *vocabulary.VIEWS - {"float"},
    *vocabulary.SHARING,
)
_NO_FLOAT64 = "this puts float64 on the device, which may be MPS, and MPS has no float64"


def unblocked_copies(project: Project, path: str) -> Iterator[Use]:
    """MPS may read the source of such a copy after it is freed, and then gives other numbers."""
    for call in project.nodes(path):
        if not isinstance(call, ast.Call) or last_name(call) not in ("to", "cuda", "copy_"):
            continue
        if last_name(call) == "to" and not vocabulary.device_given(call):
            continue
        by_position = call.args[1:2] if last_name(call) != "to" else []
        given = keyword(call, "non_blocking") or next(iter(by_position), None)
        if given is None or _is_for_some_devices(project, call):
            continue
        if isinstance(given, ast.Constant):
            yield from [Use("flag", given, name="True")] * (given.value is True)
        elif not any(_names_a_backend(project, each) for each in (given, *origins_of(project, given).found)):
            yield Use("switch", given, name="True")


def doubles(project: Project, path: str) -> Iterator[Use]:
    """The calls that send float64 to the device, or make it there."""
    for call in project.nodes(path):
        if (
            not isinstance(call, ast.Call)
            or not _is_double(project, call)
            or _is_for_some_devices(project, call)
        ):
            continue
        if transfer := transfer_at(project, call):
            is_on_device = transfer.to_gpu
        elif isinstance(call.func, ast.Attribute) and last_name(call) in ("double", "to", "type"):
            is_on_device = any(
                is_on_gpu(project, each) for each in memory_behind(project, call.func.value).makers
            )
        else:
            is_on_device = bool(is_on_gpu(project, call))
        if is_on_device:
            yield Use("need", call, name=_NO_FLOAT64)


def _is_double(project: Project, node: ast.AST) -> bool:
    def step(each: ast.AST) -> list[ast.AST]:
        """To what it takes its type from."""
        match each:
            case ast.BinOp(left, _, right):
                return [left, right]
            case ast.Subscript(inner):
                return [inner]
            case ast.Name() | ast.Attribute():
                return origins_of(project, each).found
            case ast.Call(function, given) if last_name(each) in _KEEPS_TYPE and not _type_in(each):
                is_method = isinstance(function, ast.Attribute) and not project.called(each)
                return [function.value] if isinstance(function, ast.Attribute) and is_method else [*given[:1]]
        return []

    def makes_one(call: ast.Call) -> bool:
        if kind := _type_in(call):
            return all(_names_double(project, each) for each in origins_of(project, kind).found)
        if _NUMPY_FLOATS.fullmatch(project.called(call)):
            return not any(map(_is_numpy_type, call.args))
        return last_name(call) == "double" or _FLOAT64.fullmatch(project.called(call)) is not None

    ends = ends_of(project.code, node, step).found
    return any(isinstance(each, ast.Call) and makes_one(each) for each in ends)


def _type_in(call: ast.Call) -> ast.expr | None:
    name = last_name(call)
    casts = (each for each in call.args if name in ("type", "astype") or (name == "to" and is_dtype(each)))
    return keyword(call, "dtype") or next(casts, None)


def _is_numpy_type(argument: ast.expr) -> bool:
    return re.match(r"float|u?int|bool", spelled(argument) or last_name(argument)) is not None


def _names_double(project: Project, kind: ast.AST) -> bool:
    is_named = spelled(kind) in ("float64", "double") or (isinstance(kind, ast.Name) and kind.id == "float")
    return is_named or _FLOAT64.fullmatch(project.qualified(kind)) is not None


def _is_for_some_devices(project: Project, node: ast.AST) -> bool:
    """The program asks which device it has before it gets here."""
    tests = (test for test, _ in conditions_of(project.code, node))
    return any(gpu_tests_of(project, node)) or any("mps" in ast.unparse(each) for each in tests)


def _names_a_backend(project: Project, value: ast.AST) -> bool:
    parts = (each for each in ast.walk(value) if isinstance(each, ast.expr))
    return any(spelled(each) in ("cuda", "mps") or availability(project, each) is not None for each in parts)
