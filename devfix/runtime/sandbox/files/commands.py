"""The common file commands, in Python so that the shadow applies. Its first argument is the real command.

With an option that is not known here, the real command runs, and the system denies its writes.
"""

import contextlib
import errno
import getopt
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from devfix.runtime.sandbox.files import calls

Options = set[str]
_LONG_OPTIONS = {"--parents": "-p", "--recursive": "-r", "--force": "-f", "--append": "-a"}


def mkdir(options: Options, name: str) -> None:
    if "p" in options:
        os.makedirs(name, exist_ok=True)
    else:
        os.mkdir(name)


def touch(_: Options, name: str) -> None:
    Path(name).touch()


def rm(options: Options, name: str) -> None:
    if "f" in options and not os.path.lexists(name):
        return
    if os.path.basename(name.rstrip("/")) in ("", ".", ".."):
        raise OSError(errno.EINVAL, "refusing to remove", name)
    is_tree = options & set("rR") and os.path.isdir(name) and not os.path.islink(name)
    (shutil.rmtree if is_tree else os.remove)(name)


def cp(options: Options, source: str, target: str) -> None:
    if options & set("rRa") and os.path.isdir(source):
        if Path(target).resolve().is_relative_to(Path(source).resolve()):
            raise OSError(errno.EINVAL, "cannot copy a folder into itself", source)
        shutil.copytree(source, target, symlinks=True, copy_function=_copy, dirs_exist_ok=True)
    else:
        _copy(source, target)


def mv(_: Options, source: str, target: str) -> None:
    try:
        os.replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        shutil.move(source, target)


def ln(options: Options, source: str, target: str) -> None:
    if "f" in options and os.path.lexists(target):
        os.remove(target)
    (os.symlink if "s" in options else os.link)(source, target)


def tee(options: Options, names: list[str]) -> int:
    status = 0
    with contextlib.ExitStack() as stack:
        sinks: list[BinaryIO] = [sys.stdout.buffer]
        for name in names:
            try:
                sinks.append(stack.enter_context(open(name, "ab" if "a" in options else "wb")))
            except OSError as error:
                status = _complain("tee", error)
        with contextlib.suppress(BrokenPipeError, KeyboardInterrupt):
            while chunk := os.read(0, 65536):
                for sink in sinks:
                    sink.write(chunk)
                    sink.flush()
    return status


_OPTIONS = {"mkdir": "p", "touch": "", "rm": "rRf", "cp": "rRafp", "mv": "f", "ln": "sfn", "tee": "a"}
_FOR_EACH_NAME: dict[str, Callable[[Options, str], None]] = {"mkdir": mkdir, "touch": touch, "rm": rm}
_TO_LAST_NAME: dict[str, Callable[[Options, str, str], None]] = {"cp": cp, "mv": mv, "ln": ln}


def main(real: str, *arguments: str) -> int:
    command = os.path.basename(real)
    try:
        given, names = getopt.gnu_getopt([_LONG_OPTIONS.get(w, w) for w in arguments], _OPTIONS[command])
    except getopt.GetoptError:
        given, names = [], []
    if len(names) < (2 if command in _TO_LAST_NAME else 1) or not any(map(_is_shadowed, names)):
        os.execv(real, [command, *arguments])
    options = {option[1] for option, _ in given}
    if command == "tee":
        return tee(options, names)
    run: Callable[..., None] = _TO_LAST_NAME.get(command) or _FOR_EACH_NAME[command]
    status = 0
    for paths in _pairs(options, names) if command in _TO_LAST_NAME else zip(names):
        try:
            run(options, *paths)
        except OSError as error:
            status = _complain(command, error)
    return status


def _pairs(options: Options, names: list[str]) -> Iterator[tuple[str, str]]:
    *sources, target = names
    is_folder = os.path.isdir(target) and not ("n" in options and os.path.islink(target))
    for source in sources:
        inside = os.path.join(target, os.path.basename(source.rstrip("/")))
        yield source, inside if is_folder or len(sources) > 1 else target


def _is_shadowed(name: str) -> bool:
    overlay = calls.overlay()
    try:
        return overlay is not None and not overlay.is_direct(overlay.locate(name, follow=False))
    except OSError:
        return False


def _copy(source: str, target: str) -> None:
    """A link to a real file is as good as a copy in the shadow, and spares copying a data set."""
    overlay = calls.overlay()
    if overlay and os.path.isfile(source) and not os.path.lexists(target) and _is_shadowed(target):
        place = overlay.locate(source)
        if not place.upper_mode and not overlay.is_direct(place):
            os.link(source, target)
            return
    shutil.copy(source, target)


def _complain(command: str, error: OSError) -> int:
    print(f"{command}: {error}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
