"""Moves a module's input with the helper that the file moves its other batches with, such as `move_to`."""

import ast
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.calls import argument_for
from devfix.analysis.code import Code
from devfix.analysis.helpers import only_moves
from devfix.analysis.variables import writers
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom, is_direct
from devfix.diagnosis.uses import Use, calls_placed_module, is_used_whole, uses
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Rewrite
from devfix.trace.records import Frame, Placement

syntax = codemods.syntax


def through_helper(symptom: Symptom) -> Iterator[Rewrite]:
    """At the outermost call of a module, which may take batches of more shapes than this run showed."""
    calls = (
        use for use in uses(symptom) if calls_placed_module(use) and isinstance(use.written.node, cst.Name)
    )
    use = max(calls, key=lambda each: each.depth, default=None)
    if use is None or not is_used_whole(use):
        return
    for transfer in symptom.evidence.trace.placements.values():
        if transfer.device == symptom.target and is_direct(transfer):
            for frame in outside_helper(transfer)[:1]:
                yield from _like(use, transfer, frame) if frame.span.path == use.site.path else ()


def outside_helper(transfer: Placement) -> list[Frame]:
    """The frames outside the function that makes the transfer, which may call itself for nested values."""
    helpers = [frame.function.partition(".<locals>")[0] for frame in transfer.frames]
    outer = [frame for frame, helper in zip(transfer.frames, helpers, strict=True) if helper != helpers[0]]
    return outer if transfer.kind == "transfer" else []


def _like(use: Use, transfer: Placement, frame: Frame) -> Iterator[Rewrite]:
    code, site, node = use.symptom.code, use.site, use.written.node
    model, call = use.symptom.evidence.site_at(frame), code.node_at(frame.span)
    inner, at = code.node_at(transfer.frames[0].span), code.node_for(site, node)
    if not (model and model.call and inner and at and isinstance(call, ast.Call)):
        return
    if "\n" in site.source.code(model.call) or not (
        only_moves(code, inner) and _moves_first(code, inner, call)
    ):
        return
    settings = [each.value for each in model.call.args[1:]]
    names = (each for part in (call.func, *call.args[1:], *call.keywords) for each in ast.walk(part))
    if all(syntax.is_repeatable(site.source, each) for each in settings) and all(
        _is_known_at(code, each, at) for each in names if isinstance(each, ast.Name)
    ):
        name = site.source.code(node)
        moved = codemods.statements.called_on(site.source, model.call, model.call.args[0].value, name)
        yield Rewrite(
            site,
            f"Move `{name}` with `{site.source.code(model.call.func)}`",
            codemods.splice.replace(site.source, node, moved),
            [Effect("copied", site, node)],
        )


def _moves_first(code: Code, transfer: ast.AST, call: ast.Call) -> bool:
    """Whether what the helper moves is the call's first argument."""
    match transfer, call.args:
        case ast.Call(ast.Attribute(ast.Name() as moved)), [first, *_]:
            parameters = (each for each in writers(code, moved) if isinstance(each, ast.arg))
            return any(argument_for(code, each, call) is first for each in parameters)
    return False


def _is_known_at(code: Code, name: ast.Name, at: ast.AST) -> bool:
    """A global is the same in both places, and a parameter such as `opts` is taken to be."""
    here = code.stand_in(name.id, at)
    assert isinstance(here, ast.Name)
    own, theirs = writers(code, here), writers(code, name)
    return own == theirs or (
        bool(own and theirs) and all(isinstance(each, ast.arg) for each in (*own, *theirs))
    )
