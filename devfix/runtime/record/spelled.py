"""The names and strings that stand in the code. Any other is the program's data, and stays out of a trace."""

import functools
import linecache
import re
import types

from devfix.trace.hidden import hidden_name

_WORD = re.compile(r"\w+")
# A lookahead, since an apostrophe before a string would otherwise pair with its opening quote.
_STRING = re.compile(r"""(['"])(?=(.{,200}?)\1)""")
_in_project: set[str] = set()
_files: set[str] = set()


def read_text(text: str) -> None:
    _in_project.update(_WORD.findall(text), (string for _, string in _STRING.findall(text)))


def read_file_of(frame: types.FrameType) -> None:
    if (filename := frame.f_code.co_filename) not in _files:
        _files.add(filename)
        read_text("".join(linecache.getlines(filename, frame.f_globals)))


def is_spelled(name: str) -> bool:
    return name in _in_project


def key_name(key: str, position: int) -> str:
    return key if is_spelled(key) else hidden_name(position)


def attribute_name(kind: type, name: str, position: int) -> str:
    """`SimpleNamespace(**row)` and `setattr` make attributes of data."""
    return name if is_spelled(name) or name in _named_by(kind) else hidden_name(position)


@functools.lru_cache(maxsize=1024)
def _named_by(kind: type) -> frozenset[str]:
    members = [vars(base) for base in kind.__mro__]
    functions = (each for names in members for each in list(names.values()))
    used = (each.__code__.co_names for each in functions if type(each) is types.FunctionType)
    return frozenset().union(*members, *used, *(names.get("__annotations__") or () for names in members))
