"""In each text, `use()` marks the place that is asked about, and `d` is the name."""

import ast

import libcst as cst
import pytest

from devfix.analysis import scopes
from devfix.analysis.parsed_file import ParsedFile
from devfix.analysis.variables import writers


def parsed(text):
    source, start = ParsedFile(text), text.rindex("use()")
    return source, source.find(start, start + len("use()"))


def place_in(text):
    tree = ast.parse(text)
    [call] = (each for each in ast.walk(tree) if isinstance(each, ast.Call) and ast.unparse(each) == "use()")
    place = scopes.place_at(tree, *scopes.bounds(call))
    assert place[0] is call
    return place


@pytest.mark.parametrize(
    ("text", "is_bound"),
    [
        ("def f(c):\n    if c:\n        d = 1\n    use()\n", False),
        ("def f(c):\n    for d in c:\n        pass\n    use()\n", False),
        ("def f(c):\n    try:\n        d = c()\n    except E:\n        pass\n    use()\n", False),
        ("d = 1\ndef f():\n    use()\n    d = 2\n", False),
        ("d = 1\ndef f():\n    use()\n    import d\n", False),
        ("def f():\n    use()\nif __name__ == '__main__':\n    d = 1\n", False),
        ("class C:\n    d = 1\n    def f(self):\n        use()\n", False),
        ("for d in c:\n    pass\nelse:\n    use()\n", False),
        ("d: int\nuse()\n", False),
        ("use()\nd = 1\n", False),
        ("def f(d, e=use()): ...\n", False),
        ("[d for d in use()]\n", False),
        ("def f(c):\n    if c:\n        d = 1\n    else:\n        d = 2\n    use()\n", True),
        ("try:\n    d = 1\nexcept E:\n    raise\nuse()\n", True),
        ("def f(d):\n    def g():\n        use()\n", True),
        ("def f():\n    use()\nd = 1\n", True),
        ("d = 1\n@use()\ndef f():\n    d = 2\n", True),
        ("[use() for d in c]\n", True),
    ],
)
def test_a_name_is_bound_only_if_it_is_on_every_path(text, is_bound):
    source, at = parsed(text)
    assert scopes.is_bound("d", place_in(text)) == source.is_bound("d", at) == is_bound


@pytest.mark.parametrize(
    ("text", "home"),
    [
        ("def f(d):\n    use()\n", ast.FunctionDef),
        ("def f():\n    [(d := e) for e in c]\n    use()\n", ast.FunctionDef),
        ("def f():\n    try: use()\n    except E as d: ...\n", ast.FunctionDef),
        ("def f():\n    global d\n    d = use()\n", ast.Module),
        ("def f():\n    [d for d in c]\n    use()\n", ast.Module),
        ("class C:\n    d = 1\n    def f(self):\n        use()\n", ast.Module),
        ("class C:\n    d = 1\n    use()\n", ast.ClassDef),
        ("[use() for d in c]\n", ast.ListComp),
    ],
)
def test_a_name_belongs_to_the_scope_that_python_gives_it(text, home):
    assert type(scopes.home_of("d", place_in(text))) is home


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("d = 1\nd = (2, 3)\nuse()\n", cst.SimpleStatementLine, "2, 3"),
        ("é = '🔥'; e, d = 1, 2\r\nuse()\r\n", cst.SimpleStatementLine, "2"),
        ("e, d = f()\nuse()\n", cst.SimpleStatementLine, None),
        ("if c: d = 1\nelse: d = 2\nuse()\n", cst.If, None),
        ("def f(*d: int):\n\tuse()\n", cst.Param, None),
        ("for e, (d, *g) in c:\n    use()\n", cst.For, None),
        ("with c as d:\n    use()\n", cst.WithItem, None),
        ("[use() for e in c for d in e]\n", cst.CompFor, None),
        (
            "type T = int\ndef f[U](c):\n    d = 1\n    print(f'{c['é']}', use())\n",
            cst.SimpleStatementLine,
            "1",
        ),
    ],
)
def test_the_nearest_sure_binding_is_found_with_its_value(text, kind, value):
    source, at = parsed(text)
    found = source.definition("d", at)
    assert (type(found.node), found.value and source.code(found.value)) == (kind, value)


@pytest.mark.parametrize("text", ["d = 1\ndef f():\n    use()\n", "d = 0\nd = 1; use()\n"])
def test_no_binding_is_given_from_another_function_or_the_same_line(text):
    source, at = parsed(text)
    assert source.definition("d", at) is None


@pytest.mark.parametrize(
    ("line", "is_assigned", "is_written"),
    [
        ("e = d.abs(); e.__len__()", False, False),
        ("[d for d in c]", False, False),
        ("e = 1; d = 2", True, False),
        ("for d in c: pass", True, False),
        ("d += 1", True, True),
        ("e, d[0] = 1, 2", False, True),
        ("d.data.zero_()", False, True),
    ],
)
def test_a_new_value_is_told_from_a_write_to_the_old_one(line, is_assigned, is_written):
    source = ParsedFile(f"d += 1\n{line}\nd += 1\n")
    within = source.module.body[1]
    assert (source.is_assigned("d", within), source.is_written_in_place("d", within)) == (
        is_assigned,
        is_written,
    )


def test_only_an_import_that_surely_holds_is_used():
    header = "import a as b, c, d\nfrom e import f\nc = 1\nif b:\n    import g\n"
    assert scopes.imported_at(place_in(f"{header}def h(d):\n    use()\n")) == {"b": "a", "f": "e.f"}


def test_a_stand_in_for_a_missing_package_does_not_keep_its_name():
    text = "try:\n    import torch\nexcept ImportError:\n    torch = None\nuse()\n"
    assert scopes.spelling("torch.device", place_in(text)) == ("torch.device", "torch")


@pytest.mark.parametrize(
    "text",
    [
        "d = 1\nclass C:\n    d = 2\n    def f(self):\n        ask(d)\n",
        "d = 1\nclass C:\n    d = ask(d)\nd = 2\n",
        "d = 1\ndef f(d=ask(d)): ...\n",
        "d = 1\n[d for d in ask(d)]\n",
    ],
)
def test_a_read_is_not_given_the_value_of_a_scope_that_it_cannot_see(asked, text):
    project, read = asked(text)
    assert [each.lineno for each in writers(project.code, read)] == [1]
