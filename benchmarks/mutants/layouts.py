"""Two kinds of mutant in whole models: a cut over two GPUs, and a line missing from a block of moves."""

import importlib
import random
import runpy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from execution import enter
from repair import describe, run_fix
from workspace import Library, replace_file

from devfix.common.errors import DevfixError
from devfix.source.patching import patched_files, unified_patch

_START = """\
import torch
import torch.nn.functional as F

import architectures

model = architectures.build("{name}")
inputs, mask, labels = architectures.batch(model)
"""
_CUT = 'architectures.cut(model, {boundary})\ninputs, labels = inputs.to("cuda:0"), labels.to("cuda:1")\n'
_MOVES = ("model.cuda()", "inputs = inputs.cuda()", "mask = mask.cuda()", "labels = labels.cuda()")
_TRAINING = """\
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(3):
    optimizer.zero_grad()
    logits = model({arguments}).logits
    loss = F.cross_entropy(logits, labels)
    loss.backward()
    optimizer.step()
    accuracy = (logits.argmax(1) == labels).float().mean()
"""
_TEXT_MODELS = ("bert", "distilbert", "gpt2", "llama", "opt")
NAMES = (*_TEXT_MODELS, "vit", "resnet", "convnext", "regnet", "poolformer")


def draw(seed: int) -> Iterator[dict[str, Any]]:
    """One mutant of each kind for each architecture, with the correct program that it comes from."""
    for name in NAMES:
        choose, is_text = random.Random(f"{seed} {name}"), name in _TEXT_MODELS
        start = _START.format(name=name)
        training = _TRAINING.format(arguments="inputs, attention_mask=mask" if is_text else "inputs")
        moves = [each for each in _MOVES if is_text or "mask" not in each]
        # Most of these models move the mask themselves, so a program without that line is correct.
        boundary, deleted = (
            choose.randint(1, 3),
            choose.choice([each for each in moves if "mask" not in each]),
        )

        def with_block(lines: list[str], start: str = start, training: str = training) -> str:
            block = "".join(f"    {line}\n" for line in lines)
            return f"{start}if torch.cuda.is_available():\n{block}{training}"

        mask = 'mask = mask.to("cuda:0")\n' * is_text
        split = start + _CUT.format(boundary=boundary) + mask + training
        common = {"correct": with_block(moves)}
        yield common | {"name": f"{name} cut at {boundary}", "program": split, "boundary": boundary}
        remaining = [each for each in moves if each != deleted]
        yield common | {
            "name": f"{name} without `{deleted}`",
            "program": with_block(remaining),
            "boundary": 0,
        }


def repair(library: Library, mutant: dict[str, Any]) -> dict[str, Any]:
    """Call this in a fork. The library is the project's own code."""
    with library.checkout() as root:
        (root / "main.py").write_text(mutant["program"])
        (root / "correct.txt").write_text(mutant["correct"])
        try:
            report = run_fix(root, ["main.py"])
        except DevfixError as error:
            return {"outcome": "devfix failed", "detail": str(error)}
        edits = [
            edit for each in report.findings if each.fix and each.fix.verified for edit in each.fix.edits
        ]
        patch = unified_patch(root, report.sources, edits).decode()
        record = {"findings": [describe(each) for each in report.findings], "patch": patch, "detail": ""}
        if not report.findings:
            return record | {"outcome": "no finding", "detail": report.run.no_verdict}
        if not report.run.passes_when_fixed:
            return record | {"outcome": "not repaired"}
        for path, content in patched_files(root, report.sources, edits).items():
            replace_file(root / path, content)
        enter(root)
        return record | _judge(root, mutant, _transfers_added(patch))


def _judge(root: Path, mutant: dict[str, Any], edits: int) -> dict[str, Any]:
    correct = runpy.run_path(str(root / "correct.txt"))
    try:
        patched = runpy.run_path(str(root / "main.py"))
    except Exception as error:
        return {"outcome": "wrong", "detail": repr(error)}
    devices, crossings = _expected(correct, mutant["boundary"])
    if [each.device for each in patched["model"].parameters()] != devices:
        return {"outcome": "wrong", "detail": "the layout changed"}
    if not torch.allclose(patched["logits"].cpu(), correct["logits"].cpu(), atol=1e-6):
        return {"outcome": "wrong", "detail": "the results changed"}
    outcome = "repaired" if edits <= crossings else "repaired with more edits"
    return {"outcome": outcome, "detail": f"{edits} for {crossings}"}


def _expected(correct: dict[str, Any], boundary: int) -> tuple[list[torch.device], int]:
    """Where the parameters belong, and how many edits are due: one for each argument that has to cross."""
    model = correct["model"]
    if not boundary:
        return [each.device for each in model.parameters()], 1
    architectures = importlib.import_module("architectures")
    given = []
    architectures.blocks(model)[boundary].register_forward_pre_hook(
        lambda _, args, kwargs: given.append([*args, *kwargs.values()]), with_kwargs=True
    )
    architectures.cut(model.cpu(), boundary)
    crossings = sum(torch.is_tensor(each[0] if isinstance(each, tuple) else each) for each in given[0])
    return [each.device for each in model.parameters()], crossings


def _transfers_added(patch: str) -> int:
    lines = patch.splitlines()
    added, removed = ("\n".join(each for each in lines if each.startswith(sign)) for sign in "+-")
    marks = (".to(", ".cuda(", ".cpu(", "device=")
    return sum(added.count(mark) - removed.count(mark) for mark in marks) or bool(patch)
