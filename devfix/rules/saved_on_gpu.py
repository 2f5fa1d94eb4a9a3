"""A file was saved from a GPU that this machine lacks, and is loaded with no `map_location`.

The fix names the project's device. If there is none, weights that are only copied into a model go to the CPU,
and anything else goes there only where the GPU is missing.
"""

import ast
import re
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.calls import keyword
from devfix.analysis.code import Code, last_name
from devfix.analysis.reach import Occurrence, usages
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
ERRORS = ("no-gpu", "no-such-gpu")
GPUS = 0
EXAMPLE = """
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = nn.Linear(4, 2).to(device)
-model.load_state_dict(torch.load("saved_on_gpu.pt"))
+model.load_state_dict(torch.load("saved_on_gpu.pt", map_location=device))
"""
_MESSAGE = "this file was saved from a GPU that the machine lacks"
_A_COUNT = re.compile(r"(epoch|step|iter|iteration)s?('\])?$")
_TAKE_A_LOCATION = ("load", "load_from_checkpoint", "load_state_dict_from_url", "load_url")


def propose(symptom: Symptom) -> Iterator[Proposal]:
    site, node = next(symptom.nodes(), (None, None))
    if symptom.mismatch.op not in ("load", "unpickle"):
        return
    if site and site.call and node and symptom.mismatch.op == "load":
        if codemods.devices.map_location_of(site.call):
            return
        if codemods.syntax.callee(site.call) in _TAKE_A_LOCATION:
            yield from (Proposal(_MESSAGE, each) for each in _rewrites(symptom, site, site.call, node))
    yield Proposal(
        _MESSAGE,
        choices=(
            "Load it with `torch.load(..., map_location=...)`. `pickle` takes no such argument.",
            "On a machine with that GPU, move its tensors to the CPU and save it again.",
        ),
    )


def _rewrites(symptom: Symptom, site: Site, load: cst.Call, node: ast.AST) -> Iterator[Rewrite]:
    source, is_only_copied = site.source, _is_only_copied(symptom.code, node)
    settings = [each.text for each in naming.at_use(symptom, 0, load) if each.is_setting]
    for device in settings[:1] + ['"cpu"'] * is_only_copied:
        edits = codemods.devices.load_onto(source, load, device)
        effects = [Effect("loaded", site, load, device)] if device in settings else []
        yield Rewrite(site, f"Load onto `{source.quoted(device, load)}`", edits, effects)
    if symptom.mismatch.kind == "no-gpu":
        choices = codemods.availability.Choices(source, load, codemods.availability.Fallback())
        yield Rewrite(site, "Load onto the CPU where there is no GPU", choices.loaded_anywhere(load))
    elif saved := re.search(r"device (\d+)", symptom.mismatch.error):
        edits = codemods.gpu_count.loaded_onto_first(source, load, int(saved[1]))
        yield Rewrite(site, "Load onto the first GPU where that one is missing", edits)


def _is_only_copied(code: Code, load: ast.AST) -> bool:
    """`load_state_dict` copies from any device, unless it is told to keep the very tensors."""
    if last_name(load) == "load_from_checkpoint" or ".jit." in ast.unparse(load):
        return False
    copies = code.named("load_state_dict", ast.Call, code.scope_of(load))
    if not copies or any(keyword(call, "assign") for call in copies):
        return False
    return all(
        each.kind == "index"
        or _A_COUNT.search(ast.unparse(each.occurrence.node))
        or (each.kind == "combine" and all(isinstance(other, ast.Constant) for other in each.other_operands))
        for each in usages(code, [Occurrence(load)])
    )
