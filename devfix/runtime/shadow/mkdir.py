"""The `mkdir` command, in Python so that the shadow applies. Its first argument is the real command."""

import os
import sys


def main(real: str, *arguments: str) -> int:
    parents = "-p" in arguments or "--parents" in arguments
    names = [argument for argument in arguments if argument not in ("-p", "--parents")]
    if not names or any(name.startswith("-") for name in names):
        os.execv(real, ["mkdir", *arguments])
    status = 0
    for name in names:
        try:
            if parents:
                os.makedirs(name, exist_ok=True)
            else:
                os.mkdir(name)
        except OSError as error:
            print(f"mkdir: cannot create directory '{name}': {error.strerror}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
