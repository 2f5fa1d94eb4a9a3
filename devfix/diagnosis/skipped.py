"""Tells which code a pass that was skipped may have run, though the passes that ran did not."""

import ast
from collections.abc import Iterable, Iterator

from devfix.analysis.code import Code, last_name, start_of
from devfix.analysis.tensor_code import FUNCTIONS
from devfix.diagnosis.definitions import Definitions, field_of, parts_of
from devfix.trace.records import Cut

_LOOPS = ast.For | ast.While | ast.ListComp | ast.GeneratorExp
_LEAVING = ast.Return | ast.Continue | ast.Break
_OPEN = ast.Call(ast.Name(""), [], [])
"""Stands for a test that the source does not show, such as whether an error is raised."""


class SkippedPasses:
    def __init__(self, code: Code, definitions: Definitions, cuts: Iterable[Cut]) -> None:
        self._code, self._definitions = code, definitions
        self._loops: set[ast.AST] = set()
        self._has_trainer = False
        for cut in cuts:
            tree = code.tree(cut.path)
            nodes = ast.walk(tree) if tree else ()
            loops = {each for each in nodes if isinstance(each, _LOOPS) and each.lineno == cut.line}
            self._loops |= loops
            self._has_trainer |= not loops
        self._varies: dict[ast.AST, bool] = {}
        self._dead_ends: set[tuple[ast.AST, bool]] = set()

    def encloses(self, node: ast.AST) -> bool:
        return not self._loops.isdisjoint(self._code.ancestors(node))

    def is_loop(self, node: ast.AST) -> bool:
        return node in self._loops

    def reach(self, node: ast.AST) -> bool:
        """Whether `node` is in a cut loop, or in a function that one may call."""
        return self._leads_to(node, has_branched=True)

    def may_branch_to(self, node: ast.AST) -> bool:
        """Whether it is, and on the way lies a test whose answer may change from pass to pass."""
        return self._leads_to(node, has_branched=False)

    def _leads_to(self, node: ast.AST, *, has_branched: bool) -> bool:
        """Goes outwards, and from each function to its callers."""
        pending, seen = [(node, has_branched)], set[tuple[ast.AST, bool]]()
        while pending:
            node, has_branched = step = pending.pop()
            around = self._code.parent(node)
            if step in seen or around is None or step in self._dead_ends:
                continue
            seen.add(step)
            if isinstance(node, FUNCTIONS):
                if self._is_called_unseen(node, has_branched=has_branched):
                    return True
                pending += [(call, has_branched) for call in self._definitions.callers(node)]
                pending += [(call, True) for call in self._lookups_of(node)]
                continue
            if node is not getattr(around, "iter", None):
                has_branched = has_branched or any(map(self._may_vary, self._tests(around, node)))
                if has_branched and around in self._loops:
                    return True
            pending.append((around, has_branched))
        self._dead_ends |= {each for each in seen if each[1]}
        return False

    def _is_called_unseen(self, function: ast.AST, *, has_branched: bool) -> bool:
        """By torch, Python or a trainer, or as a callback, so that the source does not show from where."""
        code, name = self._code, last_name(function)
        if name == "__init__" or any(code.contains(function, loop) for loop in self._loops):
            return False
        if name == "forward" or name.startswith("__"):
            return has_branched
        if any(last_name(each).endswith("property") for each in getattr(function, "decorator_list", ())):
            return has_branched
        is_method = isinstance(code.parent(function), ast.ClassDef)
        mentions = (*code.named(name, ast.Attribute), *(() if is_method else code.named(name, ast.Name)))
        if any(isinstance(each.ctx, ast.Load) and not self._is_callee(each) for each in mentions):
            return True
        is_hook = getattr(function, "decorator_list", ()) or (is_method and self._has_trainer)
        return bool(is_hook) and not self._definitions.callers(function)

    def _lookups_of(self, function: ast.AST) -> list[ast.Call]:
        """The calls of `getattr` that may find a method which the source names only in a string."""
        name = last_name(function)
        if not (isinstance(self._code.parent(function), ast.ClassDef) and self._code.strings(name)):
            return []
        return self._code.named("getattr", ast.Call)

    def _is_callee(self, node: ast.AST) -> bool:
        return getattr(self._code.parent(node), "func", None) is node

    def _tests(self, around: ast.AST, child: ast.AST) -> Iterator[ast.AST]:
        """Those that decide whether `child` runs, once `around` does."""
        match around:
            case ast.If(test) | ast.IfExp(test) | ast.Match(test) if child is not test:
                yield test
            case ast.BoolOp(_, values):
                yield from (each for each in values if start_of(each) < start_of(child))
            case ast.While() | ast.For() if around not in self._loops:
                yield _OPEN
            case ast.ExceptHandler() | ast.Call(ast.Name("max" | "min")):
                yield _OPEN
        for name in ("body", "orelse"):
            block = getattr(around, name, None)
            for earlier in block[: block.index(child)] if isinstance(block, list) and child in block else ():
                for each in () if isinstance(earlier, (*FUNCTIONS, ast.ClassDef)) else ast.walk(earlier):
                    if isinstance(each, ast.If) and any(isinstance(one, _LEAVING) for one in ast.walk(each)):
                        yield each.test
                    elif isinstance(each, ast.Try):
                        yield _OPEN

    def _may_vary(self, test: ast.AST) -> bool:
        """As against a setting, which was fixed before the loop began."""
        if test not in self._varies:
            self._varies[test] = False  # A value that comes from itself adds nothing.
            self._varies[test] = self._search_varying(test)
        return self._varies[test]

    def _search_varying(self, test: ast.AST) -> bool:
        if isinstance(test, ast.Call):
            return not ast.unparse(test.func).startswith("torch.cuda.is_")
        if not isinstance(test, ast.Name) and not field_of(test):
            return any(self._may_vary(each) for each in ast.iter_child_nodes(test))
        if self._is_changed_in_place(test):
            return True
        found = self._definitions.of(test)
        if not found:
            # A library may keep it up to date, as a trainer does its step.
            return isinstance(test, ast.Name) or any(map(self._may_vary, parts_of(test)))
        # A setting stays one when it is passed to a function.
        return any(
            self._may_vary(each.value) if isinstance(each.at, ast.Call) and not field_of(test) else True
            for each in found
            if each.at in self._loops or self.reach(each.at)
        )

    def _is_changed_in_place(self, node: ast.AST) -> bool:
        """By `+=`, by a store into it, or by a call of one of its methods."""
        code, name = self._code, field_of(node) or last_name(node)
        mentions: list[ast.AST] = [*code.named(name, ast.Name)]
        if not isinstance(node, ast.Name):
            mentions = [*code.named(name, ast.Attribute), *filter(None, map(code.parent, code.strings(name)))]
        for each in mentions:
            match code.parent(each):
                case ast.AugAssign(target) | ast.Subscript(target, _, ast.Store()) if target is each:
                    is_changed = True
                case ast.Attribute() as method:
                    is_changed = self._is_callee(method)
                case _:
                    is_changed = False
            if is_changed and self.reach(each):
                return True
        return False
