"""Finds what works with CUDA and on the CPU, and not on Apple's MPS, which a program may fall back on."""

import ast
import re
from collections.abc import Iterator

from devfix.analysis import vocabulary
from devfix.analysis.calls import keyword
from devfix.analysis.code import last_name
from devfix.analysis.cuda.availability import availability, gpu_tests_of
from devfix.analysis.cuda.uses import Use
from devfix.analysis.device_strings import spelled
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.programs import Project
from devfix.analysis.values.memory import sources_of
from devfix.analysis.values.origins import origins_of
from devfix.fixes.portable.copies import is_on_gpu, transfer_at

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
                is_on_gpu(project, each) for each in sources_of(project, call.func.value).makers
            )
        else:
            is_on_device = bool(is_on_gpu(project, call))
        if is_on_device:
            yield Use("need", call, name=_NO_FLOAT64)


def _is_double(project: Project, node: ast.AST, hops: int = 6) -> bool:
    if not hops:
        return False
    match node:
        case ast.BinOp(left, _, right):
            return any(_is_double(project, each, hops - 1) for each in (left, right))
        case ast.Subscript(inner):
            return _is_double(project, inner, hops - 1)
        case ast.Name() | ast.Attribute():
            origins = (
                each for each in origins_of(project, node).found if isinstance(each, ast.Call | ast.BinOp)
            )
            return any(_is_double(project, each, hops - 1) for each in origins)
        case ast.Call(function, given):
            name, called = last_name(node), project.called(node)
            casts = given if name in ("to", "type", "astype") else []
            types = [
                each for each in (keyword(node, "dtype"), *casts) if each and _is_type(project, each, name)
            ]
            if types:
                return all(_names_double(project, each) for each in origins_of(project, types[0]).found)
            if name == "double" or _FLOAT64.fullmatch(called):
                return True
            if _NUMPY_FLOATS.fullmatch(called):
                return not any(map(_is_numpy_type, given))
            parts = [function.value] if isinstance(function, ast.Attribute) and not called else given[:1]
            return name in _KEEPS_TYPE and any(_is_double(project, each, hops - 1) for each in parts)
    return False


def _is_type(project: Project, argument: ast.expr, method: str) -> bool:
    return (
        method != "to"
        or isinstance(project.code.parent(argument), ast.keyword)
        or vocabulary.is_dtype(argument)
    )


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
