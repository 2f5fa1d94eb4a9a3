"""A process is forked after CUDA has started, and then uses the GPU.

Even `torch.cuda.is_available()` starts it. The fix spawns the processes. It is unsafe because a spawned
process imports the program anew, and sees nothing that the parent has set since.
"""

import ast
from collections.abc import Iterator

from devfix.analysis.code import Code, last_name
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite
from devfix.trace.records import Outcome

RANK = Rank.ORIGIN
SAFETY = "unsafe"
ERRORS = ("fork", "inherited")
EXAMPLE = """
import multiprocessing

def total(count):
    return torch.ones(count, device="cuda").sum().item()

if __name__ == "__main__":
+    multiprocessing.set_start_method("spawn")
    total(1)
    with multiprocessing.Pool(1) as pool:
        pool.map(total, [2, 3])
"""
_MESSAGE = "this runs in a process that was forked after CUDA had started, and cannot use the GPU"
_CHOOSING = ("set_start_method", "get_context", "start_processes")
_SENDING = ("map", "imap", "imap_unordered", "starmap", "apply", "apply_async", "map_async")


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if "loader" in symptom.error.facts:
        return
    yield from (Proposal(_MESSAGE, each) for each in _rewrites(symptom))
    yield Proposal(
        _MESSAGE,
        choices=(
            'Start it with the "spawn" method, from under `if __name__ == "__main__":`.',
            "Start it before anything asks for the GPU, `torch.cuda.is_available()` included.",
        ),
    )


def _rewrites(symptom: Symptom) -> Iterator[Rewrite]:
    code, title = symptom.code, "Spawn the processes"
    choosing = [call for name in _CHOOSING for call in code.named(name, ast.Call)]
    for method in (
        each for call in choosing for each in ast.walk(call) if getattr(each, "value", "") == "fork"
    ):
        if site := symptom.evidence.site_for(code, method):
            spawn = site.source.code(site.node).replace("fork", "spawn")
            yield Rewrite(site, title, codemods.splice.replace(site.source, site.node, spawn))
    for block in () if choosing or _sends_local_function(code) else _main_blocks(symptom, code):
        if site := symptom.evidence.site_for(code, block.body[0]):
            first = site.source.statement(site.node)
            is_torchs = "torch.multiprocessing" in site.source.imported(first).values()
            yield Rewrite(
                site, title, codemods.statements.spawn_before(site.source, first, is_torchs=is_torchs)
            )


def _sends_local_function(code: Code) -> bool:
    """The start method holds for every process, and a spawned one gets its function by pickling."""
    sent = [each.value for name in ("target", "initializer") for each in code.named(name, ast.keyword)]
    for call in (each for name in _SENDING for each in code.named(name, ast.Call)):
        sent += call.args[:1] if "pool" in ast.unparse(call.func).lower() else []
    for call in code.named("DataLoader", ast.Call):
        given = {each.arg: each.value for each in call.keywords}
        if getattr(given.get("num_workers", ast.Constant(0)), "value", None) != 0:
            sent += [given[each] for each in ("collate_fn", "worker_init_fn") if each in given]
    defined = (
        each for one in sent if isinstance(one, ast.Name) for each in code.named(one.id, ast.FunctionDef)
    )
    return any(isinstance(each, ast.Lambda) for each in sent) or any(
        not isinstance(code.scope_of(each), ast.Module) for each in defined
    )


def _main_blocks(symptom: Symptom, code: Code) -> Iterator[ast.If]:
    """Each `if __name__ == "__main__":` of the file that was run."""
    trace = symptom.evidence.trace
    stacks = [symptom.mismatch.frames, *(each.frames for each in trace.placements.values())]
    outermost = (frame for frames in stacks for frame in frames[-1:] if frame.function == "<module>")
    named = (word for each in trace.all(Outcome) for word in each.command)
    for path in dict.fromkeys([*(each.span.path for each in outermost), *named]):
        for statement in getattr(code.tree(path), "body", ()) if path.endswith(".py") else ():
            if (
                isinstance(statement, ast.If)
                and last_name(getattr(statement.test, "left", None)) == "__name__"
            ):
                yield statement
