"""A file that is parsed by chunks gives the answers that it gives when parsed whole."""

import ast
import inspect
import textwrap

import libcst as cst
import pytest

from devfix.analysis.parsed_file import ParsedFile
from devfix.analysis.workspace import Workspace
from devfix.common.bundled import codemods
from devfix.source.text import Source
from devfix.trace.records import Frame, Span

LAYOUTS = """\
# A header.
import os; import sys
import torch as th
one = 1
# About two.
two = 2 ; \\
three = 3
def short(): pass
four = (
    4
)
if one:
   first = 1
   # Still of the block.

# About the class.
@decorated
# Between decorators.
@(twice)
class Net:
   'Doc.'
   size = 1
   def forward(self, h):
      a = h
      b = '\\'' + "é"  # Trailing.
      for c in a:
         d = c
# Out of line.
         e = d
         f = e
         # The loop's last word.
      try:
         g = 1
         i = 2
         j = 3
      except Error :
         k = 1
         m = 2
         raise
      text = \'''
not a statement
\'''
      return g, i, text
   def other(self): return two

   last = 2
elif_ = 0
match one:
   case 1:
      p = 1
      q = 2
      r = 3
\f
if two:
   s = 1
   from os import path as where
   t = 2
elif three:
   where = s = 2
   u = 1
   v = 1
else:
   s = where = 3
ﬁ = 1
print(s, where, ﬁ, th)
print(one)"""
TEXTS = {
    "layouts": LAYOUTS,
    "CRLF": LAYOUTS.replace("\n", "\r\n"),
    "CR": LAYOUTS.replace("\n", "\r"),
    "tabs": LAYOUTS.replace("   ", "\t"),
    "textwrap": inspect.getsource(textwrap),
}


def by_chunks(text):
    return ParsedFile(text, ast.parse(text))


@pytest.fixture(params=TEXTS.values(), ids=TEXTS)
def text(request, monkeypatch):
    monkeypatch.setattr(codemods.chunks, "LINES_PER_CHUNK", 1)
    return request.param


def described(source, node):
    comments = [each.comment and each.comment.value for each in getattr(node, "leading_lines", ())]
    return node and (type(node), source.span(node), comments)


def test_each_node_has_the_same_place_comments_and_parent(text):
    def nodes(source):
        found = source.walk(source.module, cst.CSTNode)
        return [(described(source, each), described(source, source.parent(each))) for each in found]

    whole, parts = ParsedFile(text), by_chunks(text)
    assert (parts.module.default_indent, parts.newline) == (whole.module.default_indent, whole.newline)
    assert nodes(parts) == nodes(whole)
    assert parts.is_intact


def test_each_name_is_found_with_the_same_definition(text):
    def answers(source, start, end):
        node = source.find(start, end)
        name = source.code(node)
        defined, following = source.definition(name, node), source.following(source.statement(node))
        return (
            described(source, node),
            defined and described(source, defined.node),
            source.is_bound(name, node),
            source.is_assigned(name, source.module, (start // 2, end)),
            [source.span(each) for each in codemods.syntax.uses_of(source, name, source.module)],
            described(source, next(following, None)),
        )

    whole, parts = ParsedFile(text), by_chunks(text)
    for name in reversed(list(whole.walk(whole.module, cst.Name))):
        assert answers(parts, *whole.span(name)) == answers(whole, *whole.span(name))


def site_of(workspace, code):
    lines = workspace.sources["main.py"].text.splitlines()
    line = lines.index(code) + 1
    return workspace.site(Frame(Span("main.py", line, 0, line, len(code)), "<module>"), ())


def test_a_chunk_that_libcst_cannot_read_ends_the_rewriting_of_its_file():
    filler, deep = "one = 1\n" * 200, "total = " + " + ".join(["one"] * 500)
    workspace = Workspace({"main.py": Source(f"first()\n{filler}{deep}\n{filler}last(total)\n", "utf-8")})
    site = site_of(workspace, "last(total)")
    assert site.source.is_intact
    site.source.definition("total", site.node)
    assert not site.source.is_intact
    assert site_of(workspace, "first()") is None
    assert workspace.parsed("main.py") is None
