"""The Python API."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from devfix.common.errors import DevfixError
from devfix.config import load_options
from devfix.findings.model import Finding, edits_of
from devfix.pipeline import Fixer
from devfix.source.patching import unified_patch


@dataclass(frozen=True)
class Result:
    findings: tuple[Finding, ...]
    patch: bytes
    """For `git apply` in the root: what `--apply` would write with the same options."""
    no_verdict: str
    """Why the run may have missed something, or an empty string."""


def fix(
    program: Sequence[str] = (),
    *,
    cwd: str | os.PathLike[str] = ".",
    gpus: int | None = None,
    gpu_memory: str | None = None,
    python: str | None = None,
    lift: bool = False,
    weightless: bool = False,
    full: bool = False,
    timeout: float | None = None,
    allow_network: Iterable[str] = (),
    portable: bool = False,
    unsafe: bool = False,
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
) -> Result:
    """Does what `devfix fix PROGRAM` does, in other processes, and changes no file."""
    options = load_options(
        Path(cwd),
        gpus=gpus,
        gpu_memory=gpu_memory,
        python=python,
        lift=lift,
        weightless=weightless,
        full=full,
        timeout=timeout,
        allow_network=allow_network,
        portable=portable,
        unsafe=unsafe,
        select=select,
        ignore=ignore,
    )
    if isinstance(program, str) or not (program or options.portable):
        raise DevfixError('the program must be a list of words, such as ["train.py", "--epochs", "2"]')
    with Fixer(program, options) as fixer:
        report = fixer.report()
    edits = edits_of(report.to_write.values())
    return Result(report.findings, unified_patch(options.root, report.sources, edits), report.run.no_verdict)
