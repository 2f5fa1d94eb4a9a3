"""Under `--lift`, which files are the caller: the tests and their helpers, or the entry file.

They do not count as the project's, so they get no findings and no edits.
"""

import contextlib
import os
import sys

from devfix.source.suites import is_test_code

files: set[str] = set()
"""The names under which the caller's code was compiled. Empty unless the program is lifted."""
_is_lifting = False


def look_for_callers() -> None:
    global _is_lifting
    _is_lifting = True


def is_caller(filename: str, path: str) -> bool:
    """`path` is the file's path from the root, or empty if it lies outside the project."""
    if _is_lifting and filename not in files and (_is_entry(filename, path) or _is_test(filename, path)):
        files.add(filename)
    return filename in files


def _is_entry(filename: str, path: str) -> bool:
    """Outside the project it is a runner, such as `pytest`."""
    if not path or not sys.argv:
        return False
    if sys.argv[0] == "-m":  # Python is still looking for the module.
        given = sys.orig_argv[-len(sys.argv)].removeprefix("-m")
        stem = os.path.splitext(filename)[0].removesuffix(os.sep + "__main__")
        return stem.endswith(os.sep + given.replace(".", os.sep))
    return os.path.realpath(sys.argv[0]) == os.path.realpath(filename)


def _is_test(filename: str, path: str) -> bool:
    if path:
        with contextlib.suppress(OSError), open(filename, encoding="utf-8", errors="replace") as file:
            return is_test_code(path, file.read())
    return False
