"""Checks that each program which passes under plain Python with no GPU also passes with `--gpus 0`."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ("benchmarks/corpus/programs/*/main.py", "tests/**/programs/*.py")


def passes(program: Path, *launcher: str, **variables: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(program.parent, Path(scratch, "project"))
        command = [sys.executable, *launcher, program.name]
        try:
            done = subprocess.run(
                command, cwd=folder, env=os.environ | variables, capture_output=True, timeout=120
            )
        except subprocess.TimeoutExpired:
            return False
        return done.returncode == 0


def outcome(program: Path) -> str:
    if not passes(program, CUDA_VISIBLE_DEVICES=""):
        return "fails anyway"
    return "passes" if passes(program, "-m", "devfix", "run", "--gpus", "0") else "DIFFERS"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    programs = sorted(each for pattern in PROGRAMS for each in ROOT.glob(pattern))
    with ThreadPoolExecutor(parser.parse_args().jobs) as pool:
        outcomes = dict(zip(programs, pool.map(outcome, programs), strict=True))
    differing = [each for each, found in outcomes.items() if found == "DIFFERS"]
    for program in differing:
        print(f"fails only with --gpus 0: {program.relative_to(ROOT)}")
    print(f"{len(programs)} programs: {[*outcomes.values()].count('passes')} pass, {len(differing)} differ")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
