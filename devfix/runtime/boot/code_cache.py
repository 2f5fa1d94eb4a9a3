"""Instruments each file once for all the runs and processes of a launcher."""

import ast
from collections.abc import Callable
from types import CodeType

from devfix.runtime import lines
from devfix.runtime.boot.kept_code import built_once
from devfix.runtime.fastforward import hooks
from devfix.runtime.fastforward.rewrite import Rewriter
from devfix.runtime.fastforward.sites import Catalog, LoopSite


def compile_instrumented(
    source: bytes,
    filename: str,
    path: str,
    folder: str,
    *,
    cuts_loops: bool,
    rewrite: Callable[[ast.Module], ast.Module] = lambda tree: tree,
) -> CodeType:
    """Probes its lines. Also adds its loops to this process's catalog, which is why a .pyc would not do."""
    code, loops, comparisons = built_once(
        folder,
        source,
        (filename, path, cuts_loops, rewrite.__name__),
        lambda: _build(source, filename, path, cuts_loops, rewrite),
    )
    assert isinstance(code, CodeType)
    for fields in loops:
        hooks.catalog.add(LoopSite(**fields))
    for name, tests in comparisons.items():
        hooks.catalog.comparisons[name] |= tests
    return code


def _build(
    source: bytes, filename: str, path: str, cuts_loops: bool, rewrite: Callable[[ast.Module], ast.Module]
) -> object:
    tree, catalog = ast.parse(source, filename), Catalog()
    if cuts_loops:
        Rewriter(tree, path, catalog).visit(tree)
    code = compile(lines.add_probes(rewrite(tree), path), filename, "exec", dont_inherit=True)
    return code, [vars(site) for site in catalog.loops.values()], dict(catalog.comparisons)
