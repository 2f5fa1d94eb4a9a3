"""What the source shows an expression to be: a tensor, a size, or an object with a `cuda()` of its own.

False means only that the source does not show it.
"""

import ast
import functools
import re

from devfix.analysis import vocabulary
from devfix.analysis.calls import classes_of, methods, root_name
from devfix.analysis.code import last_name
from devfix.analysis.device_strings import spelled
from devfix.analysis.options import NAMES_SETTINGS
from devfix.analysis.programs import Project
from devfix.analysis.values.evaluation import evaluate, is_index
from devfix.analysis.values.origins import origins_of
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
    parent = project.code.parent(argument)
    call = project.code.parent(parent) if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute) or project.called(call):
        return False
    return overriding_class(project, call) is not None


def is_tensor(project: Project, node: ast.AST, hops: int = 4) -> bool:
    match node:
        case ast.Call(ast.Attribute(inner, name)) if not project.called(node):
            is_in_place = name.endswith("_") and name != "requires_grad_"
            return (
                name in _TENSOR_METHODS
                or is_in_place
                or (name in _KEEPS_KIND and is_tensor(project, inner, hops))
            )
        case ast.Call():
            return _GIVES_TENSOR.fullmatch(project.called(node)) is not None
        case ast.BinOp() | ast.Compare() | ast.UnaryOp() | ast.Attribute(_, "data" | "T" | "grad"):
            return True
        case ast.Subscript(inner, key):
            return isinstance(key, ast.Tuple) or is_tensor(project, inner, hops)
    sources = _assigned(project, node) if hops else []
    return bool(sources) and all(is_tensor(project, each, hops - 1) for each in sources)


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


def is_size(project: Project, node: ast.AST, hops: int = 3) -> bool:
    """A whole number or a `torch.Size`, which a legacy type takes for a shape."""
    match node:
        case ast.Call(func):
            return last_name(node) in ("len", "int", "numel", "Size") or (
                isinstance(func, ast.Attribute) and func.attr == "size" and root_name(func) != "np"
            )
        case ast.Subscript(ast.Attribute(_, "shape") | ast.Call(ast.Attribute(_, "size")), key):
            return not isinstance(key, ast.Slice)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.FloorDiv(), right):
            return is_size(project, left, hops) and is_size(project, right, hops)
    sources = _assigned(project, node) if hops else []
    if sources and all(is_size(project, each, hops - 1) for each in sources):
        return True
    return all(is_index(each.value) for each in evaluate(project, node).found)


def is_data(project: Project, node: ast.AST, hops: int = 3) -> bool:
    """A list or an array, which a legacy type copies."""
    if isinstance(node, ast.List | ast.ListComp):
        return True
    if isinstance(node, ast.Call):
        called = project.called(node)
        least = _NUMPY_DRAWS.get(called.removeprefix("numpy.random."))
        is_drawn = least is not None and (
            len(node.args) > least or "size" in (each.arg for each in node.keywords)
        )
        return is_drawn or _NUMPY_ARRAYS.fullmatch(called) is not None
    sources = _assigned(project, node) if hops else []
    return bool(sources) and all(is_data(project, each, hops - 1) for each in sources)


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
