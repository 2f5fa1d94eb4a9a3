"""What the source shows an expression to be: a tensor, a size, or an object with a `cuda()` of its own.

False means only that the source does not show it.
"""

import ast
import functools
import re
from collections.abc import Iterable

from devfix.analysis import vocabulary
from devfix.analysis.calls import KEEPS_MODULE, classes_of, keyword, methods, root_name
from devfix.analysis.code import last_name
from devfix.analysis.device_strings import spelled
from devfix.analysis.options import NAMES_SETTINGS
from devfix.analysis.programs import Project
from devfix.analysis.values.evaluation import evaluate, is_index
from devfix.analysis.values.origins import earlier, origins_of
from devfix.analysis.values.walk import ends_of
from devfix.analysis.variables import is_on_self, writers

_TENSOR_METHODS = (
    vocabulary.VIEWS - {"float", "values", "items", "get", "numpy", "split", "chunk", "unbind"}
) | vocabulary.words("long int bool byte clone repeat sum mean max min argmax eq ne gt lt")
_KEEPS_KIND = ("float", "half", "double", "cpu", "cuda", "to", "type")
_GIVES_TENSOR = re.compile(
    r"torch\.(nn\.functional\.\w+|autograd\.Variable|nn\.Parameter|(cuda\.)?\w*Tensor|(?!load|compile)[a-z_]+)"
)
_GIVES_STORAGE = re.compile(r"(untyped_)?storage|(Untyped|Typed|Float|Double|Half|Long|Int|Byte)Storage")
_NUMPY_ARRAYS = re.compile(
    r"numpy\.(zeros|ones|empty|full|array|asarray|stack|concatenate|arange|linspace|eye)(_like)?"
)
_NUMPY_DRAWS = {"normal": 2, "uniform": 2, "randint": 2, "random": 0, "rand": 0, "randn": 0, "permutation": 0}
"""With more arguments than this, each gives an array."""


def overriding_class(project: Project, move: ast.Call) -> ast.ClassDef | None:
    """A class of the project's that the receiver may be, in which the method, or `.to()`, is not torch's."""
    code = project.code
    assert isinstance(move.func, ast.Attribute)
    receiver, method = move.func.value, move.func.attr
    names = ("cuda", "to") if method == "cuda" else (method,)
    own = (code.parent(each) for name in names for each in project.named(name, ast.FunctionDef, move))
    suspects = [each for each in own if isinstance(each, ast.ClassDef)]
    if not suspects or is_tensor(project, receiver):
        return None
    owner = code.class_of(move) if last_name(receiver) in ("self", "super") else None
    if classes := [owner] if owner else classes_of(code, receiver):
        return next((each for each in classes if any(methods(code, each, name) for name in names)), None)
    if all(
        project.called(each).startswith("torch.nn.") for each in _assigned(project, receiver) or [receiver]
    ):
        return None
    # A class with only a `to` of its own is given a `.cuda()` only if it is a module.
    return next((each for each in suspects if methods(code, each, method) or _is_module(each)), None)


def goes_to_own_method(project: Project, argument: ast.AST) -> bool:
    """Such a method may compare its argument with a string, so the argument must keep its type."""
    call = project.call_given(argument)
    if not call or not isinstance(call.func, ast.Attribute) or project.called(call):
        return False
    return overriding_class(project, call) is not None


def is_tensor(project: Project, node: ast.AST) -> bool:
    def step(each: ast.AST) -> list[ast.expr]:
        match each:
            case ast.Call(ast.Attribute(inner, name)) if name in _KEEPS_KIND and not project.called(each):
                return [inner]
            case ast.Subscript(inner, key) if not isinstance(key, ast.Tuple):
                return [inner]
        return _assigned(project, each)

    def makes_one(end: ast.AST) -> bool:
        match end:
            case ast.Call(ast.Attribute(_, name)) if not project.called(end):
                return name in _TENSOR_METHODS or (name.endswith("_") and name != "requires_grad_")
            case ast.BinOp() | ast.Compare() | ast.UnaryOp() | ast.Attribute(_, "data" | "T" | "grad"):
                return True
            case ast.Subscript(_, ast.Tuple()):
                return True
        return _GIVES_TENSOR.fullmatch(project.called(end)) is not None

    return all(map(makes_one, ends_of(project.code, node, step).found))


def is_module(project: Project, node: ast.AST) -> bool:
    """One of torch's own layers, or of a class that derives straight from `nn.Module`."""

    def step(each: ast.AST) -> Iterable[ast.AST]:
        match each:
            case ast.Call(ast.Attribute(inner, name)) if name in KEEPS_MODULE:
                return [inner]
        return earlier(project, each)

    def makes_one(end: ast.AST) -> bool:
        classes = project.named(last_name(end), ast.ClassDef, end) if isinstance(end, ast.Call) else []
        names = [project.qualified(base) for each in classes for base in each.bases] or [project.called(end)]
        return all(re.fullmatch(r"torch\.nn\.(parallel\.)?(?!Parameter)[A-Z]\w+", each) for each in names)

    return all(map(makes_one, ends_of(project.code, node, step).found))


