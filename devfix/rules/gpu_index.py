"""The program names a GPU by an index that this machine does not have.

The fix falls back on the first GPU, and keeps the index where there are enough. After the program has set
`CUDA_VISIBLE_DEVICES`, the GPUs count from 0 again, and the fix uses the new number, if it is set
on every path. A global rank becomes the local one. Ranks are never made to share a GPU.
"""

import ast
import re
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.calls import callers
from devfix.analysis.code import Code, last_name, start_of
from devfix.analysis.cuda import indices
from devfix.analysis.cuda.literals import is_device_argument
from devfix.analysis.device_strings import spelled
from devfix.analysis.programs import Project
from devfix.analysis.scopes import block_of
from devfix.analysis.values.evaluation import SOME_INDEX, evaluate
from devfix.analysis.values.steps import sources_of
from devfix.common.bundled import codemods
from devfix.common.device_names import index_in
from devfix.diagnosis.symptoms import Symptom
from devfix.findings.model import Proof
from devfix.fixes.cuda_uses import project_around
from devfix.fixes.cuda_uses.index_proof import doubt_about_start, proof_of_index
from devfix.fixes.cuda_uses.proof import unknown
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.ORIGIN
SAFETY = "safe"
ERRORS = ("no-such-gpu",)
EXAMPLE = """
-device = torch.device("cuda:3")
+device = torch.device("cuda:3" if torch.cuda.device_count() > 3 else "cuda:0")
model = nn.Linear(4, 2).to(device)
model(torch.randn(3, 4, device=device))
"""
_GLOBAL_RANK = re.compile(r"^int\(.*'RANK'.*\)$|\bget_rank\(\)$")
_CONDITIONAL = ast.If | ast.IfExp | ast.BoolOp | ast.For | ast.While | ast.ExceptHandler | ast.match_case
gpu_count = codemods.gpu_count


def propose(symptom: Symptom) -> Iterator[Proposal]:
    count = index_in(symptom.operand.device)
    message = f"this names a GPU that is missing: the program can see {count}"
    for site, _ in list(symptom.nodes())[:1]:
        project = project_around(symptom.evidence, site)
        call = project.code.node_for(site, site.node)
        for given in indices.naming_the_gpu(project, call) if isinstance(call, ast.Call) else ():
            visible = indices.made_visible(project, given)
            rewrites = _renumbered(project, given, visible) if visible else _bounded(project, given, count)
            yield from (Proposal(message, each) for each in rewrites)
    yield Proposal(
        message,
        choices=(
            f"Choose an index below {count}. With `CUDA_VISIBLE_DEVICES` set, the visible GPUs count from 0.",
            "In a distributed job, start no more processes than there are GPUs, and use the local rank.",
        ),
    )


def _bounded(project: Project, given: ast.expr, count: int) -> Iterator[Rewrite]:
    for ids, items in indices.lists_behind(project, given):
        if (site := project.site(ids)) and len(items) > count and items == list(range(len(items))):
            edits = gpu_count.only_present(site.source, project.syntax(ids, cst.BaseExpression))
            yield Rewrite(site, "Use as many of them as there are", edits, proof=proof_of_index(project, ids))
    if project.named("init_process_group", ast.Call, given):
        yield from _by_local_rank(project, given)
        return
    for literal, index in indices.literals_behind(project, given):
        if (site := project.site(literal)) and index >= count:
            edits = gpu_count.or_first(site.source, project.syntax(literal, cst.BaseExpression), index)
            proof = proof_of_index(project, literal)
            yield Rewrite(site, "Use the first GPU where that one is missing", edits, proof=proof)
    for number in (given, *indices.worked_out(project, given)):
        if (site := project.site(number)) and all(
            each.value is SOME_INDEX for each in evaluate(project, number).found
        ):
            edits = gpu_count.wrapped_around(site.source, project.syntax(number, cst.BaseExpression))
            proof = proof_of_index(project, number, _doubt_about_remainder(project, number, given))
            yield Rewrite(site, "Start again from the first GPU after the last", edits, proof=proof)


def _doubt_about_remainder(project: Project, number: ast.expr, given: ast.expr) -> Proof | None:
    """It would also change a -1, which some calls take for the CPU, and fail on a machine with no GPU."""
    is_name = number is not given and project.code.contains(given, number)
    if is_name or (number is given and is_device_argument(project, given)):
        return None
    return unknown(project, number, "the original may have worked here with an index of -1, or with no GPU")


