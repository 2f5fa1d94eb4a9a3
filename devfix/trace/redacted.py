"""Takes secrets out of records. The other fields name code and devices, which a fix needs as they are."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from devfix.common.redaction import Secrets
from devfix.trace.model import Trace
from devfix.trace.records import Outcome, Record

_FREE_TEXT = ("error", "traceback", "message", "command")
_NAMES_OF_TESTS = ("name", "worker")
"""They hold the tests' parameters. Runs choose tests by them, so only a stored trace has them redacted."""


def while_running(record: Record) -> Record:
    """For the program's own process, which alone knows the secrets that it has loaded."""
    has_text = any(getattr(record, name, None) for name in _FREE_TEXT)
    return _redacted(record, Secrets(), _FREE_TEXT) if has_text else record


def for_storing(trace: Trace) -> Trace:
    secrets = Secrets((each.command for each in trace.all(Outcome)), folder=Path.cwd())
    return Trace(_redacted(each, secrets, (*_FREE_TEXT, *_NAMES_OF_TESTS)) for each in trace)


def _redacted(record: Record, secrets: Secrets, fields: Iterable[str]) -> Record:
    changes: dict[str, Any] = {
        name: secrets.redact(value) if isinstance(value, str) else secrets.redact_command(value)
        for name in fields
        if (value := getattr(record, name, None))
    }
    return dataclasses.replace(record, **changes) if changes else record
