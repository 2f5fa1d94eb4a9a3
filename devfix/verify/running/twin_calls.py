"""Calls the twins that no run reached, and the neighbours of a fix in a package, as `devfix check` would."""

import ast
import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from devfix.analysis.callables import Callables, Definition, project_texts
from devfix.analysis.code import last_name
from devfix.analysis.coverage import Coverage
from devfix.analysis.library import is_in_package
from devfix.analysis.parsing import parse_source
from devfix.common.device_names import FIRST_GPU, is_gpu
from devfix.explore.command import Command
from devfix.explore.twins import with_twins
from devfix.findings.model import Finding, Location, Report
from devfix.launch.generated import find_calls, words_for
from devfix.launch.options import Options
from devfix.launch.program import Program
from devfix.trace.calls import Target
from devfix.trace.model import Trace
from devfix.trace.records import Visit
from devfix.verify.running.generated_suite import suite_for
from devfix.verify.running.others import Others

_MOST_NEIGHBOURS = 8
_MOVES = ("to", "cpu", "cuda", "pin_memory")
_MENTIONS_HOST = re.compile(r"(?i)\b(cpu|host)\b")


def call_twins(findings: Sequence[Finding], others: Others, options: Options, folder: Path) -> None:
    """Adds one run to `others`, if one of those calls fails."""
    first = others.main.original
    if not (others.may_generate and first.trace.touched_gpu):
        return
    seen = Trace(record for each in (others.main, *others.runs) for record in each.original.trace)
    listed = with_twins(Report(tuple(findings)), first.workspace, options.root, seen).findings
    twins = [twin for each in listed for twin in each.twins]
    # A script's other functions may be meant for the CPU. A package's are there for any caller.
    fixed = [
        each.location for each in findings if each.fix and is_in_package(options.root, each.location.path)
    ]
    if not (targets := _targets(twins, fixed, seen, options.root)):
        return
    others.main.on_phase("calling the code near the fixes")
    found = find_calls(lambda: targets, options, folder)
    others.main.noting_interrupt(found)
    job = suite_for(found)
    if all(each.device == FIRST_GPU for each in seen.all(Visit) if is_gpu(each.device)):
        job = replace(
            job, device=FIRST_GPU, calls=tuple(each for each in job.calls if not each.needs_second_gpu)
        )
    if paths := sorted({each.path for each in job.calls if each.fails_at}):
        program = Program.parse(words_for(job, folder / "twins.json"), options.cwd)
        others.add_generated(Command(program, name=shlex.join(["devfix", "check", *paths])))


def _targets(twins: Sequence[Location], fixed: Sequence[Location], seen: Trace, root: Path) -> list[Target]:
    texts = project_texts(root)[0] if twins or fixed else {}
    callables = Callables(texts)
    paths = sorted({each.path for each in (*twins, *fixed)} & texts.keys())
    every = [target for path in paths for target in callables.in_file(path)]
    holders = [each for each in every if _distance(each, twins) == 0]
    neighbours = [
        each
        for each in every
        if each not in holders and _distance(each, fixed) < math.inf and _is_worth_calling(each, texts, seen)
    ]
    return holders + sorted(neighbours, key=lambda each: _distance(each, fixed))[:_MOST_NEIGHBOURS]


def _distance(target: Target, places: Sequence[Location]) -> float:
    """In lines, to the nearest of them in its file."""
    lines = (each.line for each in places if each.path == target.path)
    return min((max(target.line - each, each - target.end_line, 0) for each in lines), default=math.inf)


def _is_worth_calling(target: Target, texts: Mapping[str, str], seen: Trace) -> bool:
    """Some of it has not run, and nothing shows that its author chose where its tensors are."""
    tree, coverage = parse_source(target.path, texts[target.path]), Coverage(seen)
    nodes = ast.walk(tree) if tree else ()
    own = [each for each in nodes if target.line <= getattr(each, "lineno", 0) <= target.end_line]
    documented = (ast.get_docstring(each) or "" for each in own if isinstance(each, Definition))
    moves = any(isinstance(each, ast.Call) and last_name(each) in _MOVES for each in own)
    return not (moves or any(map(_MENTIONS_HOST.search, documented))) and any(
        isinstance(node, ast.Assign | ast.AugAssign | ast.Return)
        and not coverage.began(target.path, node, parent)
        for parent in own
        for node in ast.iter_child_nodes(parent)
    )
