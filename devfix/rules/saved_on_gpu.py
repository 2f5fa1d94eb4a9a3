"""A file was saved from a GPU that this machine lacks, and is loaded with no `map_location`.

Weights that are only copied into a model go to the project's device, or else to the CPU. Anything else goes
to the CPU only where the GPU is missing.
"""

import ast
import re
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.code import Code
from devfix.analysis.cuda import every_run
from devfix.analysis.programs import Project
from devfix.analysis.values.receivers import is_module
from devfix.analysis.values.walk import ends_of
from devfix.analysis.variables import readers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.findings.model import Proof
from devfix.fixes import naming
from devfix.fixes.cuda_uses import project_around
from devfix.fixes.cuda_uses.change import choices_at
from devfix.fixes.cuda_uses.proof import doubt_about_handlers, proof_of_load, unknown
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
_ONLY_COPIED = Proof("proved", "what is loaded is only copied into a module, which takes it from any device")
_SAME = Proof("proved", "where that GPU is there it does what it did, and elsewhere the original failed")
_TAKE_A_LOCATION = ("load", "load_from_checkpoint", "load_state_dict_from_url", "load_url")


def propose(symptom: Symptom) -> Iterator[Proposal]:
    site, node = next(symptom.nodes(), (None, None))
    if symptom.mismatch.op not in ("load", "unpickle"):
        return
    if site and site.call and node and symptom.mismatch.op == "load":
        if codemods.devices.map_location_of(site.call):
            return
        if codemods.syntax.callee(site.call) in _TAKE_A_LOCATION:
            yield from (Proposal(_MESSAGE, each) for each in _rewrites(symptom, site, site.call))
    yield Proposal(
        _MESSAGE,
        choices=(
            "Load it with `torch.load(..., map_location=...)`. `pickle` takes no such argument.",
            "On a machine with that GPU, move its tensors to the CPU and save it again.",
        ),
    )


def _rewrites(symptom: Symptom, site: Site, load: cst.Call) -> Iterator[Rewrite]:
    project, source = project_around(symptom.evidence, site), site.source
    node = project.code.node_for(site, load)
    assert node is not None
    handled, other_use = next(doubt_about_handlers(project, node), None), _other_use(project, node)
    moved = other_use and unknown(
        project, other_use, "with a GPU, this may get its tensors on another device"
    )
    settings = [each.text for each in naming.at_use(symptom, 0, load) if each.is_setting]
    for device in settings[:1] + ['"cpu"'] * (other_use is None):
        read = project.code.stand_in(device, node)
        is_sure = every_run.kinds_of(project, read) <= {"name", "device"} and (
            device not in settings or every_run.is_set(project, read)
        )
        unsure = None if is_sure else unknown(project, node, f"`{device}` may not be a device in every run")
        edits = codemods.devices.load_onto(source, load, device)
        proof = handled or moved or unsure or _ONLY_COPIED
        yield Rewrite(site, f"Load onto `{source.quoted(device, load)}`", edits, proof=proof)
    if symptom.mismatch.kind == "no-gpu":
        edits = choices_at(project, node).loaded_anywhere(load)
        yield Rewrite(
            site, "Load onto the CPU where there is no GPU", edits, proof=proof_of_load(project, node)
        )
    elif saved := re.search(r"device (\d+)", symptom.mismatch.error):
        edits = codemods.gpu_count.loaded_onto_first(source, load, int(saved[1]))
        yield Rewrite(
            site, "Load onto the first GPU where that one is missing", edits, proof=handled or _SAME
        )


def _other_use(project: Project, load: ast.AST) -> ast.AST | None:
    """One that may depend on the device. A module's `load_state_dict` copies from any."""
    code = project.code
    if project.called(load) != "torch.load":
        return load

    def step(node: ast.AST) -> list[ast.AST]:
        match parent := code.parent(node):
            case ast.Subscript(whole, ast.Constant(), ast.Load()) if whole is node:
                return [parent]
            case ast.Assign([ast.Name() as target]) if not project.importers(
                code.path_of(node)
            ) or not isinstance(code.scope_of(node), ast.Module):
                return [*readers(code, target)]
        return []

    ends = ends_of(code, load, step).found
    return next(
        (each for each in ends if not _is_copied(project, each) and not _reads_keys(code, each)), None
    )


def _is_copied(project: Project, state: ast.AST) -> bool:
    """A scheduler, and a class of the project's own, may keep the very tensors."""
    match project.call_given(state):
        case ast.Call(ast.Attribute(receiver, "load_state_dict"), [_], options):
            is_own = bool(project.named("load_state_dict", ast.FunctionDef, state))
            is_plain = all(each.arg == "strict" for each in options)
            return is_plain and not is_own and is_module(project, receiver)
    return False


def _reads_keys(code: Code, node: ast.AST) -> bool:
    match code.parent(node):
        case ast.Attribute(_, "keys") | ast.Compare(ast.Constant(str()), [ast.In() | ast.NotIn()]):
            return True
    return False
