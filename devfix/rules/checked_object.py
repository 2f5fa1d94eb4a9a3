"""A function checks the device of an object, such as a graph, and is handed one that is elsewhere.

The fix calls the object's own `to()` where it is handed over. The check stays. There is no fix unless
the source shows that `to()` makes a copy, and that the function changes nothing in it.
"""

import ast
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.calls import argument_for, classes_of, methods, returned_by
from devfix.analysis.changes import Changes
from devfix.analysis.code import Code
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.proposal import Proposal, Rank, Rewrite
from devfix.trace.records import CHECK

RANK = Rank.USE
SAFETY = "safe"
EXAMPLE = """
class Graph:
    def __init__(self, edges):
        self.edges = edges

    @property
    def device(self):
        return self.edges.device

    def to(self, device):
        return Graph(self.edges.to(device))

def degrees(graph):
    assert graph.device.type == "cpu"
    return graph.edges.bincount().tolist()

graph = Graph(torch.tensor([0, 1, 1], device="cuda:0"))
-degrees(graph)
+degrees(graph.to("cpu"))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    code, nodes = symptom.code, list(symptom.nodes())[:2] if symptom.mismatch.op == CHECK else []
    if len(nodes) < 2 or symptom.operand.holders or not symptom.operand.names:
        return
    (_, check), (caller, call) = nodes
    function = code.scope_of(check)
    owners = {name.partition(".")[0] for name in symptom.operand.names[0] if "." in name} - {"self"}
    for parameter in (each for name in sorted(owners) for each in code.named(name, ast.arg, function)):
        given = argument_for(code, parameter, call) if isinstance(call, ast.Call) else None
        site = symptom.evidence.site_for(code, given) if given else None
        if (
            given is None
            or site is None
            or not isinstance(site.node, cst.BaseExpression)
            or not _copy_will_do(code, given, parameter)
        ):
            continue
        names = (
            ['"cpu"']
            if symptom.target == "cpu"
            else [each.text for each in naming.at_use(symptom, 1, site.node)]
        )
        for device in names:
            edits = codemods.transfer.to_device(site.source, site.node, device)
            if (
                _gives_its_like(code, function)
                and isinstance(given, ast.Name | ast.Attribute)
                and caller.call
            ):
                edits += codemods.transfer.to_device(site.source, caller.call, f"{ast.unparse(given)}.device")
            where = f"is on {symptom.operand.device}, and this needs it on {symptom.target}"
            message = f"`{ast.unparse(given)}` {where}"
            yield Proposal(message, Rewrite(caller, f"Hand over a copy on `{device}`", edits))


def _copy_will_do(code: Code, given: ast.AST, parameter: ast.arg) -> bool:
    """A `to()` that works in place would move the caller's object, and a write to a copy would be lost."""
    with_device = (code.parent(each) for each in code.named("device", ast.FunctionDef))
    classes = classes_of(code, given) or [
        each for each in with_device if isinstance(each, ast.ClassDef) and methods(code, each, "to")
    ]
    changes = Changes(code, classes)
    return not (changes.by_method("to") or changes.through(parameter))


def _gives_its_like(code: Code, function: ast.AST) -> bool:
    """Whether the result is a new object with a `to()`, which belongs where the argument was."""
    made = [each for result in returned_by(code, function) for each in classes_of(code, result)]
    return bool(made) and all(methods(code, each, "to") for each in made)
