"""Does seeded random things to the files in each given folder, and logs every result."""

import errno
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

NAMES = ["a", "b", "c", "link"]
STEPS = 60


def write(path, mode):
    with open(path, mode) as file:
        file.write(mode)
        return file.name


def via_temporary_folder(path):
    descriptor, name = tempfile.mkstemp()
    os.write(descriptor, b"moved in")
    os.close(descriptor)
    try:
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)


def inside(path):
    start = os.getcwd()
    os.chdir(path)
    try:
        return os.path.relpath(os.getcwd(), start), sorted(os.listdir()), sorted(os.listdir("."))
    finally:
        os.chdir(start)


OPERATIONS = {
    "read": lambda a, b: Path(a).read_text(),
    "write": lambda a, b: write(a, "w"),
    "append": lambda a, b: write(a, "a"),
    "update": lambda a, b: write(a, "r+"),
    "create": lambda a, b: write(a, "x"),
    "truncate": lambda a, b: os.truncate(a, 2),
    "mkdir": lambda a, b: os.mkdir(a),
    "makedirs": lambda a, b: os.makedirs(a, exist_ok=True),
    "remove": lambda a, b: os.remove(a),
    "rmdir": lambda a, b: os.rmdir(a),
    "rmtree": lambda a, b: shutil.rmtree(a),
    "rename": lambda a, b: os.rename(a, b),
    "replace": lambda a, b: str(Path(a).replace(b)),
    "move in": lambda a, b: via_temporary_folder(a),
    "copy": lambda a, b: shutil.copy2(a, b),
    "symlink": lambda a, b: os.symlink(os.path.basename(a), b),
    "listdir": lambda a, b: sorted(os.listdir(os.fsencode(a))),
    "glob": lambda a, b: sorted(map(str, Path(a).glob("*"))),
    "chdir": lambda a, b: inside(a),
    "kinds": lambda a, b: (os.path.isfile(a), os.path.isdir(a), os.path.islink(a), os.access(a, os.R_OK)),
    "realpath": lambda a, b: os.path.relpath(os.path.realpath(a)),
}


def describe(path):
    if os.path.islink(path):
        return "-> " + os.readlink(path)
    return Path(path).read_text() if os.path.isfile(path) else "folder"


def tree():
    found = (
        os.path.join(parent, name) for parent, folders, files in os.walk(".") for name in folders + files
    )
    return sorted((path, describe(path)) for path in found)


def exercise(seed):
    chance = random.Random(seed)
    for _ in range(STEPS):
        name = chance.choice(list(OPERATIONS))
        a, b = ("/".join(chance.choices(NAMES, k=chance.choice([1, 1, 2, 2, 3]))) for _ in "ab")
        try:
            result = OPERATIONS[name](a, b)
        except OSError as error:
            # With two faults in one call, which is named varies among systems too.
            exact = error.errno and name not in ("rename", "replace")
            result = (errno.errorcode[error.errno], error.filename) if exact else "failed"
            result = "failed" if name == "move in" else result
        print(seed, name, a, b, result)
    print(seed, tree())


if __name__ == "__main__":
    for folder in sorted(Path(sys.argv[1]).absolute().iterdir()):
        os.chdir(folder)
        exercise(folder.name)
