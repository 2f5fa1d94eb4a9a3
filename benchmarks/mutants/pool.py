"""Builds the pool: the mutants that pass on the CPU and fail on a virtual GPU.

The library is imported once. Each trial is a fork in which the mutated functions get new code.
"""

import gc
import importlib
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from execution import attempt, enter, same_results
from forks import Lost, forked
from mutations import Mutation, mutations_in
from workspace import Library

_TRIES_PER_STATEMENT = 3
_TIMEOUT = 120


def build_pool(library: Library, jobs: int) -> None:
    """Call this in a fork."""
    # Every later run imports this copy, and devfix itself writes no bytecode.
    sys.dont_write_bytecode = False
    enter(library.root)
    names = list(importlib.import_module("scenarios").load(library.name))
    functions: list[FunctionType] = []

    def warm_up(record: dict[str, Any]) -> None:
        """What one scenario had to import, the later forks have already."""
        for module in record.get("imports", ()):
            # Some modules are made in memory, and cannot be imported by name.
            with suppress(ImportError):
                importlib.import_module(module)
        functions.extend(_functions())
        # A fork then neither scans nor copies what is already here.
        gc.freeze()

    for record in {}, *library.scenarios.read():
        warm_up(record)
    surveyed = {record["scenario"] for record in library.scenarios.read() if record["status"] == "ok"}
    new = [name for name in names if name not in surveyed]
    for name, result in forked(partial(_survey, library), new, jobs, _TIMEOUT):
        record = {"status": "lost", "error": result.reason} if isinstance(result, Lost) else result
        library.scenarios.append({"scenario": name, **record})
        warm_up(record)

    screened = {record["statement"] for record in library.screened.read()}
    candidates = _candidates(library)
    new = [statement for statement in candidates if statement not in screened]

    def screen(statement: str) -> dict[str, Any]:
        for _, result in forked(partial(_screen, library, functions), candidates[statement], 1, _TIMEOUT):
            if result and not isinstance(result, Lost):
                return result
        return {}

    for statement, result in forked(screen, new, jobs, _TIMEOUT * _TRIES_PER_STATEMENT):
        if not isinstance(result, Lost):
            library.screened.append({"statement": statement, **result})


def _survey(library: Library, scenario: str) -> dict[str, Any]:
    """Whether the unmutated scenario works, what it computes and which lines it runs."""
    modules = set(sys.modules)
    if error := attempt(library.name, scenario, "cpu").error:
        return {"status": "fails on the CPU", "error": error}
    first = attempt(library.name, scenario)
    if first.error:
        return {"status": "fails on virtual GPUs", "error": first.error}

    prefix = f"{library.root / library.name}/"
    lines: defaultdict[str, set[int]] = defaultdict(set)

    def trace(frame: Any, event: str, argument: Any) -> Any:
        if not frame.f_code.co_filename.startswith(prefix):
            return None
        lines[frame.f_code.co_filename].add(frame.f_lineno)
        return trace

    sys.settrace(trace)
    second = attempt(library.name, scenario)
    sys.settrace(None)
    if second.error or not same_results(first.results, second.results):
        return {"status": "not repeatable", "error": second.error}
    ran = {Path(file).relative_to(library.root).as_posix(): sorted(lines[file]) for file in lines}
    imports = [name for name in sys.modules if name not in modules]
    return {"status": "ok", "imports": imports, "results": first.results, "lines": ran}


def _candidates(library: Library) -> dict[str, list[tuple[Mutation, str]]]:
    """By the text of the mutated statement, so that code copied from file to file counts once."""
    working = [record for record in library.scenarios.read() if record["status"] == "ok"]
    runners: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
    for record in sorted(working, key=lambda each: (sum(map(len, each["lines"].values())), each["scenario"])):
        for path, lines in record["lines"].items():
            for line in lines:
                runners[path, line].append(record["scenario"])
    trials: defaultdict[str, list[tuple[Mutation, str]]] = defaultdict(list)
    for path in sorted({path for path, _ in runners}):
        source = (library.root / path).read_bytes()
        for mutation in mutations_in(path, source):
            if names := runners.get((path, mutation.line)):
                # The smallest scenario is cheapest, and the largest is likeliest to use the tensor.
                trials[mutation.show(source)] += [
                    (mutation, name) for name in dict.fromkeys([names[0], names[-1]])
                ]
    return {statement: found[:_TRIES_PER_STATEMENT] for statement, found in trials.items()}


def _screen(library: Library, functions: list[FunctionType], trial: tuple[Mutation, str]) -> dict[str, Any]:
    mutation, scenario = trial
    _mutate_in_memory(library.root / mutation.path, mutation, functions)
    failure = attempt(library.name, scenario)
    # What fails on the CPU too, such as a missing argument, is no device bug.
    if not failure.error or attempt(library.name, scenario, "cpu").error:
        return {}
    return {
        "mutation": asdict(mutation),
        "scenario": scenario,
        "error": failure.error.splitlines()[0],
        "raised_by_library": failure.raised_by_library,
    }


def _mutate_in_memory(file: Path, mutation: Mutation, functions: list[FunctionType]) -> None:
    importlib.import_module(mutation.path.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
    source = file.read_bytes()
    # Blanks in place of the text keep each function on its line.
    removed = source[mutation.start : mutation.end]
    blank = b"\\\n" * removed.count(b"\n")
    mutated = source[: mutation.start] + blank + b" " + source[mutation.end :]
    codes = {
        _key(code): code for code in _code_objects(compile(mutated, str(file), "exec", dont_inherit=True))
    }
    for function in (*functions, *_functions()):
        code = function.__code__
        if code.co_filename == str(file) and _key(code) in codes:
            function.__code__ = codes[_key(code)]


def _key(code: CodeType) -> tuple[str, int]:
    return code.co_qualname, code.co_firstlineno


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _functions() -> list[FunctionType]:
    return [each for each in gc.get_objects() if type(each) is FunctionType]
