"""Edits to bytes, diffs and atomic writes, for source files and notebooks."""

from devfix.source.patching.edits import apply_edits, splice
from devfix.source.patching.files import patched_files, unified_patch, write_files
from devfix.source.patching.lines import LineReplacement, line_replacements
from devfix.source.patching.reading import is_cell, read_source, split_cell, split_lines
from devfix.source.patching.signals import uninterrupted
from devfix.source.patching.unified import file_patch

__all__ = [
    "LineReplacement",
    "apply_edits",
    "file_patch",
    "is_cell",
    "line_replacements",
    "patched_files",
    "read_source",
    "splice",
    "split_cell",
    "split_lines",
    "unified_patch",
    "uninterrupted",
    "write_files",
]
