"""Puts the original and the patched source into one tree, if the edit only changes where things are."""

import ast
import copy
from typing import Any, TypeVar, cast

from devfix.analysis.calls import has_plain_signature
from devfix.analysis.code import last_name
from devfix.safety.erasing import Eraser, has_no_effect, is_device, is_placing
from devfix.safety.symbolic.edited import Absent, EditedExpression, EditedStatements, Shared

N = TypeVar("N", bound=ast.AST)
C = TypeVar("C", bound=ast.Call)
_OWN_SCOPE = ast.Lambda | ast.IfExp | ast.BoolOp | ast.ListComp | ast.DictComp | ast.GeneratorExp | ast.If


class MoreThanPlacementError(Exception):
    def __init__(self, node: ast.AST) -> None:
        self.node = node


class Merger:
    def __init__(self, eraser: Eraser) -> None:
        self._erased = eraser.erased
        self.edited: list[EditedExpression | EditedStatements] = []

    def merged(self, old: N, new: N) -> N:
        """Each edit is put around as little as can be."""
        if _is_same(old, new):
            return old
        known = len(self.edited)
        try:
            return self._by_parts(old, new)
        except MoreThanPlacementError:
            del self.edited[known:]
            if isinstance(old, ast.expr) and isinstance(new, ast.expr) and self._is_placement(old, new):
                return cast(N, self._edit(EditedExpression(), old, old, new))
            if (
                isinstance(old, ast.stmt)
                and isinstance(new, ast.stmt)
                and self._erased(old) == self._erased(new)
            ):
                return cast(N, self._edit(EditedStatements(), old, [old], [new]))
            raise

    def _is_placement(self, old: ast.expr, new: ast.expr) -> bool:
        if isinstance(getattr(old, "ctx", None), ast.Store):
            return False
        if isinstance(old, Absent) or isinstance(new, Absent):
            return has_no_effect(old) and has_no_effect(new)
        is_other_variable = isinstance(old, ast.Name) and isinstance(new, ast.Name)
        is_other_device = is_device(new) and (is_device(old) or isinstance(old, ast.Name))
        return self._erased(old) == self._erased(new) or is_other_device or is_other_variable

    def _by_parts(self, old: N, new: N) -> N:
        if type(old) is not type(new) or (
            _takes_any_sequence(old) and _takes_new_list(new) and not _takes_new_list(old)
        ):
            raise MoreThanPlacementError(old)
        if _is_device_of_variable(old) and _is_device_of_variable(new):
            raise MoreThanPlacementError(old)
        if isinstance(old, ast.FunctionDef) and isinstance(new, ast.FunctionDef) and _gains_device(old, new):
            old = copy.copy(old)
            old.args = new.args
        if isinstance(old, ast.Call) and isinstance(new, ast.Call):
            old, new = _with_keywords_of(old, new), _with_keywords_of(new, old)
        result = copy.copy(old)
        for name, was in ast.iter_fields(old):
            now = getattr(new, name)
            if isinstance(was, list) and any(isinstance(each, ast.stmt) for each in (*was, *now)):
                setattr(result, name, self._block(was, now, old))
            elif isinstance(was, list) and len(was) == len(now):
                setattr(result, name, [self._part(*pair, old) for pair in zip(was, now, strict=True)])
            else:
                setattr(result, name, self._part(was, now, old))
        return result

    def _part(self, was: object, now: object, around: ast.AST) -> object:
        if isinstance(was, ast.AST) and isinstance(now, ast.AST):
            try:
                return self.merged(was, now)
            except MoreThanPlacementError as error:
                raise error if hasattr(error.node, "lineno") else MoreThanPlacementError(around) from None
        if was != now:
            raise MoreThanPlacementError(around)
        return was

    def _block(self, old: list[ast.stmt], new: list[ast.stmt], around: ast.AST) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        old, new = old[::-1], new[::-1]
        while old or new:
            at = old[-1] if old else result[-1] if result else around
            if old and new and _is_same(old[-1], new[-1]):
                new.pop()
                result.append(old.pop())
            elif new and self._is_added(new[-1], old, new):
                added = self._edit(EditedStatements(), at, [], [statement := new.pop()])
                if isinstance(statement, ast.Assign) and _defines_device(statement):
                    added.defines = ast.unparse(statement.targets[0])
                result.append(added)
            elif old and self._is_removed(old, new):
                result.append(self._edit(EditedStatements(), at, [old.pop()], []))
            elif old and new:
                result.append(self.merged(old.pop(), new.pop()))
            else:
                raise MoreThanPlacementError(at)
        return result

    def _is_added(self, statement: ast.stmt, old: list[ast.stmt], new: list[ast.stmt]) -> bool:
        """Whether the original has nothing in its place, and it does no more than place something."""
        if isinstance(statement, ast.Import | ast.ImportFrom):
            return not old or not isinstance(old[-1], type(statement)) or len(new) > len(old)
        if isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.For | ast.While | ast.With | ast.Try):
            return False
        if _defines_device(statement) and len(new) > len(old):
            return not (old and _defines_device(old[-1]))
        return self._only_places(statement) and (
            not old or len(new) > len(old) or not self._only_places(old[-1])
        )

    def _is_removed(self, old: list[ast.stmt], new: list[ast.stmt]) -> bool:
        if _defines_device(old[-1]) and len(old) > len(new):
            return not (new and _defines_device(new[-1]))
        return self._only_places(old[-1]) and (len(old) > len(new) or not self._only_places(new[-1]))

    def _only_places(self, statement: ast.stmt) -> bool:
        # Something is left of any definition, and a class is long to erase.
        return not isinstance(statement, ast.FunctionDef | ast.ClassDef) and not self._erased(statement)

    def _edit(self, made: N, at: ast.AST, old: object, new: object) -> N:
        assert isinstance(made, EditedExpression | EditedStatements)
        vars(made).update(shared=[], old=copy.deepcopy(old), new=copy.deepcopy(new))
        _share(made)
        # What the patched text adds has no place in the original, where findings are shown.
        added = made.new if isinstance(made.new, list) else [made.new]
        for each in (made, *(part for node in added for part in ast.walk(node) if not _is_old(part, made))):
            ast.copy_location(each, at)
        self.edited.append(made)
        return made


