"""Has the system deny the writes that the shadow folder does not catch."""

import functools
import os
import struct
import subprocess
import sys
from collections.abc import Sequence

from devfix.runtime.sandbox.kernel.libc import forgo_new_privileges, system_call

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"

# From <linux/landlock.h>. The call numbers are the same on every architecture that torch supports.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _RULE_PATH_BENEATH = 1
_WRITE_FILE = 1 << 1
_REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
_REFER = 1 << 13  # From version 2.
_TRUNCATE = 1 << 14  # From version 3.
_SCOPE_SIGNAL = 1 << 1  # From version 6.


@functools.cache
def available() -> bool:
    if sys.platform == "darwin":
        # It fails inside another sandbox.
        trial = [_SANDBOX_EXEC, "-p", sandbox_profile(["/dev"]), "/usr/bin/true"]
        return os.path.exists(_SANDBOX_EXEC) and subprocess.run(trial, capture_output=True).returncode == 0
    return _landlock_version() > 0


def confine(writable: Sequence[str]) -> list[str]:
    """Deny writes outside these folders, for this process and all that it starts.

    Where a process cannot do that to itself, returns the words to put before its command.
    """
    if not available():
        return []
    if sys.platform == "darwin":
        return [_SANDBOX_EXEC, "-p", sandbox_profile(writable)]
    _landlock(writable)
    return []


def sandbox_profile(writable: Sequence[str]) -> str:
    quoted = (folder.replace("\\", "\\\\").replace('"', '\\"') for folder in writable)
    folders = " ".join(f'(subpath "{folder}")' for folder in quoted)
    return f"(version 1) (allow default) (deny file-write*) (allow file-write* {folders})"


def _landlock_version() -> int:
    try:
        return system_call(_CREATE_RULESET, None, 0, _ASK_VERSION) if sys.platform == "linux" else 0
    except OSError:
        return 0


def _landlock(writable: Sequence[str]) -> None:
    version = _landlock_version()
    rights = (
        _WRITE_FILE | _REMOVE_AND_MAKE | (_REFER if version >= 2 else 0) | (_TRUNCATE if version >= 3 else 0)
    )
    # Where it can, it also keeps a `pkill` from the user's other jobs. Older kernels accept the zeros.
    rules = struct.pack("=QQQ", rights, 0, _SCOPE_SIGNAL if version >= 6 else 0)
    ruleset = system_call(_CREATE_RULESET, rules, len(rules), 0)
    for folder in writable:
        descriptor = os.open(folder, os.O_PATH)
        system_call(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    forgo_new_privileges()
    system_call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