def _by_local_rank(project: Project, given: ast.expr) -> Iterator[Rewrite]:
    """The global rank goes on counting on the next node."""
    for number in (given, *indices.worked_out(project, given)):
        sources = [ast.unparse(each) for each in (number, *sources_of(project.code, number).found)]
        if any(map(_GLOBAL_RANK.search, sources)) and (site := project.site(number)):
            local, imports = codemods.devices.local_rank(site.source, site.node)
            edits = imports + codemods.splice.replace(site.source, site.node, local)
            proof = unknown(project, number, "another way to start the job may not set LOCAL_RANK")
            yield Rewrite(site, "Use the local rank", edits, proof=proof)


def _renumbered(project: Project, given: ast.expr, visible: list[ast.expr]) -> Iterator[Rewrite]:
    if not any(_is_always_set(project, each, given) for each in visible):
        return
    listed = (spelled(visible[0]) or "").replace(" ", "").split(",") if len(visible) == 1 else []
    read = set.intersection(*map(_read_for_first, visible))
    is_late = next(filter(None, (doubt_about_start(project, each) for each in visible)), None)

    def replaced(node: ast.AST, text: str, *, always_failed: bool) -> Iterator[Rewrite]:
        doubt = unknown(project, node, "the original may have worked, on another of the visible GPUs")
        if site := project.site(node):
            proof = proof_of_index(project, node, is_late, None if always_failed else doubt)
            edits = codemods.splice.replace(site.source, site.node, text)
            yield Rewrite(site, "Count from the first visible GPU", edits, proof=proof)

    for number in (given, *indices.worked_out(project, given)):
        if ast.unparse(number) in read and not any(indices.lists_behind(project, number)):
            name = next(
                (each.origin for each in evaluate(project, given).found if spelled(each.origin)), number
            )
            if site := project.site(name):
                first = site.source.quoted('"cuda:0"', site.source.statement(site.node))
                # With that one GPU visible, only an index of 0 worked. As a number, -1 may have too.
                code = ast.unparse(number)
                is_alone = all(
                    ast.unparse(each) in (code, f"str({code})", f"f'{{{code}}}'") for each in visible
                )
                is_name = spelled(name) is not None
                yield from replaced(name, first if is_name else "0", always_failed=is_alone and is_name)
            return
    for ids, items in indices.lists_behind(project, given):
        if list(map(str, items)) == listed:
            is_beyond = any(int(each) >= len(listed) for each in listed if each.isdigit())
            yield from replaced(ids, str([*range(len(items))]), always_failed=is_beyond)
    for literal, index in indices.literals_behind(project, given):
        if (site := project.site(literal)) and str(index) in listed:
            text = site.source.code(site.node).replace(str(index), str(listed.index(str(index))))
            yield from replaced(literal, text, always_failed=index >= len(listed))


def _read_for_first(visible: ast.expr) -> set[str]:
    """What decides the first visible GPU. In `f"{a},{b}"`, `b` is the second."""
    if any(isinstance(each, ast.IfExp | ast.BoolOp) for each in ast.walk(visible)):
        return set()
    named = {ast.unparse(each) for each in ast.walk(visible) if last_name(each)}
    first = ast.unparse(visible).partition(",")[0]
    return {each for each in named if each in first}


def _is_always_set(project: Project, visible: ast.expr, use: ast.expr) -> bool:
    """Where it is not, the index is right as it stands. Another script may share the file of `use`."""
    home, path = project.code.path_of(visible), project.code.path_of(use)
    users = (each for each in project.program(path) if path in project.all_imports_of(each))
    scripts = (each for each in users if not project.importers(each))
    return all(home in project.all_imports_of(each) for each in scripts) and _always_runs(
        project, visible, use
    )


def _always_runs(project: Project, node: ast.AST, use: ast.AST, hops: int = 3) -> bool:
    """Whether `node` runs on every path that leads to `use`."""
    code, child = project.code, node
    for around in code.ancestors(node):
        block = block_of(child, around)
        if block and any(code.contains(each, use) for each in block[block.index(child) :]):
            return True
        if isinstance(around, ast.FunctionDef):
            calls = callers(code, around) if hops and not _may_return_before(code, around, node) else []
            return any(_always_runs(project, each, use, hops - 1) for each in calls)
        if isinstance(around, ast.If) and last_name(getattr(around.test, "left", None)) == "__name__":
            return not project.importers(code.path_of(node))
        if isinstance(around, _CONDITIONAL):
            return False
        child = around
    return True


def _may_return_before(code: Code, function: ast.FunctionDef, node: ast.AST) -> bool:
    returns = (each for each in ast.walk(function) if isinstance(each, ast.Return))
    return any(start_of(each) < start_of(node) and not code.contains(each, node) for each in returns)
