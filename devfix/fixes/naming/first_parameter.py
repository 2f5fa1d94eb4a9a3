"""Names the parameter that `parameters()` gives first, where the constructors leave no doubt."""

import ast
import re
from collections.abc import Iterator

from devfix.analysis.calls import classes_of, methods
from devfix.analysis.code import Code, last_name, start_of
from devfix.analysis.variables import is_on_self, readers, writers

_WEIGHT_FIRST = re.compile(r"Linear|Embedding(Bag)?|Conv(Transpose)?\dd|BatchNorm\dd|(Layer|Group|RMS)Norm")
_NO_PARAMETERS = re.compile(
    r"Identity|Flatten|Tanh|Sigmoid|(Leaky)?ReLU6?|[GS]?ELU|SiLU|Dropout(\dd)?|\w+(Pool|Pad)\dd|Upsample"
)
_REGISTERING = ("Parameter", "register_parameter", "add_module", "register_module", "setattr")
_HOPS = 4


def first_parameter(code: Code, at: ast.AST, module: str) -> str:
    """Of `module`, as it is spelled at `at`. Empty if it cannot be told."""
    if module == "self":
        classes = [owner] if (owner := code.class_of(at)) else []
        around = (code.parent(name) for each in classes for name in code.named(each.name, ast.Name))
        classes += [each for each in around if isinstance(each, ast.ClassDef)]
        paths = {_in_class(code, each, _HOPS) for each in classes}
    else:
        read = code.stand_in(module, at)
        stores = writers(code, read) if isinstance(read, ast.Attribute) and is_on_self(read) else []
        paths = {_in_layer(code, getattr(code.parent(each), "value", None), _HOPS) for each in stores}
    return module + path if len(paths) == 1 and (path := paths.pop()) else ""


def _in_layer(code: Code, made: ast.AST | None, hops: int) -> str | None:
    """The path from a new module to its first parameter. Empty if it has none, and None if it is unknown."""
    if not isinstance(made, ast.Call) or not hops:
        return None
    name = last_name(made)
    if classes := classes_of(code, made):
        return _in_class(code, classes[0], hops - 1) if [each.name for each in classes] == [name] else None
    if name == "Sequential":
        for index, layer in enumerate(made.args):
            if (path := _in_layer(code, layer, hops)) != "":
                return path and f"[{index}]{path}"
        return None
    if _WEIGHT_FIRST.fullmatch(name):
        return None if any("affine" in (each.arg or "affine") for each in made.keywords) else ".weight"
    return "" if _NO_PARAMETERS.fullmatch(name) else None


def _in_class(code: Code, owner: ast.ClassDef, hops: int) -> str | None:
    statements = list(_construction(code, owner, hops))
    if None in statements:
        return None
    # A module's own parameters come before those of its layers.
    homes = dict.fromkeys([owner, *(code.class_of(each) for each in statements if each)])
    own = [
        call for home in homes if home for name in _REGISTERING for call in code.named(name, ast.Call, home)
    ]
    if own:
        first = code.parent(min(own, key=start_of))
        is_plain = first in statements and len(set(map(code.class_of, own))) == 1
        return f".{store.attr}" if is_plain and (store := _only_store(code, first)) else None
    for statement in filter(None, statements):
        stores = (
            each for each in ast.walk(statement) if isinstance(each, ast.Attribute) and is_on_self(each)
        )
        if all(_is_data(code, each) for each in stores if isinstance(each.ctx, ast.Store)):
            continue
        store = _only_store(code, statement)
        path = _in_layer(code, getattr(statement, "value", None), hops)
        if store is None or path is None:
            return None
        if path:
            return f".{store.attr}{path}"
    return None


def _construction(code: Code, owner: ast.ClassDef, hops: int) -> Iterator[ast.stmt | None]:
    """The statements of its `__init__` and its base's, in order. None stands for those out of sight."""
    inherited: list[ast.stmt | None] = []
    for name in (last_name(each) for each in owner.bases if last_name(each) != "Module"):
        bases = code.named(name, ast.ClassDef) if name and hops else []
        inherited += _construction(code, bases[0], hops - 1) if len(bases) == 1 else [None]
    own = [each for each in methods(code, owner, "__init__") if code.parent(each) is owner]
    if not own:
        yield from inherited
    for statement in own[0].body if own else ():
        yield from inherited if last_name(getattr(statement, "value", None)) == "__init__" else [statement]


def _only_store(code: Code, statement: ast.AST | None) -> ast.Attribute | None:
    match statement:
        case ast.Assign([ast.Attribute() as store]) if is_on_self(store) and writers(code, store) == [store]:
            return store
    return None


def _is_data(code: Code, store: ast.Attribute) -> bool:
    """Whether it is a setting, such as a size: no layer is built for it, and nothing runs it."""
    value = getattr(code.parent(store), "value", None)
    if value is None or (isinstance(value, ast.Call) and last_name(value)[:1].isupper()):
        return False
    for read in readers(code, store):
        node: ast.AST = read
        while isinstance(parent := code.parent(node), ast.Attribute | ast.Subscript) and parent.value is node:
            node = parent
        is_looped = any(
            isinstance(each, ast.For | ast.comprehension) and code.contains(each.iter, node)
            for each in code.ancestors(node)
        )
        is_counted = last_name(parent) == "range"
        if getattr(parent, "func", None) is node or (is_looped and not is_counted):
            return False
    return True
