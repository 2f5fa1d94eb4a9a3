"""Finds the rules. Each file in `rules/` is one, and its name is the rule's."""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from typing import Protocol, cast

from devfix import rules as rules_package
from devfix.diagnosis.symptoms import Symptom
from devfix.findings.model import Rule, Safety
from devfix.fixes.proposal import Proposal, Rank
from devfix.trace.records import ERROR_KINDS, Milestone

EXAMPLE_PRELUDE = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n\n"


class RuleModule(Protocol):
    """The docstring is the rule's summary and explanation.

    A rule whose fix is meant to change results also has `CHANGES`, the `Milestone` at which they part.
    One for errors that are no mismatches has `ERRORS`, their kinds, and is asked about those alone.
    One whose example is not for two GPUs has `GPUS`.
    """

    RANK: Rank
    SAFETY: Safety | None
    EXAMPLE: str
    """A program. Lines that start with `-` or `+` are those that the fix removes or adds."""

    def propose(self, symptom: Symptom) -> Iterator[Proposal]: ...


@functools.cache
def modules() -> dict[str, RuleModule]:
    """By rank, then by name."""
    found = {
        entry.name.replace("_", "-"): cast(
            RuleModule, importlib.import_module(f"{rules_package.__name__}.{entry.name}")
        )
        for entry in pkgutil.iter_modules(rules_package.__path__)
    }
    return dict(sorted(found.items(), key=lambda item: (item[1].RANK, item[0])))


def for_kind(kind: str) -> dict[str, RuleModule]:
    return {
        name: module
        for name, module in modules().items()
        if (kind in module.ERRORS if hasattr(module, "ERRORS") else kind not in ERROR_KINDS)
    }


def rules() -> tuple[Rule, ...]:
    return tuple(_describe(name, module) for name, module in sorted(modules().items()))


def changes(name: str) -> Milestone | None:
    return getattr(modules()[name], "CHANGES", None)


def example_gpus(name: str) -> int:
    return getattr(modules()[name], "GPUS", 2)


def example(name: str) -> tuple[str, str]:
    return before_and_after(modules()[name].EXAMPLE)


def before_and_after(diff: str) -> tuple[str, str]:
    lines = diff.lstrip("\n").splitlines(keepends=True)
    before = "".join(line.removeprefix("-") for line in lines if not line.startswith("+"))
    after = "".join(line.removeprefix("+") for line in lines if not line.startswith("-"))
    return before, after


def _describe(name: str, module: RuleModule) -> Rule:
    summary, _, explanation = (inspect.getdoc(module) or "").partition("\n\n")
    paragraphs = (" ".join(paragraph.split()) for paragraph in explanation.split("\n\n"))
    return Rule(name, summary, "\n\n".join(paragraphs), module.SAFETY)
