"""Tells a project's tests, and their helpers, from the library that they test."""

import re
from pathlib import PurePosixPath

_FOLDER = re.compile(
    r"_*((unit|integration)_?)?(tests?|testing)_*|\w+_tests|tests_\w+|test_(utils?|helpers?)"
)
_HELPER = re.compile(r"conftest|_?(tests|testing)|_?test(ing)?_?(utils?|helpers?|common|tools|data|base)")
_TEST_FILE = re.compile(r"test\w*|\w+_tests?")
_DEFINES_TEST = re.compile(r"^\s*(async )?def test|^class \w*Test", re.MULTILINE)
_IMPORTS_FRAMEWORK = re.compile(
    r"^((import|from) (pytest|hypothesis)\b|import unittest\s*$|from unittest import .*TestCase)",
    re.MULTILINE,
)


def is_test_code(path: str, text: str) -> bool:
    """A name is not enough: `test_time_pool.py` may be a layer."""
    file = PurePosixPath(path)
    if any(map(_FOLDER.fullmatch, file.parts[:-1])) or _HELPER.fullmatch(file.stem):
        return True
    if _TEST_FILE.fullmatch(file.stem):
        return bool(_DEFINES_TEST.search(text) or _IMPORTS_FRAMEWORK.search(text))
    return bool(_IMPORTS_FRAMEWORK.search(text)) and "test" in file.stem
