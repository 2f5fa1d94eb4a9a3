"""May a function change an object that it is given, or anything in it?"""

import ast
import builtins

from devfix.analysis import vocabulary
from devfix.analysis.calls import callees, methods, parameter_for
from devfix.analysis.code import Code, last_name
from devfix.analysis.variables import readers

_CHANGE_A_CONTAINER = ("append", "extend", "insert", "remove", "pop", "clear", "update", "setdefault")
_CHANGE_AN_ARGUMENT = ("setattr", "delattr", "shuffle", "copyto")


class Changes:
    """For an instance of one of `classes`. What the source does not show counts as a change."""

    def __init__(self, code: Code, classes: list[ast.ClassDef]) -> None:
        self._code, self._classes = code, classes
        self._seen: set[tuple[ast.AST, bool]] = set()

    def by_method(self, name: str) -> bool:
        found = [methods(self._code, each, name) for each in self._classes]
        return not (found and all(found)) or any(self._by_self(each, True) for own in found for each in own)

    def through(self, binder: ast.AST, is_whole: bool = True) -> bool:
        """`binder` gets the object, or else a part of it."""
        if (binder, is_whole) in self._seen:
            return False
        self._seen.add((binder, is_whole))
        if isinstance(binder, ast.Tuple | ast.List):
            return any(self.through(each, is_whole) for each in binder.elts)
        if not isinstance(binder, ast.Name | ast.arg):
            return is_whole
        return any(self._at(each, is_whole) for each in readers(self._code, binder))

    def _by_self(self, method: ast.FunctionDef, is_whole: bool) -> bool:
        return any(self.through(each, is_whole) for each in method.args.args[:1])

    def _at(self, node: ast.AST, is_whole: bool) -> bool:
        match parent := self._code.parent(node):
            case ast.Attribute(value) | ast.Subscript(value) if value is node:
                call = self._code.parent(parent)
                if isinstance(call, ast.Call) and call.func is parent and last_name(call) != "__class__":
                    return self.by_method(last_name(call)) if is_whole else self._by_call_on_part(call)
                return not isinstance(parent.ctx, ast.Load) or self._at(parent, False)
            case ast.AugAssign(target):
                return target is node
            case ast.Assign(targets):
                return any(self.through(each, is_whole) for each in targets)
            case ast.AnnAssign(target) | ast.NamedExpr(target):
                return self.through(target, is_whole)
            case ast.For(target) | ast.comprehension(target):
                return self.through(target, False)
            case ast.Tuple() | ast.List() | ast.IfExp() | ast.BoolOp():
                return self._at(parent, is_whole)
            case ast.keyword(name) if isinstance(call := self._code.parent(parent), ast.Call):
                return name == "out" or self._by_callee(call, node, is_whole)
            case ast.Call(function) if function is not node:
                return self._by_callee(parent, node, is_whole)
        return False

    def _by_call_on_part(self, call: ast.Call) -> bool:
        name = last_name(call)
        if vocabulary.writes_in_place(name) or name in _CHANGE_A_CONTAINER:
            return True
        if any(self._by_self(each, False) for each in callees(self._code, call)):
            return True
        return name in vocabulary.VIEWS and self._at(call, False)

    def _by_callee(self, call: ast.Call, argument: ast.AST, is_whole: bool) -> bool:
        code, name = self._code, last_name(call)
        if functions := callees(code, call):
            parameters = (parameter_for(code, each, call, argument) for each in functions)
            return any(self.through(each, is_whole) if each else is_whole for each in parameters)
        if name in _CHANGE_AN_ARGUMENT or vocabulary.writes_in_place(name):
            return argument in call.args[:1]
        if name in ("vars", "getattr", "enumerate", "zip"):
            return self._at(call, False)
        if name == "copy":
            return self._through_shallow_copy(call)
        return is_whole and name not in ("deepcopy", "replace", *vars(builtins))

    def _through_shallow_copy(self, call: ast.Call) -> bool:
        """Its attributes are its own, and what they hold is shared."""
        code = self._code
        names = (each for each in getattr(code.parent(call), "targets", ()) if isinstance(each, ast.Name))
        around = (code.parent(read) for each in names for read in readers(code, each))
        return any(self._at(each, False) for each in around if isinstance(each, ast.Attribute))