def is_storage(project: Project, move: ast.Call) -> bool:
    """Whether what is moved comes from a tensor's `storage()`, or from `torch.load` by its `map_location`."""
    assert isinstance(move.func, ast.Attribute)
    if any(last_name(each) == "map_location" for each in project.code.ancestors(move)):
        return True
    return any(
        project.code.scope_of(each) in _location_hooks(project, project.code.path_of(move))
        if isinstance(each, ast.arg)
        else isinstance(each, ast.Call) and _GIVES_STORAGE.fullmatch(last_name(each))
        for each in origins_of(project, move.func.value).found
    )


def may_be_storage(project: Project, move: ast.Call) -> bool:
    """In a program that keeps a storage, anything may be one that is not seen to be made otherwise."""
    assert isinstance(move.func, ast.Attribute)
    return _keeps_storage(project, project.code.path_of(move)) and not (
        is_tensor(project, move.func.value) or is_module(project, move.func.value)
    )


@functools.lru_cache(maxsize=4096)
def _keeps_storage(project: Project, path: str) -> bool:
    files = (each for each in project.program(path) if "torage" in project.workspace.text_of(each))
    calls = (each for file in files for each in project.nodes(file) if isinstance(each, ast.Call))
    return any(
        _GIVES_STORAGE.fullmatch(last_name(each)) and not isinstance(project.code.parent(each), ast.Attribute)
        for each in calls
    )


@functools.lru_cache(maxsize=4096)
def _location_hooks(project: Project, path: str) -> list[ast.AST]:
    """The functions that the program gives as a `map_location`."""
    tree = project.code.tree(path)
    assert tree is not None
    given = [each.value for each in project.named("map_location", ast.keyword, tree)]
    loads = (each for each in project.named("load", ast.Call, tree) if project.called(each) == "torch.load")
    given += [argument for each in loads for argument in each.args[1:2]]
    origins = [origin for each in given for origin in origins_of(project, each).found]
    origins += [
        each.args[0] for each in origins if isinstance(each, ast.Call) and last_name(each) == "partial"
    ]
    names = filter(None, map(last_name, origins))
    return origins + [each for name in names for each in project.named(name, ast.FunctionDef, tree)]


def is_size(project: Project, node: ast.AST, *, by_defaults: bool) -> bool:
    """A whole number or a `torch.Size`, which a legacy type takes for a shape.

    `by_defaults` also trusts a setting or a parameter that is a number unless the user says otherwise.
    """

    def step(each: ast.AST) -> list[ast.expr]:
        match each:
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.FloorDiv(), right):
                return [left, right]
        return _assigned(project, each)

    def makes_one(end: ast.AST) -> bool:
        match end:
            case ast.Call(ast.Attribute(_, "size") as method):
                return root_name(method) != "np"
            case ast.Call():
                return last_name(end) in ("len", "int", "numel", "Size")
            case ast.Subscript(ast.Attribute(_, "shape") | ast.Call(ast.Attribute(_, "size")), key):
                return not isinstance(key, ast.Slice)
        is_told = by_defaults or isinstance(end, ast.Constant)
        return is_told and all(is_index(each.value) for each in evaluate(project, end).found)

    return all(map(makes_one, ends_of(project.code, node, step).found))


def is_data(project: Project, node: ast.AST) -> bool:
    """A list or an array, which a legacy type copies."""

    def makes_one(end: ast.AST) -> bool:
        called = project.called(end)
        least = _NUMPY_DRAWS.get(called.removeprefix("numpy.random."))
        if isinstance(end, ast.Call) and least is not None:
            return len(end.args) > least or keyword(end, "size") is not None
        return isinstance(end, ast.List | ast.ListComp) or _NUMPY_ARRAYS.fullmatch(called) is not None

    return all(map(makes_one, ends_of(project.code, node, functools.partial(_assigned, project)).found))


def is_never_none(project: Project, device: ast.AST) -> bool:
    def is_device(origin: ast.AST) -> bool:
        match origin:
            case ast.arg(annotation=ast.expr() as kind):
                return project.qualified(kind) == "torch.device" or ast.unparse(kind) in ("str", "int")
            case ast.Attribute(owner, "device") if not is_on_self(origin):
                # That of a tensor or a model, unlike a setting, cannot be left unset.
                return not NAMES_SETTINGS.search(last_name(owner)) and not project.qualified(owner)
        return project.called(origin) == "torch.device" or spelled(origin) is not None

    return all(map(is_device, origins_of(project, device).found))


def _assigned(project: Project, read: ast.AST) -> list[ast.expr]:
    """All that a variable may hold, if plain assignments tell."""
    if not isinstance(read, ast.Name | ast.Attribute) or (
        isinstance(read, ast.Attribute) and not is_on_self(read)
    ):
        return []
    statements = [project.code.parent(each) for each in writers(project.code, read)]
    values = [each.value for each in statements if isinstance(each, ast.Assign)]
    return values if len(values) == len(statements) else []


def _is_module(owner: ast.ClassDef) -> bool:
    return any(last_name(each) not in ("object", "NamedTuple", "dict", "Generic") for each in owner.bases)