def _gains_device(old: ast.FunctionDef, new: ast.FunctionDef) -> bool:
    """Whether it has a new last parameter for a device, which the original's body cannot see."""
    rest = copy.deepcopy(new.args)
    declared, defaults = (
        (rest.kwonlyargs, rest.kw_defaults) if rest.kwonlyargs else (rest.args, rest.defaults)
    )
    if not (declared and defaults) or rest.kwarg or (rest.vararg and not rest.kwonlyargs):
        return False
    name, default = declared.pop().arg, defaults.pop()
    is_plain = default is not None and (is_device(default) or ast.unparse(default) == "None")
    seen = {each.id for each in ast.walk(old) if isinstance(each, ast.Name)}
    return is_plain and _is_same(old.args, rest) and name not in seen and has_plain_signature(old)


def _is_device_of_variable(node: ast.AST) -> bool:
    """The edit then goes around it, since `a.device` for `b.device` puts no other value in the place of b."""
    return isinstance(node, ast.Attribute) and node.attr == "device" and isinstance(node.value, ast.Name)


def _with_keywords_of(call: C, other: ast.Call) -> C:
    """With a stand-in for each device that only the other has, so that one call serves both versions."""
    own = {each.arg for each in call.keywords}
    missing = [each for each in other.keywords if each.arg not in own and is_placing(each)]
    placing = {each.arg for each in (*call.keywords, *other.keywords) if is_placing(each)}
    result = copy.copy(call)
    result.keywords = call.keywords + [
        ast.keyword(each.arg, ast.copy_location(Absent(), call)) for each in missing
    ]
    result.keywords.sort(key=lambda each: str(each.arg) if each.arg in placing else "")
    return result


def _defines_device(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign([ast.Name()], value):
            return is_device(value)
    return False


def _takes_any_sequence(node: ast.AST) -> bool:
    """The edit then goes around the call, to which the type of the sequence makes no difference."""
    return isinstance(node, ast.Call) and last_name(node) in ("cat", "concat", "stack")


def _takes_new_list(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and any(isinstance(each, ast.ListComp) for each in node.args)


def _is_old(node: ast.AST, edit: EditedExpression | EditedStatements) -> bool:
    return any(node in ast.walk(each.value) for each in edit.shared)


def _share(edit: EditedExpression | EditedStatements) -> None:
    """Finds the largest computations that both versions always make."""
    theirs = {ast.dump(each) for each in _computations(edit.new, set())}
    common = {ast.dump(each): each for each in _computations(edit.old, theirs) if ast.dump(each) in theirs}
    shared = {text: Shared.of(each) for text, each in common.items()}

    class Replacer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return shared.get(ast.dump(node)) or self.generic_visit(node)

    Replacer().generic_visit(edit)
    edit.shared = list(shared.values())


def _computations(node: object, stops: set[str]) -> list[ast.expr]:
    if isinstance(node, list):
        return [each for part in node for each in _computations(part, stops)]
    if isinstance(node, ast.ListComp | ast.GeneratorExp | ast.DictComp) and ast.dump(node) not in stops:
        return [node, *_computations(node.generators[0].iter, stops)]
    if not isinstance(node, ast.AST):
        return []
    is_computed = isinstance(node, ast.expr) and not isinstance(
        node, ast.Name | ast.Attribute | ast.Constant | ast.Starred | ast.Slice | Absent
    )
    own = (
        [node]
        if isinstance(node, ast.expr)
        and is_computed
        and not isinstance(getattr(node, "ctx", None), ast.Store)
        else []
    )
    if (own and ast.dump(node) in stops) or isinstance(node, _OWN_SCOPE):
        return own
    return own + _computations(list(ast.iter_child_nodes(node)), stops)


def _is_same(one: object, other: object) -> bool:
    pending: list[tuple[Any, Any]] = [(one, other)]
    for was, now in pending:
        if type(was) is not type(now):
            return False
        if isinstance(was, ast.AST):
            pending += [(getattr(was, name, None), getattr(now, name, None)) for name in was._fields]
        elif isinstance(was, list) and len(was) == len(now):
            pending += zip(was, now, strict=True)
        elif was != now:
            return False
    return True
