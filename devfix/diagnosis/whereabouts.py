"""Tells which devices an expression's value may be on, whether or not the expression ran."""

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable

from devfix.analysis.code import Code, end_of, last_name, start_of
from devfix.analysis.tensor_code import FACTORIES
from devfix.common.device_names import GPU, is_device_name
from devfix.diagnosis.definitions import Definitions, field_of, parts_of
from devfix.trace.model import Trace
from devfix.trace.records import Binding, Visit

ANY = "?"
"""A device that neither the source nor the trace tells."""
_NO_TENSOR = ("item", "tolist", "numpy", "size", "dim", "len", "int", "float", "str", "range")
_Place = tuple[tuple[int, int], tuple[int, int]]


class Whereabouts:
    def __init__(self, trace: Trace, code: Code, definitions: Definitions) -> None:
        self._code, self._definitions = code, definitions
        self._visits: defaultdict[str, dict[_Place, set[str]]] = defaultdict(dict)
        for visit in trace.all(Visit):
            span = visit.span
            place = (span.line, span.column), (span.end_line, span.end_column)
            self._visits[span.path].setdefault(place, set()).add(visit.device)

    def seen_on(self, node: ast.AST) -> set[str]:
        """Where torch computed this very expression."""
        return self._visits[self._code.path_of(node)].get((start_of(node), end_of(node)), set())

    def has_run(self, node: ast.AST) -> bool:
        """Only a call of torch leaves a mark, so code without one counts as not run."""
        visits = self._visits[self._code.path_of(node)]
        return any(start_of(node) <= start and end <= end_of(node) for start, end in visits)

    def of(self, value: ast.AST, bindings: Iterable[Binding]) -> set[str]:
        """Empty if it is no tensor, module or device. `bindings` are of names that keep their value."""
        bound = {each.expression: each.device for each in bindings}
        pending, seen, devices = [value], set[ast.AST](), set[str]()
        while pending:
            if (node := pending.pop()) in seen or is_plain_data(node):
                continue
            seen.add(node)
            named = named_devices(node)
            if self.seen_on(node):
                devices |= self.seen_on(node)
            elif isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in bound:
                devices.add(bound[ast.unparse(node)])
            elif named is not None:
                pending += named
                devices |= set() if named else {GPU if last_name(node) == "cuda" else "cpu"}
            elif isinstance(node, ast.Constant):
                devices |= {text for text in [str(node.value)] if is_device_name(text)}
            else:
                pending += [each.value for each in self._definitions.of(node)] or parts_of(node)
                devices |= {ANY} if self._is_open(node) else set()
        return devices

    def _is_open(self, node: ast.AST) -> bool:
        """Whether more than its definitions and its parts decide where it is."""
        match node:
            case ast.Name(name):
                is_library = name in self._code.imports_at(node) or hasattr(builtins, name)
                return not (is_library or self._definitions.of(node))
            case ast.List([]) | ast.Dict([]):
                return True  # It is filled later.
            case ast.Call():
                # A module may be moved once it is made, and a checkpoint remembers its devices.
                return last_name(node)[:1].isupper() or last_name(node).startswith("load")
            case ast.JoinedStr():
                return True
        # A parameter or a buffer goes wherever its module does.
        return bool(field_of(node) and self._definitions.of(node))


def is_plain_data(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Attribute(_, "float" | "int")):
            return False
        case ast.Call():
            return last_name(node) in _NO_TENSOR
    return isinstance(node, ast.Attribute) and node.attr in ("shape", "dtype")


def named_devices(node: ast.AST) -> list[ast.expr] | None:
    """The arguments that decide where a call's result is. Empty if the call itself does, None if neither."""
    if not isinstance(node, ast.Call):
        return None
    if named := [each.value for each in node.keywords if each.arg in ("device", "map_location")]:
        return named
    if any(each.arg is None for each in node.keywords):
        return None
    name = last_name(node)
    if name in ("cpu", "cuda") or (name in FACTORIES and ast.unparse(node.func) == f"torch.{name}"):
        return []
    if name in ("to", "type_as") and node.args:
        is_cast = isinstance(node.args[0], ast.Attribute) and last_name(node.args[0].value) == "torch"
        return None if is_cast or is_plain_data(node.args[0]) else node.args[:1]
    return None
