"""Prints what a program can see of how it was started, then fails two calls deep."""

import os
import sys

print(sys.argv, sys.orig_argv[1:], os.getcwd())
print(sys.path)
print(__name__, __file__, __package__, __spec__ and __spec__.name, type(__loader__).__name__)
print(sorted(globals()), sys.modules["__main__"].__dict__ is globals())
print(repr(sys.stdin.read()), sys.stdin.name, sys.stdin.mode, sys.stdin.seekable(), sys.stdin.isatty())
print("torch" in sys.modules, "codemods" in sys.modules, "libcst" in sys.modules, flush=True)


def fail():
    open("no/such/file")  # noqa: SIM115


if "exit" in sys.argv:
    sys.exit(7)
fail()
