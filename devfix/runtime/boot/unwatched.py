"""Notes the functions that may run without their line probes: in TorchScript, or once pickled by value.

A pickle gets the program's own code. It must load without devfix, and `datasets` finds its cache by its hash.
"""

import ast
import contextlib
import functools
import operator
import sys
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

from devfix.runtime import lines
from devfix.runtime.core import patches
from devfix.runtime.core.import_hooks import after_import
from devfix.source.magics import mask_magics
from devfix.trace.files import PartWriter
from devfix.trace.records import Span, Unwatched

_PICKLERS = {
    "dill": "Pickler.dispatch",
    "datasets.utils._dill": "Pickler.dispatch",
    "cloudpickle": "CloudPickler.dispatch_table",
    "joblib.externals.cloudpickle": "CloudPickler.dispatch_table",
    "ray.cloudpickle": "CloudPickler.dispatch_table",
}
"""Each has a table of functions by type, whose last argument is the object to save."""


def install(writer: PartWriter) -> None:
    @functools.cache
    def note(key: str) -> None:
        path, line = PartWriter.line_of(key)
        writer.write(Unwatched(Span(path, line, 0, line, 0)))

    def scripting(function: Any) -> None:
        import inspect

        code = getattr(inspect.unwrap(function), "__code__", None)
        if key := code and lines.first_probe(code):
            note(key)

    def watch_torchscript(_torch: ModuleType) -> None:
        if hasattr(frontend := sys.modules.get("torch.jit.frontend"), "parse_def"):
            patches.observe(frontend, "parse_def", before=scripting)

    def watch_pickler(module: ModuleType) -> None:
        def save(*args: Any) -> Any:
            if key := lines.first_probe(args[-1]):
                note(key)
                return original(*args[:-1], _as_written(args[-1]))
            return original(*args)

        with contextlib.suppress(AttributeError, KeyError):
            table = operator.attrgetter(_PICKLERS[module.__name__])(module)
            original = table[CodeType]
            patches.replace_item(table, CodeType, save, module.__name__)

    after_import("torch", watch_torchscript)
    for name in _PICKLERS:
        after_import(name, watch_pickler)


def _as_written(code: CodeType) -> CodeType:
    import linecache

    everything = _compiled("".join(linecache.getlines(code.co_filename)), code.co_filename)
    return everything.get((code.co_qualname, code.co_firstlineno), code)


@functools.lru_cache(maxsize=16)
def _compiled(text: str, filename: str) -> dict[tuple[str, int], CodeType]:
    for readable in (str, mask_magics):
        with contextlib.suppress(SyntaxError):
            module = compile(readable(text), filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
            return {(each.co_qualname, each.co_firstlineno): each for each in _code_in(module)}
    return {}


def _code_in(code: CodeType) -> Iterator[CodeType]:
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield each
            yield from _code_in(each)
