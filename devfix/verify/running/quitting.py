"""Tells whether a program that has no GPU leaves its work undone, by what it does with one."""

import ast
from collections.abc import Mapping

from devfix.analysis.parsing import parse_source
from devfix.analysis.unreached import never_ran
from devfix.common.device_names import GPU
from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import (
    QUIT,
    DeviceError,
    Exit,
    Fingerprint,
    Frame,
    GpuQuestion,
    Gradients,
    Machine,
    Operand,
    Span,
    Visit,
)
from devfix.verify.running.caught import nodes_around

_ERROR = "an early end, before its work is done"
_LAYERS = ("linear", "conv", "embedding", "lstm", "gru", "rnn_", "multi_head_attention", "scaled_dot_product")


def ended_without_gpu(trace: Trace) -> bool:
    """Of its own accord. A crash tells its own cause."""
    machines = trace.all(Machine)
    has_ended = trace.succeeded or not (trace.stopped or trace.crash)
    return has_ended and bool(machines) and not any(each.gpus for each in machines)


def may_have_quit(trace: Trace, sources: Mapping[str, Source]) -> bool:
    """Whether a run with a GPU is worth its time."""
    if not _work(trace) or refusals(trace) or _last_question(trace):
        return True
    return bool(trace.all(GpuQuestion)) and bool(trace.all(Exit) or never_ran(trace, sources))


def refusals(trace: Trace) -> list[DeviceError]:
    """The errors for lack of a GPU that the program caught."""
    return [each for each in trace.all(DeviceError) if each.kind == "no-gpu" and each.action == "guarded"]


def quitting(without: Trace, with_gpu: Trace, sources: Mapping[str, Source]) -> DeviceError | None:
    """None if the program has another way for the CPU, or leaves out only an extra that is for GPUs."""
    whole = _work(with_gpu)
    # A move that fails for lack of a GPU places nothing, and is no work either.
    done = _work(without).keys() - ({each.span for each in with_gpu.all(Visit)} - whole.keys())
    undone = [each for each in whole if each not in done]
    if not undone:
        return None
    exits = [each for each in without.all(Exit) if each not in with_gpu.all(Exit)]
    has_other_way = bool(done - whole.keys())
    is_cut_short = (
        bool(exits)
        or (bool(with_gpu.all(Gradients)) and not without.all(Gradients))
        or (_runs_layers(with_gpu) and not _runs_layers(without))
        or _leaves_halfway(without, sources)
    )
    if done and (has_other_way or not is_cut_short):
        return None
    asked = _last_question(without)
    places = [
        *(each.frames[0].span for each in reversed(refusals(without))),
        *([asked.span] if asked else []),
        *(each.span for each in exits),
        *(each.span for each in reversed(without.all(GpuQuestion))),
        undone[0],
    ]
    frames, operands = (Frame(places[0], ""),), (Operand((0,), GPU),)
    return DeviceError(QUIT, "no-gpu", QUIT, _ERROR, frames, operands, "cpu", "raised", span=undone[0])


def quits_at(trace: Trace) -> Span | None:
    return next((each.frames[0].span for each in trace.all(DeviceError) if each.op == QUIT), None)


def _work(trace: Trace) -> dict[Span, None]:
    """The calls that compute, in order. Making or moving a tensor or a module is no work yet."""
    placing = {each.frames[0].span for each in trace.placements.values() if each.frames}
    placing -= _layer_calls(trace)
    return dict.fromkeys(each.span for each in trace.all(Visit) if each.span not in placing)


def _layer_calls(trace: Trace) -> set[Span | None]:
    return {each.span for each in trace.all(Fingerprint) if each.span and each.label.startswith(_LAYERS)}


def _runs_layers(trace: Trace) -> bool:
    return bool(_layer_calls(trace))


def _last_question(trace: Trace) -> GpuQuestion | None:
    """One after which the program computed nothing new."""
    work = _work(trace)
    for each in reversed(trace.records):
        if isinstance(each, GpuQuestion):
            return each
        if isinstance(each, Visit) and each.span in work:
            break
    return None


def _leaves_halfway(trace: Trace, sources: Mapping[str, Source]) -> bool:
    """Whether the function that had begun the work leaves at its check, and nothing follows."""
    asked = _last_question(trace)
    tree = asked and parse_source(asked.span.path, sources[asked.span.path].text)
    if not (asked and tree):
        return False
    around = list(nodes_around(tree, asked.span))
    functions = [each for each in around if isinstance(each, ast.FunctionDef)]
    match [each for each in around if isinstance(each, ast.stmt)][-1:]:
        case [ast.If(_, [*_, ast.Raise()]) | ast.If(_, _, [*_, ast.Raise()])]:
            return True
        case [ast.If(_, [*_, ast.Return()]) | ast.If(_, _, [*_, ast.Return()])]:
            spans = (frame.span for each in trace.placements.values() for frame in each.frames)
            lines = {each.line for each in (*spans, *_work(trace)) if each.path == asked.span.path}
            return any(functions[-1].lineno < line < asked.span.line for line in lines)
    return False
