"""What a trace knows about one line: the devices seen there, and where each tensor got its device."""

import ast
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.console import Console

from devfix.common.errors import DevfixError
from devfix.report.layout import Row, print_prose, print_rows, styled
from devfix.report.plain import file_label, line_label
from devfix.source.patching import read_source, split_lines
from devfix.trace.model import Trace
from devfix.trace.records import Binding, Frame, Mismatch, Operand, Placement, SourceFile, Span, Visit

_PLACE = re.compile(r"(?P<file>.+?)(?:(?:#|:cell )(?P<cell>[0-9]{1,9}))?:(?P<line>[0-9]{1,9})")
_WHAT_HAPPENED = {
    "factory": "made on {device}",
    "transfer": "moved to {device}",
    "move": "moved to {device}",
    "load": "loaded onto {device}",
    "copy": "copied, on {device}",
    "batch": "came from a DataLoader, on {device}",
    "discarded": "the result of this transfer was thrown away",
}
_HOW_CHOSEN = {
    "default": " (no device named)",
    "current": " (the current GPU)",
    "like": " (like another tensor)",
}


def locate(trace: Trace, place: str, root: Path, cwd: Path) -> tuple[str, int]:
    """The traced path and the line that `FILE:LINE` names, from the current folder or from the root."""
    match = _PLACE.fullmatch(place)
    if not match or int(match["line"]) < 1:
        raise DevfixError(f"expected FILE:LINE, such as model.py:35, not {place}")
    cell = f"#{int(match['cell'])}" if match["cell"] else ""
    known = sorted({span.path for span in _spans(trace)})
    for folder in cwd, root:
        for file in folder / match["file"], (folder / match["file"]).resolve():
            if (path := Path(os.path.relpath(file, root)).as_posix() + cell) in known:
                return path, int(match["line"])
    others = f"; it has {', '.join(known[:8])}{', ...' if known[8:] else ''}" if known else ""
    raise DevfixError(f"the trace has no tensor code in {match['file']}{cell}{others}")


def _spans(trace: Trace) -> Iterator[Span]:
    yield from (visit.span for visit in trace.all(Visit))
    yield from (frame.span for frame in _frames(trace))


def _frames(trace: Trace) -> Iterator[Frame]:
    return (frame for record in trace if isinstance(record, Placement | Mismatch) for frame in record.frames)


