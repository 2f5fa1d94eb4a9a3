"""A correct program: `drive.py LIBRARY SCENARIO...` runs those scenarios on the second of two GPUs."""

import sys

from scenarios import run

library, *names = sys.argv[1:]
for name in names:
    run(library, name, "cuda:1")
print("ok")
