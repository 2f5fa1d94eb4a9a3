"""Reads the strings that name a device: `"cuda"`, `"cuda:1"`, `f"cuda:{rank}"`."""

import ast
import re

from devfix.analysis.code import last_name
from devfix.common.device_names import GPU

_GPU_STRING = re.compile(rf"{GPU}(?::(\d+|\{{.+\}}))?")


def index_of(value: object) -> str | None:
    """None for what names no GPU, and an empty string for the current one."""
    match = _GPU_STRING.fullmatch(value) if isinstance(value, str) else None
    return (match[1] or "").strip("{}") if match else None


def spelled(node: ast.AST | None) -> str | None:
    """A string, or one that is put together from `cuda:` and an index."""
    match node:
        case ast.Constant(str(text)):
            return text
        case (
            ast.JoinedStr([ast.Constant("cuda:"), ast.FormattedValue(index)])
            | ast.BinOp(ast.Constant("cuda:%d" | "cuda:%s" | "cuda:%i"), ast.Mod(), index)
            | ast.BinOp(ast.Constant("cuda:"), ast.Add(), ast.Call(ast.Name("str"), [index]) | index)
            | ast.Call(ast.Attribute(ast.Constant("cuda:{}" | "cuda:{0}" | "cuda:{:d}"), "format"), [index])
        ):
            return on_index(index)
    return None


def on_index(index: ast.AST) -> str:
    if isinstance(index, ast.Call) and last_name(index) == "current_device":
        return GPU
    return f"{GPU}:{index.value!s}" if isinstance(index, ast.Constant) else f"{GPU}:{{{ast.unparse(index)}}}"
