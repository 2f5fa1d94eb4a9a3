"""A setting such as `device` or `args.gpu` named the right device in this run, and need not in another."""

import ast
from collections.abc import Iterator

from devfix.diagnosis.dataflow import vocabulary
from devfix.diagnosis.dataflow.calls import root_name
from devfix.diagnosis.dataflow.modules import module_moves
from devfix.diagnosis.dataflow.values import sources_of, values_of
from devfix.diagnosis.dataflow.variables import is_on_self, writers
from devfix.diagnosis.evidence.code import Code, last_name
from devfix.diagnosis.hazards.subject import Hazards, Subject

_HOPS = 6
_PARSERS = ("parse_args", "parse_known_args")


def hazards(subject: Subject) -> Hazards:
    code, device = subject.code, subject.device
    if device is None or subject.device_owner or _follows_tensor(code, device):
        return
    name = f"`{subject.effect.device}`"
    own = _options(code, device)
    for placing in _placings(subject):
        for branch in _deciding(subject, placing):
            if not _is_decided_alike(code, branch, device):
                yield branch.test, f"this decides where the other operand is, and {name} does not follow it"
        given = vocabulary.device_given(placing)
        if given and not _follows_tensor(code, given) and own != _options(code, given):
            yield placing, f"this places the other operand by another setting than {name}"
    if not (
        isinstance(device, ast.Name) and any(isinstance(each, ast.arg) for each in writers(code, device))
    ):
        for value in (each for partner in subject.partners for each in values_of(code, partner)):
            if value.kind == "cpu" and value.is_off_path:
                yield value.node, f"the other operand may come from here, on the CPU, whatever {name} is"
    if code.class_of(subject.node):
        for call in (*code.named("DataParallel", ast.Call), *module_moves(code)):
            given = vocabulary.device_given(call)
            is_alike = given is not None and last_name(given) == last_name(device)
            if code.may_not_have_run(call) and not is_alike:
                yield call, f"this moves a module, and {name} would not follow"


def _placings(subject: Subject) -> Iterator[ast.Call]:
    """The calls that put the operands that stay on their device."""
    for anchor in subject.symptom.anchors:
        placement = subject.symptom.evidence.deciding(anchor)
        for frame in placement.frames[:1] if placement and placement.chosen != "default" else ():
            if isinstance(call := subject.code.node_at(frame.span), ast.Call):
                yield call


def _deciding(subject: Subject, placing: ast.Call) -> Iterator[ast.If | ast.IfExp]:
    """The conditions without which the operand exists all the same, but is not moved."""
    code = subject.code
    moved = placing.func.value if isinstance(placing.func, ast.Attribute) else None
    if last_name(placing) not in ("to", "cuda") or not isinstance(moved, ast.Name | ast.Attribute):
        return
    for around in code.ancestors(placing):
        if isinstance(around, ast.If | ast.IfExp) and not code.contains(around, subject.node):
            binders = writers(code, moved)
            if not binders or not all(code.contains(around, each) for each in binders):
                yield around


def _is_decided_alike(code: Code, branch: ast.If | ast.IfExp, device: ast.AST) -> bool:
    text = ast.unparse(device)
    sides = (side if isinstance(side, list) else [side] for side in (branch.body, branch.orelse))
    if all(any(text in ast.unparse(each) for each in side) for side in sides):
        return True
    tested = set(_conditions(code, branch.test))
    made_of = list(_ingredients(code, device))
    has_cpu_side = any(vocabulary.says_cpu(each) for each in made_of)
    return has_cpu_side and bool(tested) and tested <= set(_conditions(code, device))


def _conditions(code: Code, node: ast.AST) -> Iterator[str]:
    yield from _options(code, node)
    yield from {last_name(each) for each in _ingredients(code, node)} & {"is_available", "device_count"}


def _options(code: Code, node: ast.AST) -> set[str]:
    """The command-line options and environment variables that `node` depends on."""
    found = set()
    for part in _ingredients(code, node):
        if isinstance(part, ast.Attribute) and _is_parsed(code, part.value):
            found.add(part.attr)
        elif isinstance(part, ast.Compare | ast.Subscript | ast.Call):
            children = {
                last_name(each)
                for child in ast.iter_child_nodes(part)
                for each in (child, getattr(child, "value", None))
                if isinstance(each, ast.AST)
            }
            if children & {"argv", "environ", "getenv"}:
                found.add(ast.unparse(part))
    return found


def _is_parsed(code: Code, node: ast.AST) -> bool:
    return last_name(node) in ("args", "opt", "opts", *_PARSERS) or any(
        last_name(each) in _PARSERS for each, _ in sources_of(code, node)
    )


def _follows_tensor(code: Code, node: ast.AST) -> bool:
    """Whether the setting is read from a tensor or a module each time, as in `device = x.device`."""
    if isinstance(node, ast.Attribute) and node.attr == "device" and root_name(node) != "torch":
        return (
            (not writers(code, node) and not _is_parsed(code, node.value))
            or isinstance(node.value, ast.Call | ast.Subscript)
            or (not is_on_self(node) and bool(values_of(code, node.value)))
        )
    sources = [each for each, _ in sources_of(code, node) if code.scope_of(each) is code.scope_of(node)]
    return isinstance(node, ast.Name) and any(
        isinstance(each, ast.Attribute) and _follows_tensor(code, each) for each in sources
    )


def _ingredients(code: Code, node: ast.AST, hops: int = _HOPS) -> Iterator[ast.AST]:
    """Every expression that goes into the value, with the tests that choose among its assignments."""
    pending, seen = [(node, hops)], set()
    while pending:
        current, left = pending.pop()
        for part in ast.walk(current):
            if part in seen:
                continue
            seen.add(part)
            yield part
            sources = (
                [each for each, _ in sources_of(code, part)] if left and not _is_parsed(code, part) else []
            )
            pending += [(each, left - 1) for each in sources[:_HOPS]]
            for each in sources if len(sources) > 1 else ():
                block = code.parent(code.parent(each) or each)
                if isinstance(block, ast.If) and isinstance(code.parent(each), ast.Assign):
                    pending.append((block.test, left - 1))
