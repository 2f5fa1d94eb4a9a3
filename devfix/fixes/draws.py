"""A distribution that is made of numbers takes no device, and is on the CPU. What it draws can move."""

import ast
from collections.abc import Iterator

from devfix.analysis.code import Code
from devfix.analysis.variables import readers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Rewrite


def is_distribution(code: Code, call: ast.AST | None) -> bool:
    return isinstance(call, ast.Call) and code.imported_name(call.func).startswith("torch.distributions.")


def where_drawn(symptom: Symptom, made: Site) -> Iterator[Rewrite]:
    """Only for a single draw: `log_prob`, for one, would need the value where the distribution is."""
    code, call = symptom.code, symptom.code.node_for(made, made.node)
    if call is None or symptom.placement is None or not is_distribution(code, call):
        return
    reads: list[ast.AST] = [call]
    match code.parent(call):
        case ast.Assign([ast.Name() as variable]):
            reads = [*readers(code, variable)]
    draw = _draw_from(code, reads[0]) if len(reads) == 1 else None
    site = symptom.evidence.site_for(code, draw) if draw else None
    if draw and site and site.call and code.scope_of(draw) is code.scope_of(call):
        for device in naming.in_function(symptom, draw, symptom.placement.frames[:1]):
            edits = codemods.transfer.send(site.source, site.call, device.text)
            effect = Effect("copied", site, site.call, device.text)
            yield Rewrite(site, f"Move what is drawn to `{device.text}`", edits, [effect])


def _draw_from(code: Code, distribution: ast.AST) -> ast.Call | None:
    method = code.parent(distribution)
    match method and code.parent(method):
        case ast.Call(ast.Attribute(owner, "sample" | "rsample")) as draw if owner is distribution:
            return draw
    return None
