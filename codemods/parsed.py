"""A parsed file that knows where each node lies in the original text."""

import ast
import bisect
import itertools
import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import libcst as cst

from . import chunks
from .chunks import Chunk
from .excerpt import LINE, Excerpt

N = TypeVar("N", bound=cst.CSTNode)
Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement
UNREADABLE = (cst.ParserSyntaxError, RecursionError)
_Part = cst.CSTNode | Chunk
_LOCATED = cst.BaseExpression | cst.BaseSmallStatement | cst.BaseCompoundStatement
_PLAIN_STRING = re.compile(r"""(['"])([^'"\\]*)\1""")
_STRING_OR_COMMENT = re.compile(r"""#[^\r\n]*|('{3}|"{3}|'|")(?:[^\\]|\\.)*?\1""", re.DOTALL)


@dataclass(frozen=True)
class Edit:
    """Replaces `text[start:end]`. Insertions at one offset go in ascending `order`.

    Rewrites give edits and not a new tree, so that every other byte survives and nested rewrites compose.
    """

    start: int
    end: int
    text: str
    order: int = 0


class ParsedSource(ABC):
    """It knows the syntax only. What a name means is for a subclass to say."""

    def __init__(self, text: str, outline: ast.Module | None = None) -> None:
        """With the text's `outline`, the middle of each long block is parsed only when it is first read.

        All that is asked of the source has the same answer either way.
        """
        self.text = text
        self.lines: list[str] = LINE.findall(text)
        self.is_intact = True
        """False once a chunk has proved unreadable. No later answer is then to be relied on."""
        self._line_starts = [0, *itertools.accumulate(map(len, self.lines))]
        self._excerpts: dict[cst.CSTNode, Excerpt] = {}
        self._spans: dict[cst.CSTNode, tuple[int, int]] = {}
        self._parents: dict[_Part, cst.CSTNode] = {}
        self._children: dict[_Part, Sequence[_Part]] = {}
        self._unparsed: set[Chunk] = set()
        self._by_end: dict[int, list[cst.CSTNode]] = defaultdict(list)
        self._walked: dict[object, list[Any]] = {}
        left_out = chunks.in_module(outline, self.lines) if outline else []
        excerpt = Excerpt(self.lines, range(len(self.lines)), left_out)
        self.module = excerpt.module
        self._adopt(excerpt, [self.module])

    @abstractmethod
    def spelling(self, dotted: str, at: cst.CSTNode) -> tuple[str, str]:
        """How to write `dotted` at `at`. Then the name to import its package as, if none is at hand."""

    def parse_all(self) -> None:
        while self._unparsed:
            self._parts(next(iter(self._unparsed)))

    def span(self, node: cst.CSTNode) -> tuple[int, int]:
        """Without the parentheses around `node`."""
        if node not in self._spans:
            (line, column), (end_line, end_column) = self._excerpts[node].bounds(node)
            self._spans[node] = self._line_starts[line] + column, self._line_starts[end_line] + end_column
        return self._spans[node]

    def outer_span(self, node: cst.CSTNode) -> tuple[int, int]:
        if isinstance(node, cst.BaseExpression) and node.lpar:
            return self.span(node.lpar[0])[0], self.span(node.rpar[-1])[1]
        return self.span(node)

    def code(self, node: cst.CSTNode) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def line_of(self, offset: int) -> int:
        return min(bisect.bisect_right(self._line_starts, offset), max(len(self.lines), 1))

    def line_start(self, line: int) -> int:
        return self._line_starts[min(line, len(self._line_starts)) - 1]

    def find(self, start: int, end: int) -> cst.CSTNode | None:
        """The expression or statement at a span from the interpreter, which may start a method call late."""
        line = self.line_of(start) - 1
        while chunk := next((each for each in self._unparsed if line in each.lines), None):
            self._parts(chunk)
        around = [node for node in self._by_end[end] if self.span(node)[0] <= start]
        if not around:
            around = [
                node for nodes in self._by_end.values() for node in nodes if self._covers(node, start, end)
            ]
        return min(reversed(around), key=lambda node: self.span(node)[1] - self.span(node)[0], default=None)

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self._parents.get(node)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """`node`, then each node around it."""
        current: cst.CSTNode | None = node
        while current is not None:
            yield current
            current = self._parents.get(current)

    def enclosing(self, node: cst.CSTNode, kind: type[N]) -> N | None:
        return next((around for around in self.ancestors(node) if isinstance(around, kind)), None)

    def statement(self, node: cst.CSTNode) -> Statement:
        return next(around for around in self.ancestors(node) if isinstance(around, Statement))

    def scope_of(self, node: cst.CSTNode) -> cst.FunctionDef | cst.Module:
        return self.enclosing(node, cst.FunctionDef) or self.module

    def contains(self, outer: cst.CSTNode, inner: cst.CSTNode) -> bool:
        return any(around is outer for around in self.ancestors(inner))

    def children(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        return list(self._opened(self._parts(node)))

    def following(self, statement: Statement, mentioning: str = "") -> Iterator[Statement]:
        """The later statements of its block. `mentioning` is as for `search`."""
        start = self.span(statement)[0]
        parts = self._parts(self._parents[statement])
        found = self._opened(
            parts, lambda each: self._line_starts[each.lines.stop] > start and each.mentions(mentioning)
        )
        return (each for each in found if isinstance(each, Statement) and self.span(each)[0] > start)

    def walk(self, node: cst.CSTNode, *kinds: type[N]) -> Iterator[N]:
        """The nodes of these kinds at or below `node`, in source order. For a whole scope, use `search`."""
        return self._below(node, kinds, lambda _: True)

    def search(
        self,
        node: cst.CSTNode,
        *kinds: type[N],
        mentioning: str | re.Pattern[str] = "",
        between: tuple[int, int] | None = None,
    ) -> Iterator[N]:
        """As `walk`, for a caller with no use for a statement that lacks a word of `mentioning`, or a match.

        It may get some of these too. With `between`, it gets only the nodes that start in that range.
        """
        start, end = between or (0, len(self.text))

        def is_needed(chunk: Chunk) -> bool:
            first, last = self._line_starts[chunk.lines.start], self._line_starts[chunk.lines.stop]
            return first < end and start < last and chunk.mentions(mentioning)

        found = self._below(node, kinds, is_needed)
        return (each for each in found if start <= self.span(each)[0] < end) if between else found

    def _below(
        self, part: _Part, kinds: tuple[type[N], ...], is_needed: Callable[[Chunk], bool]
    ) -> Iterator[N]:
        for each in self._flat(part, kinds):
            if not isinstance(each, Chunk):
                yield each
            elif is_needed(each):
                yield from self._below(each, kinds, is_needed)

    def _flat(self, part: _Part, kinds: tuple[type[N], ...]) -> list[N | Chunk]:
        """The nodes of these kinds, and the chunks that may hold more."""
        key = part, kinds
        if key not in self._walked:
            found: list[N | Chunk] = []
            pending: list[_Part] = list(self._parts(part))[::-1] if isinstance(part, Chunk) else [part]
            while pending:
                current = pending.pop()
                if isinstance(current, Chunk):
                    found.append(current)
                    continue
                if isinstance(current, kinds):
                    found.append(current)
                pending.extend(reversed(self._children[current]))
            self._walked[key] = found
        return self._walked[key]

    def indentation(self, node: cst.CSTNode) -> str:
        """That of the line on which `node` starts."""
        line = self.lines[self.line_of(self.outer_span(node)[0]) - 1].lstrip("\f")
        return line[: len(line) - len(line.lstrip(" \t"))]

    def quoted(self, code: str, at: cst.CSTNode) -> str:
        """`code` with its strings quoted as the file does it, or as an f-string around `at` demands."""
        around = self.enclosing(self.parent(at) or at, cst.FormattedString)
        quote = self._usual_quote if around is None else "'" if around.end[0] == '"' else '"'
        return _PLAIN_STRING.sub(rf"{quote}\2{quote}", code)

    @property
    def newline(self) -> str:
        return self.module.default_newline

    @cached_property
    def _usual_quote(self) -> str:
        quotes = Counter(_STRING_OR_COMMENT.findall(self.text))
        return "'" if quotes["'"] > quotes['"'] else '"'

    def _covers(self, node: cst.CSTNode, start: int, end: int) -> bool:
        first, last = self.outer_span(node)
        return first <= start and end <= last

    def _opened(
        self, parts: Iterable[_Part], is_needed: Callable[[Chunk], bool] = lambda _: True
    ) -> Iterator[cst.CSTNode]:
        for part in parts:
            if not isinstance(part, Chunk):
                yield part
            elif is_needed(part):
                yield from self._opened(self._parts(part))

    def _parts(self, part: _Part) -> Sequence[_Part]:
        """A node's children, or the statements of a chunk."""
        if isinstance(part, Chunk) and part in self._unparsed:
            self._unparsed.remove(part)
            self._children[part] = self._parse(part)
        return self._children[part]

    def _parse(self, chunk: Chunk) -> Sequence[cst.CSTNode]:
        # The first statement of a text would lose its comments to the module.
        opening = ["if 1:\n"] * bool(chunk.indent) + [f"{chunk.indent}pass\n"]
        try:
            left_out = list(chunks.inside(chunk.statements, self.lines))
            excerpt = Excerpt(self.lines, chunk.lines, left_out, opening)
        except UNREADABLE:
            self.is_intact = False
            return ()
        block: Any = excerpt.module
        statements: Sequence[cst.CSTNode] = (block.body[0].body if chunk.indent else block).body[1:]
        self._adopt(excerpt, statements)
        self._parents.update(dict.fromkeys(statements, self._parents[chunk]))
        return statements

    def _adopt(self, excerpt: Excerpt, roots: Sequence[cst.CSTNode]) -> None:
        pending = list(reversed(roots))
        while pending:
            node = pending.pop()
            children = excerpt.children[node]
            parts = self._children[node] = [excerpt.stand_ins.get(each, each) for each in children]
            self._excerpts[node] = excerpt
            self._parents.update(dict.fromkeys(parts, node))
            pending.extend(each for each in reversed(parts) if not isinstance(each, Chunk))
            if isinstance(node, _LOCATED):
                self._by_end[self.span(node)[1]].append(node)
            elif parts != children:
                self._unparsed.update(each for each in parts if isinstance(each, Chunk))
                body = [each for each in parts if isinstance(each, Statement | Chunk)]
                object.__setattr__(node, "body", _Body(body, self._opened))


class _Body(Sequence[cst.CSTNode]):
    """Takes the place of a block's statements, and has a chunk parsed when a reader gets to it."""

    def __init__(self, parts: Sequence[_Part], opened: Callable[[Iterable[_Part]], Iterator[cst.CSTNode]]):
        self._parts, self._opened = parts, opened

    def __iter__(self) -> Iterator[cst.CSTNode]:
        return self._opened(self._parts)

    def __getitem__(self, index: Any) -> Any:
        return self._parts[index] if index in (0, -1) else list(iter(self))[index]

    def __reversed__(self) -> Iterator[cst.CSTNode]:
        return reversed(list(iter(self)))

    def index(self, value: Any, *bounds: Any) -> int:
        return list(iter(self)).index(value, *bounds)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True
