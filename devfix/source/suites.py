"""What is a test. It needs only the standard library, so the runtime shares it."""

import ast
import re
import warnings
from pathlib import PurePosixPath

_FOLDER = re.compile(
    r"_*((unit|integration)_?)?(tests?|testing)_*|\w+_tests|tests_\w+|test_(utils?|helpers?)"
)
_HELPER = re.compile(r"conftest|_?(tests|testing)|_?test(ing)?_?(utils?|helpers?|common|tools|data|base)")
_TEST_FILE = re.compile(r"(tests?([_\d]\w*)?|.*_tests?)\.py")
_DEFINES_TEST = re.compile(r"^[ \t]*(async )?def test|^class \w+\(.*Test", re.MULTILINE)
_IMPORTS_FRAMEWORK = re.compile(
    r"^[ \t]*(import|from) (pytest|hypothesis|absl\.testing|unittest(?!\.mock| import mock\s*$))\b",
    re.MULTILINE,
)
_RUNNER = re.compile(r"(?<![a-z])test|tests|(py|unit|doc|self|smoke)test|^[tn]ox$")


def is_test(path: str, text: str) -> bool:
    """Whether it surely is one. In a research repository, `test.py` and `test/` often evaluate a model."""
    file = PurePosixPath(path)
    if "tests" in file.parts[:-1] or file.name == "conftest.py":
        return True
    is_named = _is_in_test_folder(file) or _TEST_FILE.fullmatch(file.name)
    return bool(is_named and (_IMPORTS_FRAMEWORK.search(text) or _leaves_tests_to_a_runner(text)))


def is_test_code(path: str, text: str) -> bool:
    """Wider than `is_test`: also a test's helpers, and tests that their own file calls."""
    file = PurePosixPath(path)
    if _is_in_test_folder(file) or _HELPER.fullmatch(file.stem):
        return True
    # A name is not enough: `test_time_pool.py` may be a layer.
    if _TEST_FILE.fullmatch(file.name) and _DEFINES_TEST.search(text):
        return True
    return "test" in file.stem and bool(_IMPORTS_FRAMEWORK.search(text))


def runs_tests(word: str) -> bool:
    """Whether a word of a command names a test runner, or a script or module of tests."""
    file = PurePosixPath(word)
    if file.suffix == ".py" and not file.is_absolute() and _is_in_test_folder(file):
        return True
    return bool(_RUNNER.search(file.name.removesuffix(".py")))


def _is_in_test_folder(file: PurePosixPath) -> bool:
    return any(map(_FOLDER.fullmatch, file.parts[:-1]))


def _leaves_tests_to_a_runner(text: str) -> bool:
    """Whether it defines tests, and uses none of them itself."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return False
    tests = set(map(_test_defined_by, tree.body)) - {""}
    return bool(tests) and not any(isinstance(each, ast.Name) and each.id in tests for each in ast.walk(tree))


def _test_defined_by(statement: ast.stmt) -> str:
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) if name.startswith("test_"):
            return name
        # With a base class it may be a model that has a `test_step`.
        case ast.ClassDef(name, bases=[], body=body) if name.startswith("Test"):
            return name if any(map(_test_defined_by, body)) else ""
    return ""
