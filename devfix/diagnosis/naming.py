"""Names a device as the file does: by an expression that was in scope and right on every execution."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import libcst as cst

from devfix.bundled import codemods
from devfix.diagnosis.evidence import Evidence, Symptom, is_direct, is_module_move, span_of
from devfix.diagnosis.workspace import Site, is_cell
from devfix.trace.records import Binding, Frame, Placement

_NAMES_A_DEVICE = re.compile(r"dev(?!.*(type|_obj))[^.]*$", re.IGNORECASE)
_LITERAL = 60
_LITERAL_IN_SCRIPT = 30
_ALTERNATIVES = 2


@dataclass(frozen=True)
class DeviceName:
    text: str
    index: str = ""
    """The same GPU as an integer, if the file names it so."""


@dataclass(frozen=True)
class Demand:
    """In this execution the expression must stand for this device."""

    frame: Frame
    device: str
    is_firm: bool = True
    """Not firm: the execution caused no mismatch, so its device is only presumed right."""


def at_origin(
    symptom: Symptom, placement: Placement, depth: int = 0, at: cst.CSTNode | None = None
) -> list[DeviceName]:
    """Names for the device that `placement` should have chosen, seen from one of its frames."""
    evidence = symptom.evidence
    site = evidence.site_of(placement, depth)
    if site is None:
        return []
    spans = [frame.span for frame in placement.frames[: depth + 1]]
    demands = []
    for other in evidence.trace.placements.values():
        if other.kind == placement.kind and [frame.span for frame in other.frames[: depth + 1]] == spans:
            demands += [Demand(other.frames[depth], device) for device in evidence.wanted.get(other.id, ())]
            if other.id not in evidence.wanted and other.kind not in ("module", "copy"):
                demands.append(Demand(other.frames[depth], other.device, is_firm=False))
    # Every symptom of one cause must arrive at the same name, and so at the same fix.
    first = next((each for each in evidence.symptoms if each.key.root == symptom.key.root), symptom)
    return names(evidence, site, at or site.node, demands, first)


def at_use(
    symptom: Symptom, depth: int, at: cst.CSTNode, preferred: Sequence[str] = (), device: str = ""
) -> list[DeviceName]:
    """Names for the device that the failing call needs, seen from `at` in one of its frames."""
    site = symptom.site(depth)
    if site is None:
        return []
    demands = [
        Demand(mismatch.frames[depth], device or mismatch.target)
        for other in symptom.evidence.symptoms
        if (other.key.span, other.key.argument) == (symptom.key.span, symptom.key.argument)
        for mismatch, _ in other.cases
        if len(mismatch.frames) > depth and mismatch.frames[depth].span == site.frame.span
    ]
    return names(symptom.evidence, site, at, demands, symptom, preferred)


def names(
    evidence: Evidence,
    site: Site,
    at: cst.CSTNode,
    demands: Sequence[Demand],
    symptom: Symptom | None = None,
    preferred: Sequence[str] = (),
) -> list[DeviceName]:
    """The best few names, best first."""
    scopes = [
        ({each.expression: each for each in evidence.bindings(demand.frame)}, demand) for demand in demands
    ]
    firm = [(scope, demand) for scope, demand in scopes if demand.is_firm]
    if not firm:
        return []
    habits = _Habits(evidence, site, at, symptom, preferred)
    ranked: list[tuple[float, DeviceName]] = []
    for expression, binding in firm[0][0].items():
        if not all(_holds(evidence, scope.get(expression), demand.device) for scope, demand in firm):
            continue
        cost = habits.cost(binding)
        if cost is not None and habits.is_usable(binding):
            doubted = any(
                expression in scope and scope[expression].device != demand.device for scope, demand in scopes
            )
            ranked.append((cost + 15 * doubted, _spell(binding)))
    if len({demand.device for demand in demands}) == 1:
        cost = _LITERAL_IN_SCRIPT if site.function == "<module>" else _LITERAL
        ranked += [(cost, name) for name in _literals(evidence, site, demands[0].device)]
    return list(dict.fromkeys(name for _, name in sorted(ranked, key=lambda row: row[0])))[:_ALTERNATIVES]


def _holds(evidence: Evidence, binding: Binding | None, device: str) -> bool:
    if binding is None or binding.device != device:
        return False
    # A tensor that another fix will send elsewhere says nothing about the device.
    placement = evidence.placement(binding.origin)
    is_loose = placement is not None and placement.chosen == "current"
    return not is_loose or device in evidence.wanted.get(binding.origin, {device})


def _root(binding: Binding) -> str:
    return re.split(r"[.\[]", binding.expression)[0]


def _spell(binding: Binding) -> DeviceName:
    if binding.kind == "tensor":
        return DeviceName(f"{binding.expression}.device")
    if binding.kind == "module":
        return DeviceName(f"next({binding.expression}.parameters()).device")
    return DeviceName(binding.expression, binding.expression if binding.kind == "index" else "")


def _literals(evidence: Evidence, site: Site, device: str) -> Iterable[DeviceName]:
    for placement in evidence.trace.placements.values():
        span = span_of(placement)
        if (
            placement.device != device
            or span is None
            or span.path != site.path
            or placement.chosen == "default"
        ):
            continue
        other = evidence.site_of(placement)
        if other is None or other.call is None or not (is_direct(placement) or is_module_move(placement)):
            continue
        # Under `if args.cuda:`, or in other code, a literal says nothing of what is right here.
        fences = (cst.If, cst.IfExp, cst.ClassDef, cst.FunctionDef)
        around = [each for each in site.source.ancestors(other.node) if isinstance(each, fences)]
        if not all(site.source.contains(each, site.node) for each in around) or (
            site.source.enclosing(site.node, cst.ClassDef) and not around
        ):
            continue
        named = codemods.syntax.device_argument(site.source, other.call)
        if isinstance(named, cst.SimpleString):
            yield DeviceName(named.value)
        elif isinstance(named, cst.Integer):
            yield DeviceName(f'"{device}"', named.value)
        elif named is None and codemods.syntax.callee(other.call) == "cuda":
            yield DeviceName('"cuda"')


class _Habits:
    """What the file and the statement already say about devices. A lower cost reads more naturally."""

    def __init__(
        self,
        evidence: Evidence,
        site: Site,
        at: cst.CSTNode,
        symptom: Symptom | None,
        preferred: Sequence[str],
    ) -> None:
        self._site, self._at, self._preferred = site, at, list(preferred)
        source = self._source = site.source
        self._scope = codemods.flow.scope_of(source, at)
        self._used_as_device = {
            codemods.syntax.path_text(named)
            for call in source.walk(source.module, cst.Call)
            if (named := codemods.syntax.device_argument(source, call)) is not None
        }
        holder = source.enclosing(at, cst.BaseSmallStatement) or at
        read = holder.value if isinstance(holder, cst.Assign) else holder
        is_insertion = isinstance(at, codemods.Statement)
        self._in_statement = (
            set() if is_insertion else {text for text, _ in codemods.syntax.paths_in(source, read)}
        )
        self._read = {text for text, _ in codemods.syntax.paths_in(source, self._scope)}
        self._anchor_names: set[str] = set()
        self._anchor_origins: set[str] = set()
        if symptom is not None:
            self._learn_anchors(evidence, symptom)

    def cost(self, binding: Binding) -> float | None:
        expression = binding.expression
        hops = len(re.findall(r"[.\[]", expression))
        is_near = isinstance(self._scope, cst.Module) or not (binding.is_global or hops)
        if expression in self._preferred:
            return self._preferred.index(expression) / 100
        familiar = (
            3 * (expression in self._anchor_names or binding.origin in self._anchor_origins) - hops / 10
        )
        is_habit = expression in self._used_as_device
        if binding.kind == "device" and (is_habit or _NAMES_A_DEVICE.search(expression)):
            # A stored device is wrong in the replicas of DataParallel, which run `forward`.
            is_stored = is_habit and not binding.is_global and self._site.function != "forward"
            return (
                (10 if is_near else 18 if is_stored else 25)
                - familiar
                - is_habit
                + 8 * ("[" in expression and not is_habit)
            )
        if binding.kind == "index" and expression.endswith(".device_ids[0]"):
            return 21
        if binding.kind == "index" and is_habit:
            return (11 if is_near and not hops else 26) - familiar
        if binding.kind == "tensor" and not hops and not binding.is_global:
            return (
                6 if expression in self._in_statement else 20 + (not self._is_parameter(expression)) / 2
            ) - familiar
        if binding.kind == "tensor" and not expression.endswith(".bias"):
            # Another caller may pass a module that has no such attribute.
            is_guess = (
                self._is_parameter(_root(binding))
                and _root(binding) != "self"
                and expression not in self._read
            )
            is_obscure = (
                "[" in expression
                or "._" in expression
                or is_guess
                or not expression.endswith(("weight", *self._read))
            )
            base = 18 if expression in self._anchor_names else 24 if expression in self._read else 32
            return base - familiar + 6 * is_obscure
        return 34 - familiar if binding.kind == "module" else None

    def is_usable(self, binding: Binding) -> bool:
        """Whether the name is sure to have, at the edit, the value that was seen."""
        source, name = self._source, _root(binding)
        if binding.kind == "tensor" and self._starts_as_number(name):
            return False
        if binding.expression in self._in_statement:
            is_conditional = any(source.walk(source.statement(self._at), cst.IfExp)) and self._may_be_none(
                name
            )
            return self._is_outside_own_clause(name) and not is_conditional
        if binding.kind != "device" and self._may_be_none(name):
            return False
        if not self._is_visible(binding, name):
            return False
        start, end = source.span(self._at)[0], source.span(source.statement(self._site.node))[0]
        rebound = codemods.flow.bindings(source, name, self._scope)
        return not any(start <= source.span(node)[0] < end for node in rebound)

    def _is_visible(self, binding: Binding, name: str) -> bool:
        source = self._source
        is_bound = codemods.flow.is_bound(source, name, self._at)
        is_assigned_here = any(codemods.flow.bindings(source, name, self._scope))
        if binding.is_global and not isinstance(self._scope, cst.Module):
            # A function is not made to depend on a global object, only on a global setting.
            is_setting = all(
                each.kind in ("device", "index")
                for each in self._site.bindings.values()
                if _root(each) == name
            )
            return not is_assigned_here and (
                name in self._read or (is_setting and (is_bound or is_cell(self._site.path)))
            )
        is_from_earlier_cell = is_cell(self._site.path) and not is_assigned_here
        return is_bound or (
            is_from_earlier_cell and (binding.kind != "tensor" or binding.expression in self._anchor_names)
        )

    def _is_outside_own_clause(self, name: str) -> bool:
        """A comprehension's variable means nothing outside it."""
        statement = self._source.statement(self._at)
        clauses = self._source.walk(statement, cst.CompFor)
        is_loop_variable = any(
            text == name
            for clause in clauses
            for text, _ in codemods.syntax.paths_in(self._source, clause.target)
        )
        return not is_loop_variable or codemods.flow.definition(self._source, name, self._at) is not None

    def _is_parameter(self, name: str) -> bool:
        found = codemods.flow.definition(self._source, name, self._at)
        return found is not None and isinstance(found.node, cst.Param)

    def _starts_as_number(self, name: str) -> bool:
        """As a running total does: it has a device only after the first addition."""
        found = codemods.flow.definition(self._source, name, self._at)
        return found is not None and isinstance(found.value, cst.BaseNumber)

    def _may_be_none(self, name: str) -> bool:
        found = codemods.flow.definition(self._source, name, self._at)
        if found is None:
            return False
        declared = found.node if isinstance(found.node, cst.Param) else found.value
        words = {each.value for each in self._source.walk(declared, cst.Name)} if declared else set()
        is_optional = isinstance(declared, cst.Param | cst.Name | cst.IfExp) and bool(
            words & {"None", "Optional"}
        )
        return is_optional and not self._is_tested(name)

    def _is_tested(self, name: str) -> bool:
        tests = (
            each.test
            for each in self._source.ancestors(self._at)
            if isinstance(each, cst.If) and self._source.contains(each.body, self._at)
        )
        return any(f"{name} is not None" in self._source.code(test) for test in tests)

    def _learn_anchors(self, evidence: Evidence, symptom: Symptom) -> None:
        for anchor in symptom.anchors:
            self._anchor_origins |= {anchor.origin} - {""}
            for frame, held_by in zip(symptom.mismatch.frames, anchor.names, strict=False):
                if (frame.span.path, frame.function) == (self._site.path, self._site.frame.function):
                    self._anchor_names.update(held_by)
            placed = evidence.site_of(evidence.deciding(anchor))
            if (
                placed
                and placed.call
                and (named := codemods.syntax.device_argument(placed.source, placed.call))
            ):
                self._anchor_names.add(codemods.syntax.path_text(named))
