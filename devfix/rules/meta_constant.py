"""A constant is computed while a model is built on the meta device, and so has no values.

No checkpoint brings them back, if the tensor is a non-persistent buffer or a plain attribute, or is only read
in `__init__`. The fix computes it on the CPU. For a Transformers model, it builds with
`init_empty_weights()`, which leaves buffers alone.
"""

import ast
from collections.abc import Iterator

from devfix.analysis.code import last_name
from devfix.analysis.settings import expressions_behind
from devfix.analysis.vocabulary import package_of, writes_in_place
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite
from devfix.trace.records import Placement

RANK = Rank.ORIGIN
SAFETY = "safe"
ERRORS = ("meta",)
CHANGES = "unfilled"
EXAMPLE = """
class Blocks(nn.Module):
    def __init__(self, depth):
        super().__init__()
-        rates = [rate.item() for rate in torch.linspace(0, 0.1, depth)]
+        rates = [rate.item() for rate in torch.linspace(0, 0.1, depth, device="cpu")]
        self.drops = nn.ModuleList(nn.Dropout(rate) for rate in rates)

with torch.device("meta"):
    Blocks(3)
"""
_GIVE_KNOWN_VALUES = (
    *("arange", "linspace", "logspace", "eye", "ones", "zeros", "full", "tensor", "as_tensor"),
    *("hann_window", "hamming_window", "triu_indices", "tril_indices"),
)


def propose(symptom: Symptom) -> Iterator[Proposal]:
    holders, facts = symptom.operand.holders, symptom.error.facts
    link = holders[0].link if holders else ""
    is_saved = link == "parameter" or (link == "buffer" and "unsaved" not in facts)
    if is_saved or "offloaded" in facts or any(each.op == "load_state_dict" for each in symptom.chain):
        return
    message = "this is computed on the meta device, and its values are needed"
    site = symptom.origin_site
    if site and site.call and codemods.syntax.callee(site.call) in _GIVE_KNOWN_VALUES:
        if not site.device_argument and not _has_default_gpu(symptom) and not _is_updated(symptom, site):
            edits = codemods.devices.pass_as(site.source, site.call, "device", '"cpu"')
            yield Proposal(message, Rewrite(site, "Compute it on the CPU", edits))
    elif symptom.placement and symptom.placement.library_line:
        yield from (Proposal(message, each) for each in _only_parameters(symptom, symptom.placement))


def _only_parameters(symptom: Symptom, made: Placement) -> Iterator[Rewrite]:
    """For a model of Hugging Face's, whose code cannot be edited."""
    code = symptom.code
    nodes = filter(None, (code.node_at(each.span) for each in made.frames))
    blocks = (each for node in nodes for each in code.ancestors(node) if isinstance(each, ast.With))
    for context in (item.context_expr for each in blocks for item in each.items):
        has_accelerate = {"accelerate", "transformers"} & set(code.imports_at(context).values())
        site = symptom.evidence.site_for(code, context)
        if site and has_accelerate and ast.unparse(context).endswith("device('meta')"):
            name, imports = codemods.imports.reference(
                site.source, "accelerate.init_empty_weights", site.node
            )
            edits = imports + codemods.splice.replace(site.source, site.node, f"{name}()")
            yield Rewrite(site, "Put only the parameters on the meta device", edits)


def _is_updated(symptom: Symptom, site: Site) -> bool:
    """In place and from another tensor. If that one is on the meta device, torch does nothing, in silence."""
    code = symptom.code
    made = code.node_for(site, site.node)
    if made is None:
        return False
    names = {each.name for each in symptom.operand.holders[:1]}
    for target, operands in _updates(code.scope_of(made)):
        is_own = made in expressions_behind(code, target) or names.intersection(
            map(last_name, ast.walk(target))
        )
        parts = (part for each in operands for part in expressions_behind(code, each) if part is not made)
        if is_own and any(isinstance(each, ast.Call) and package_of(code, each) == "torch" for each in parts):
            return True
    return False


def _updates(scope: ast.AST) -> Iterator[tuple[ast.AST, list[ast.expr]]]:
    """Each target with its operands. A plain copy is left out, since from the meta device it fails aloud."""
    for node in ast.walk(scope):
        match node:
            case ast.AugAssign(target, _, value):
                yield target, [value]
            case ast.Subscript(target, index, ast.Store()):
                yield target, [index]
            case ast.Call(ast.Attribute(target, name), given, named) if (
                writes_in_place(name) and name != "copy_"
            ):
                yield target, [*given, *(each.value for each in named)]


def _has_default_gpu(symptom: Symptom) -> bool:
    """The same code may then build the model on a GPU, where the tensor would stay behind."""
    code = symptom.code
    contexts = (
        each for each in code.named("device", ast.Call) if isinstance(code.parent(each), ast.withitem)
    )
    defaults = (*code.named("set_default_device", ast.Call), *contexts)
    return any(
        getattr(given, "value", "") not in ("meta", "cpu", None) for each in defaults for given in each.args
    )
