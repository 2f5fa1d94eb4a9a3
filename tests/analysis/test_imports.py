"""What imports mean, which files they join, and when the answer is Unknown."""

import ast

import pytest

from devfix.analysis.code import MAX_FILES_PER_NAME, Code
from devfix.analysis.imports import Imports, imports_in, quick_imports
from devfix.analysis.parsing import parse_source
from devfix.analysis.unknown import Unknown
from devfix.analysis.workspace import Workspace
from devfix.source.listing import MAX_FILES
from devfix.source.text import Source
from devfix.trace.model import Trace

USES_LIB = "from lib import scale\nscale(1)\n"


def resolved(files):
    return Imports(files, files.get, lambda path: list(imports_in(parse_source(path, files[path]))))


@pytest.fixture
def calls_of_scale(tmp_path):
    """In a project where only `lib.py` ran. Gives the files that have one, or Unknown."""

    def search(files):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        workspace = Workspace({"lib.py": Source("def scale(x): ...\n")}, root=tmp_path)
        code = Code(workspace, Trace(), workspace.linked_to(["lib.py"]))
        found = code.all_named("scale", ast.Call)
        return found if isinstance(found, Unknown) else sorted(map(code.path_of, found))

    return search


def test_what_each_name_stands_for():
    text = "import os.path, torch.nn as nn\nfrom . import a\ndef f():\n    from ..b import c as d\n"
    assert resolved({"m.py": text}).aliases("m.py") == {"os": "os", "nn": "torch.nn", "a": ".a", "d": "..b.c"}


@pytest.mark.parametrize(
    ("module", "importer", "expected"),
    [
        ("torch", "main.py", ""),
        ("numpy", "main.py", ""),
        ("twice", "main.py", ""),
        ("....utils", "a/main.py", ""),
        ("utils", "a/main.py", "a/utils.py"),
        ("utils", "b/main.py", "utils.py"),
        ("..utils", "a/main.py", "utils.py"),
        ("pkg", "main.py", "src/pkg/__init__.py"),
        (".", "src/pkg/net.py", "src/pkg/__init__.py"),
        ("pkg.net", "main.py", "src/pkg/net.py"),
        ("once", "main.py", "b/once.py"),
    ],
)
def test_the_file_that_an_import_means(module, importer, expected):
    files = ["utils.py", "a/utils.py", "a/twice.py", "b/twice.py", "b/once.py", "b/torch.py"]
    files += ["src/pkg/__init__.py", "src/pkg/net.py"]
    assert resolved(dict.fromkeys(files, "")).file_of(module, importer) == expected


def test_programs_that_share_a_module():
    imports = resolved(
        {"a.py": "import b, c", "b.py": "import a", "c.py": "", "d.py": "import c", "e.py": ""}
    )
    assert imports.all_imports_of("b.py") == imports.program("b.py") == {"a.py", "b.py", "c.py"}
    assert imports.program("c.py") == {"a.py", "b.py", "c.py", "d.py"}
    assert imports.importers("c.py") == ["a.py", "d.py"]


def test_a_star_is_followed_to_the_end():
    files = {f"m{index}.py": f"from m{index - 1} import *" for index in (1, 2, 3)}
    imports = resolved(files | {"m0.py": "", "plain.py": "import m0"})
    assert imports.star_importers("m0.py") == list(files)
    assert imports.starred_by("m1.py") == ["m0.py"]


def test_cells_share_their_imports_but_for_one_that_writes_a_module():
    cells = {"n.ipynb#10": "", "n.ipynb#2": "import net", "n.ipynb#1": "%%writefile net.py\nimport os"}
    imports = resolved(cells)
    assert imports.cells_sharing_globals("n.ipynb#10") == ["n.ipynb#2", "n.ipynb#10"]
    assert imports.aliases("n.ipynb#10") == {"net": "net"}
    assert imports.file_of("net", "n.ipynb#2") == "n.ipynb#1"
    assert imports.linked_to("n.ipynb#10") == set(cells)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# from data import f", ""),
        ("from torch.utils import data", ""),
        ("import data", ""),
        ("import data\nprint(data)", "data.py"),
        ("from utils import f", "a/utils.py"),
        ("sys.path.insert(0, other)\nfrom utils import f", "a/utils.py b/utils.py"),
        ("from . import (\n    utils,\n)", "a/utils.py"),
        ("from models import create", "models/__init__.py models/deep/net.py"),
        ("from name_of_the_root.data import f", "data.py"),
    ],
)
def test_the_files_that_an_import_joins(text, expected):
    others = ["data.py", "a/utils.py", "b/utils.py", "models/__init__.py", "models/deep/net.py"]
    imports = resolved(dict.fromkeys(others, "") | {"a/main.py": text})
    assert imports.linked_to("a/main.py") == {"a/main.py", *expected.split()}


@pytest.mark.parametrize(
    "text",
    [
        "def f(): ...\n",
        "import a\ndef f():\n    import b\ndef g(): ...\n",
        "import a\ndef f(): ...\nif f(): import b\ndef g(): ...\n",
        "def f(): ...\nx = 1; from a import b\ndef g(): ...\n",
        "def f(): ...\nfrom a \\\n    import b\ndef g(): ...\n",
        'import a\nx = """\ndef f(): ...\n"""\n',
        "from a import (  # not (b)\n    c,\n)\nimport d, \\\n    e  # import f\n",
        '"""\nimport this and that\n"""\nimport a; import b\n',
        "# a comment \\\nimport a\n",
        "def f(): ...\rimport a\rdef g(): ...\r",
    ],
)
def test_the_quick_parse_misses_no_import(text):
    quick, whole = quick_imports("m.py", text), imports_in(ast.parse(text))
    assert list(map(ast.dump, quick)) == list(map(ast.dump, whole))


def test_the_quick_parse_needs_no_more_than_the_imports():
    assert len(quick_imports("m.py", "print 1\nimport a\n")) == 1


def test_a_name_is_found_in_the_whole_project_but_not_in_another_program(calls_of_scale):
    files = {"tools/reports/report.py": USES_LIB, "other.py": "def scale(x): ...\nscale(1)\n"}
    assert calls_of_scale(files) == ["tools/reports/report.py"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({f"m{index}.py": USES_LIB for index in range(MAX_FILES_PER_NAME)}, "looked for in only"),
        ({f"m{index}.py": "" for index in range(MAX_FILES + 1)}, "files that did not run"),
        ({"old.py": USES_LIB + "def f():\n    print 1\n"}, "cannot be parsed"),
        ({"old.py": "from lib import\n"}, "imports are not known"),
        ({"run.py": "importlib.import_module(name).scale(1)\n"}, "as it runs"),
        ({"run.py": "import lib\n"}, "only one of the two"),
    ],
)
def test_a_search_that_may_have_missed_something_says_so(calls_of_scale, files, reason):
    answer = calls_of_scale(files)
    assert answer.path in files and reason in answer.reason


def test_with_no_root_the_rest_of_the_project_is_unknown():
    assert isinstance(Workspace({"lib.py": Source("")}).unknown_beyond(frozenset({"lib.py"})), Unknown)
