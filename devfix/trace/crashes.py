"""Says which error really ended a process, where a library has wrapped it in one of its own."""

import linecache
import re
import traceback

from devfix.common.redaction import Secrets
from devfix.trace.records import Crash, Frame

_QUOTED_ERROR = re.compile(r"^Traceback \(most recent call last\):\n(?: .*\n)+(\S.*)", re.MULTILINE)
_MISSED_KEY = re.compile(r"""KeyError: (['"])(.*)\1""")
_PLACE = re.compile(r'^ +File "(.+)", line (\d+)', re.MULTILINE)
_LONGEST_ERROR = 500
_MOST_FRAMES = 60


def crash_of(error: BaseException, frames: tuple[Frame, ...] = ()) -> Crash:
    cause = root_cause(error)
    # `torch.multiprocessing.spawn` quotes the traceback of the process that failed.
    quoted = _QUOTED_ERROR.findall(str(cause))
    if quoted:
        summary = Secrets(error=cause).shortened(_without_data(quoted[-1], str(cause)), _LONGEST_ERROR)
    else:
        summary = summary_of(cause)
    return Crash(summary, frames, _bare_traceback(error), is_echo=bool(quoted))


def root_cause(error: BaseException) -> BaseException:
    """Hydra, for one, raises "Error in call to target:" from the real error."""
    cause = error.__cause__
    is_wrapper = str(error).strip().partition("\n")[0].endswith(":")
    return root_cause(cause) if cause is not None and is_wrapper and cause.__traceback__ else error


def summary_of(error: BaseException) -> str:
    """The type and the first line, with the next if the first only introduces it. It holds no secret."""
    secrets = Secrets(error=error)
    lines = [line.strip() for line in secrets.redact(str(error)).splitlines() if line.strip()]
    said = " ".join(lines[: 2 if lines and lines[0].endswith(":") else 1])
    summary = f"{type(error).__name__}: {said}" if said else type(error).__name__
    return secrets.shortened(_without_data(summary, _bare_traceback(error)), _LONGEST_ERROR)


def _without_data(summary: str, places: str) -> str:
    """A `KeyError` keeps its key only if that stands in one of the files of the traceback `places`."""
    missed = _MISSED_KEY.fullmatch(summary)
    lines = _PLACE.findall(places) if missed else []
    if not (missed and lines):
        return summary
    is_sentence = " " in missed[2] and "raise" in linecache.getline(lines[-1][0], int(lines[-1][1]))
    texts = ("".join(linecache.getlines(file)) for file in {file for file, _ in lines})
    is_shown = is_sentence or any(missed[2] in text for text in texts)
    return summary if is_shown else "KeyError: a key from the program's data"


def _bare_traceback(error: BaseException) -> str:
    """Where it was raised. Messages and lines of source may hold anything, and no finding needs them."""
    places = [
        f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}\n'
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return "".join(places[-_MOST_FRAMES:]) + type(error).__name__
