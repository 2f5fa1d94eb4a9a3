"""The values of a setting that are worth a try."""

import re
from collections.abc import Iterator, Sequence

from devfix.trace.records import Setting, Value

NAMES_A_DEVICE = re.compile(r"(?i)cuda|cpu|gpu|device|accel")
_OTHER_HARDWARE = re.compile(r"(?i)(?<![a-z])(mps|[xtnh]pu|xla)(?![a-z])")
_LOADS = re.compile(
    r"(?i)resume|restore|load(?!_?conf)|ckpt|checkpoint|snapshot|weights|pretrain|init|model_?(path|file)"
)
_NEW_FILE = "devfix-output"
_NAMES_A_FILE = re.compile(r"(?i)path|file|dir|folder|save|out|export|log")


def values_for(setting: Setting, constants: Sequence[object], checkpoints: Sequence[str]) -> list[Value]:
    """`constants` are those of the conditions on it. `checkpoints` are the files that the first run saved."""
    found = dict.fromkeys(_candidates(setting, constants, checkpoints))
    return [each for each in found if not _OTHER_HARDWARE.search(f"{setting.name} {each}")]


def _candidates(setting: Setting, constants: Sequence[object], checkpoints: Sequence[str]) -> Iterator[Value]:
    numbers = [each for each in constants if isinstance(each, int | float) and not isinstance(each, bool)]
    if setting.choices:
        yield from setting.choices
    elif setting.type == "int":
        yield from (int(each) + step for each in (*numbers, 0) if abs(each) < 2**31 for step in (1, 0, -1))
    elif setting.type == "float":
        yield from (round(each + step, 9) for each in (*numbers, 0.0) for step in (0.1, 0.0, -0.1))
    else:
        words = [each for each in constants if isinstance(each, str) and each.isprintable() and each]
        yield from words
        if _LOADS.search(setting.name):
            yield from checkpoints
        if _NAMES_A_FILE.search(setting.name) and setting.style != "variable":
            yield from [_NEW_FILE] * (not _LOADS.search(setting.name))
        elif not words or setting.style == "variable":
            yield from (str(each + 1) for each in (*numbers, 0))
    if setting.style == "option" and not setting.is_required:
        yield setting.default
