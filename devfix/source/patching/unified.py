"""Unified diffs that both `git apply` and `patch -p1` accept."""

import difflib
import io
import os
import re

_NEEDS_ESCAPE = re.compile(rb'[\x00-\x1f\x7f"\\]')


def file_patch(file: str, before: bytes, after: bytes) -> bytes:
    if before == after:
        return b""
    old_name, new_name = _header_name(f"a/{file}"), _header_name(f"b/{file}")
    # Without the tab, patch ends a name at its first space.
    tab = b"\t" if " " in file else b""
    lines = difflib.diff_bytes(
        difflib.unified_diff,
        io.BytesIO(before).readlines(),
        io.BytesIO(after).readlines(),
        old_name + tab,
        new_name + tab,
    )
    body = (line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
    return b"diff --git %s %s\n" % (old_name, new_name) + b"".join(body)


def _header_name(name: str) -> bytes:
    raw = os.fsencode(name)
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"\\%03o" % match[0][0], raw)
    return raw if escaped == raw else b'"%s"' % escaped
