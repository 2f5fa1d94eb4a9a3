"""Rewrites the saving of the GPU's random state, together with the calls that restore it."""

import ast

import libcst as cst

from devfix.analysis.calls import keyword
from devfix.analysis.code import last_name
from devfix.analysis.cuda.availability import is_behind_gpu_test
from devfix.analysis.programs import Project, placed
from devfix.analysis.values.evaluation import evaluate
from devfix.fixes.cuda_uses.change import Change, choices_at


def rewrite_random_state(project: Project, saved: ast.Call) -> Change:
    """With no GPU the numbers come from the CPU's generator, so a program that replays them needs its state.

    A state that is read from a file may be that of a GPU, which the CPU's generator refuses.
    """
    nodes = project.nodes_of_program(project.code.path_of(saved))
    names = {each: project.called(each) or last_name(each) for each in nodes if isinstance(each, ast.Call)}
    if any(
        name.endswith(".set_rng_state_all") and not is_behind_gpu_test(project, each)
        for each, name in names.items()
    ):
        return Change("this state may be restored by `set_rng_state_all`, which takes only those of GPUs")
    calls = [each for each, name in names.items() if name.rpartition(".")[2] == "set_rng_state"]
    on_gpu = [each for each in calls if project.called(each).startswith("torch.cuda.")]
    states = {
        each: next(iter(each.args), None) or keyword(each, "new_state")
        for each in on_gpu
        if not is_behind_gpu_test(project, each)
    }
    is_replayed = len(states) == len(calls) > 0 and all(
        state and all(last_name(each.origin) == "get_rng_state" for each in evaluate(project, state).found)
        for state in states.values()
    )
    if isinstance(project.code.parent(saved), ast.Attribute | ast.Subscript) and not is_replayed:
        return Change("`torch.cuda.get_rng_state` has no counterpart without a GPU")
    choices = choices_at(project, saved)
    stand_in = f"{choices.spell('torch.get_rng_state')}()" if is_replayed else "None"
    edits = placed(project.code.path_of(saved), choices.or_else(project.syntax(saved, cst.Call), stand_in))
    for call, state in states.items():
        if state is None or not project.site(call):
            return Change("this state is restored by a call that cannot be rewritten")
        choices, syntax = choices_at(project, call), project.syntax(call, cst.Call)
        value = project.expression(state)
        own = choices.or_host_call(syntax, "torch.set_rng_state", value) if is_replayed else []
        edits += placed(project.code.path_of(call), own or choices.only_given_with_gpu(syntax, value))
    return Change("Save and restore the GPU's random state only where there is one", edits)