class Explanation:
    def __init__(self, console: Console, trace: Trace, root: Path, path: str, line: int) -> None:
        self._console, self._trace, self._root, self._path, self._line = console, trace, root, path, line
        self._texts: dict[str, list[str]] = {}

    def print(self) -> None:
        heading = line_label(self._path, self._line)
        print_prose(self._console, styled((heading, "bold cyan"), "  ", self._code(self._path, self._line)))
        if any(map(self._is_here, _spans(self._trace))):
            self._print_calls()
            self._print_placements()
            self._print_names(skip=self._print_mismatches())
        else:
            lines = {span.line for span in _spans(self._trace) if span.path == self._path}
            nearest = min(sorted(lines), key=lambda line: abs(line - self._line))
            self._section(f"No torch call was recorded on this line. The nearest is on line {nearest}.")
        for path in (path for path, lines in self._texts.items() if not lines):
            self._section(
                f"{file_label(path)} is missing or has changed since it was traced; its code is left out."
            )

    def _print_calls(self) -> None:
        devices: dict[Span, set[str]] = {}
        for visit in self._trace.all(Visit):
            if self._is_here(visit.span):
                devices.setdefault(visit.span, set()).add(visit.device)
        if devices:
            self._section("Ran here")
        rows = [
            Row(line_label(span.path, span.line), self._excerpt(span), f"on {', '.join(sorted(seen))}")
            for span, seen in devices.items()
        ]
        print_rows(self._console, rows)

    def _print_placements(self) -> None:
        here = [
            each
            for each in self._trace.all(Placement)
            if each.kind in _WHAT_HAPPENED and each.frames and self._is_here(each.frames[0].span)
        ]
        if here:
            self._section("Placed here")
        self._print_steps(step for each in here for step in reversed(self._trace.chain(each.id)))

    def _print_mismatches(self) -> set[str]:
        """Returns the names that it has explained."""
        explained = set()
        for mismatch in self._trace.all(Mismatch):
            depths = [depth for depth, frame in enumerate(mismatch.frames) if self._is_here(frame.span)]
            if not depths:
                continue
            inner = mismatch.frames[0].span
            where = f", at {line_label(inner.path, inner.line)}" if depths[0] else ""
            rank = "" if mismatch.rank is None else f", on rank {mismatch.rank}"
            self._section(f"Mismatch in {mismatch.op}{where}{rank}", "bold red")
            if mismatch.error:
                print_prose(self._console, styled((mismatch.error.splitlines()[0], "dim")), indent=2, hang=0)
            for operand in mismatch.operands:
                name = _operand_name(operand, depths[0])
                explained.add(name.strip("`"))
                self._print_origin(f"{name} is on {operand.device}", operand.origin)
        return explained

    def _print_names(self, skip: set[str]) -> None:
        code = self._code(self._path, self._line)
        noted: dict[str, dict[int, dict[Binding, None]]] = {}
        for frame in self._frames_in_this_function():
            line = self._line if self._is_here(frame.span) else frame.span.line
            for binding in self._trace.scopes[frame.scope].bindings:
                if binding.expression not in skip and _mentions(code, binding.expression):
                    noted.setdefault(binding.expression, {}).setdefault(line, {})[binding] = None
        if noted:
            self._section("Names on this line")
        # Names are noted only at placements and mismatches, so the nearest of those may have to do.
        for by_line in noted.values():
            line = min(sorted(by_line), key=lambda line: abs(line - self._line))
            for binding in by_line[line]:
                on = "" if binding.kind in ("device", "index") else "on "
                state = (
                    f"is {on}{binding.device}"
                    if line == self._line
                    else f"was {on}{binding.device} at line {line}"
                )
                self._print_origin(f"`{binding.expression}` {state}", binding.origin)

    def _frames_in_this_function(self) -> list[Frame]:
        try:
            nodes = list(ast.walk(ast.parse("".join(self._lines(self._path)))))
        except (SyntaxError, ValueError):
            nodes = []
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]

        def enclosing(line: int) -> list[ast.AST]:
            return [node for node in functions if node.lineno <= line <= (node.end_lineno or 0)]

        return [
            frame
            for frame in dict.fromkeys(_frames(self._trace))
            if frame.span.path == self._path and frame.scope in self._trace.scopes
            if self._is_here(frame.span) or (nodes and enclosing(frame.span.line) == enclosing(self._line))
        ]

    def _print_origin(self, text: str, origin: str) -> None:
        print_prose(self._console, styled((text, "bold")), indent=2)
        self._print_steps(reversed(self._trace.chain(origin)), indent=4)

    def _print_steps(self, steps: Iterable[Placement], indent: int = 2) -> None:
        notes: dict[tuple[str, str], dict[str, None]] = {}
        for step in steps:
            if step.kind in _WHAT_HAPPENED:
                notes.setdefault(self._place_and_code(step), {})[_what_happened(step)] = None
        print_rows(self._console, [Row(*line, "; ".join(said)) for line, said in notes.items()], indent)

    def _place_and_code(self, step: Placement) -> tuple[str, str]:
        if not step.frames:
            return "a library", step.op
        span = step.frames[0].span
        return line_label(span.path, span.line), self._code(span.path, span.line) or step.op

    def _section(self, title: str, style: str = "bold") -> None:
        self._console.line()
        print_prose(self._console, styled((title, style)))

    def _is_here(self, span: Span) -> bool:
        return span.path == self._path and span.line <= self._line <= span.end_line

    def _code(self, path: str, line: int) -> str:
        return "".join(self._lines(path)[line - 1 : line]).strip()

    def _excerpt(self, span: Span) -> str:
        data = "".join(self._lines(span.path)[span.line - 1 : span.line]).encode()
        end = span.end_column if span.end_line == span.line else None
        return data[span.column : end].decode(errors="replace").strip() or f"column {span.column + 1}"

    def _lines(self, path: str) -> list[str]:
        """Empty unless the file is as it was traced: the wrong code beside a device would mislead."""
        if path not in self._texts:
            self._texts[path] = []
            try:
                source = read_source(self._root, path)
            except DevfixError:
                return []
            traced = {each.sha256 for each in self._trace.all(SourceFile) if each.path == path}
            if traced <= {hashlib.sha256(source.text.encode(source.encoding)).hexdigest()}:
                self._texts[path] = split_lines(source.text)
        return self._texts[path]


def _what_happened(step: Placement) -> str:
    how = _HOW_CHOSEN.get(step.chosen, "") if step.kind in ("factory", "transfer", "move") else ""
    where = f", inside {step.via}" if step.library_line and step.via else ""
    return _WHAT_HAPPENED[step.kind].format(device=step.device) + how + where


def _mentions(code: str, expression: str) -> bool:
    # `self.head` says nothing of `self`, whose parts may be on several devices.
    follower = r"[\w.]" if expression == "self" else r"\w"
    return re.search(rf"(?<![\w.]){re.escape(expression)}(?!{follower})", code) is not None


def _operand_name(operand: Operand, depth: int) -> str:
    for names in (*operand.names[depth : depth + 1], *operand.names[:1]):
        if names:
            return f"`{names[0]}`"
    if operand.holders:
        return f"{operand.holders[0].class_name}.{operand.holders[0].name}"
    if not operand.slot:
        return "the tensor"
    argument, *indices = operand.slot
    position = argument + 1 if isinstance(argument, int) else argument
    return f"argument {position}" + "".join(f"[{index}]" for index in indices)
