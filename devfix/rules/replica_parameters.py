"""Under `DataParallel`, a module asks for its first parameter, and a replica lists none.

A replica's weights are plain attributes, so the fix reads one of them by name. Any will do for the
device. For the dtype it must be the first, and the constructor must show which that is.
"""

import ast
import re
from collections.abc import Iterator

from devfix.analysis.calls import callees, returned_by
from devfix.analysis.code import Code, last_name
from devfix.analysis.variables import readers
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
ERRORS = ("replica",)
EXAMPLE = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 2)

    def forward(self, x):
-        device = next(self.parameters()).device
+        device = self.fc.weight.device
        return self.fc(x + torch.ones(4, device=device))

nn.DataParallel(Net().cuda())(torch.randn(6, 4))
"""
_MESSAGE = "a DataParallel replica lists no parameters"
_FIRST_PARAMETER = re.compile(
    r"next\((iter\()?(?P<one>self[\w.]*)\.parameters\(\)\)?\)|list\((?P<all>self[\w.]*)\.parameters\(\)\)\[0\]"
)
_OF_WHOLE = re.compile(r"\(\w+\.parameters\(\)")
_DEVICE = re.compile(r"device|is_cuda|get_device")
_DEVICE_OR_DTYPE = re.compile(rf"{_DEVICE.pattern}|dtype|type|new\w*|to|type_as")


def propose(symptom: Symptom) -> Iterator[Proposal]:
    code, nodes = symptom.code, list(symptom.nodes())
    # A helper that asks a part of its module says nothing about the dtype of the whole.
    asks_whole = any(_OF_WHOLE.search(ast.unparse(node)) for _, node in nodes[:1])
    for site, node in nodes:
        module, suffix = _asked(code, node)
        if not module or (suffix == ".dtype" and not asks_whole):
            continue
        if suffix == ".device" or (not suffix and _only_reads(code, node, _DEVICE)):
            weight = naming.own_weight(code, site, node, module)
        else:
            weight = naming.first_parameter(code, node, module)
        if weight:
            edits = codemods.splice.replace(site.source, site.node, weight + suffix)
            yield Proposal(_MESSAGE, Rewrite(site, f"Read `{weight}{suffix}`", edits))
    yield Proposal(
        _MESSAGE, choices=("Read the device or the dtype from an input, or from a weight by name.",)
    )


def _asked(code: Code, node: ast.AST) -> tuple[str, str]:
    """The module whose first parameter is wanted, and what a property or a helper then reads from it."""
    if first := _FIRST_PARAMETER.fullmatch(ast.unparse(node)):
        return (first["one"] or first["all"], "") if _only_reads(code, node, _DEVICE_OR_DTYPE) else ("", "")
    match node:
        case ast.Attribute(module, "device" | "dtype" as name):
            return ast.unparse(module), f".{name}"
        case ast.Call(ast.Attribute(module), []) | ast.Call(args=[module]):
            results = {
                last_name(each) for helper in callees(code, node) for each in returned_by(code, helper)
            }
            if results in ({"device"}, {"dtype"}):
                return ast.unparse(module), f".{results.pop()}"
    return "", ""


def _only_reads(code: Code, node: ast.AST, names: re.Pattern[str]) -> bool:
    """Whether the parameter is used only for these attributes, or as an argument of these methods."""
    match code.parent(node):
        case ast.Attribute(_, "data") as data:
            return _only_reads(code, data, names)
        case ast.Attribute(_, name):
            return name not in ("to", "type_as") and bool(names.fullmatch(name))
        case ast.Assign([ast.Name() as variable]):
            reads = readers(code, variable)
            return node not in reads and all(_only_reads(code, each, names) for each in reads)
        case ast.Call(ast.Attribute(_, "to" | "type_as" as name)):
            return bool(names.fullmatch(name))
    return False
