"""An `nn.Sequential` has layers on several GPUs, and hands each result straight to the next layer.

The fix calls its parts in turn, and moves the activation between them. Checkpoint keys stay as they are.
"""

import ast
from collections.abc import Iterator

from devfix.analysis.code import Code, last_name
from devfix.analysis.values.steps import sources_of
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
EXAMPLE = """
model = nn.Sequential(nn.Linear(4, 4).to("cuda:0"), nn.ReLU(), nn.Linear(4, 2).to("cuda:1"))
x = torch.randn(3, 4, device="cuda:0")
-model(x)
+model[2:](model[:2](x).to(model[2].weight.device))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    found = _crossing(symptom)
    if found is None or (call := found[0].call) is None:
        return
    site = found[0]
    crossings = (each for other in symptom.evidence.symptoms if (each := _crossing(other)))
    cuts = {position: weight for at, position, weight in crossings if at.node is site.node}
    layers = symptom.code.node_for(site, call.func)
    if layers and _is_always_cut_there(symptom.code, layers):
        name = site.source.code(call.func)
        message = f"`{name}` goes from {symptom.operand.device} to {symptom.target} at its layer {found[1]}"
        yield Proposal(
            message, Rewrite(site, "Call its parts in turn", codemods.call_in_parts(site.source, call, cuts))
        )


def _crossing(symptom: Symptom) -> tuple[Site, int, str] | None:
    """The call of the Sequential, the first layer on the new device, and the path from that to a weight."""
    if symptom.mismatch.kind != "operands" or symptom.mismatch.in_replica or symptom.operand.holders:
        return None
    holders = next((each.holders for each in symptom.staying_operands if each.holders), ())
    path = ""
    for index, holder in enumerate(holders):
        if holder.devices != (symptom.target,):
            is_split = (
                holder.class_name == "Sequential" and holder.name.isdigit() and "cpu" not in holder.devices
            )
            outer = holders[index + 1].name if index + 1 < len(holders) else ""
            site = _call_of(symptom, outer) if is_split else None
            return (site, int(holder.name), path) if site else None
        path = (f"[{holder.name}]" if holder.name.isdigit() else f".{holder.name}") + path
    return None


def _call_of(symptom: Symptom, attribute: str) -> Site | None:
    """The innermost call of a module that is not on one device, by the name under which it is held."""
    for _, site in symptom.sites():
        called = codemods.syntax.path_text(site.call.func) if site.call else ""
        if called and called not in site.bindings:
            has_layers = any(name.startswith(f"{called}[0]") for name in site.bindings)
            if called.rpartition(".")[2] == attribute or (not attribute and has_layers):
                return site
    return None


def _is_always_cut_there(code: Code, layers: ast.AST) -> bool:
    """The positions must be the same in every run, and a hook on the whole would no longer be called."""
    name = last_name(layers)
    hooks = (
        each
        for hook in ("register_forward_hook", "register_forward_pre_hook")
        for each in code.named(hook, ast.Call)
    )
    if any(isinstance(each.func, ast.Attribute) and last_name(each.func.value) == name for each in hooks):
        return False
    made = sources_of(code, layers).found
    if any(
        last_name(part) in ("DataParallel", "DistributedDataParallel", "compile")
        for each in made
        for part in ast.walk(each)
    ):
        return False
    moves = [each for method in ("to", "cuda") for each in code.named(method, ast.Call)]
    loops = (around.iter for move in moves for around in code.ancestors(move) if isinstance(around, ast.For))
    picks = [
        part
        for each in (*moves, *loops)
        for part in ast.walk(each)
        if isinstance(part, ast.Subscript) and last_name(part.value) == name
    ]
    if picks:
        return not any(isinstance(part, ast.Name) for pick in picks for part in ast.walk(pick.slice))
    built = [
        part
        for each in made
        for part in ast.walk(each)
        if isinstance(part, ast.Call) and last_name(part) == "Sequential"
    ]
    return bool(built) and not any(isinstance(arg, ast.Starred) for each in built for arg in each.args)
