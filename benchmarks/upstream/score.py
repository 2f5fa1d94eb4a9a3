#!/usr/bin/env python3
"""Scores the `devfix` on PATH against device bugs in released libraries.

    score.py [CASE_FOLDER ...] [--need PERCENT]

Each buggy release is installed from PyPI and copied beside its driver, as a maintainer's checkout would be.
A case counts when the driver passes after `devfix fix --apply --unsafe` and the patch
edits the library, not the driver.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "devfix-upstream"


def installed(requirement: str) -> Path:
    target = CACHE / requirement.replace("==", "-")
    if not target.exists():
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--no-compile",
            "--target",
            str(target),
        ]
        subprocess.run([*pip, requirement], check=True, capture_output=True)
    return target


def score(case: Path, work: Path) -> str:
    facts = json.loads((case / "case.json").read_text())
    original = installed(facts["package"])
    shutil.copytree(original, work)
    shutil.copyfile(case / "main.py", work / "main.py")
    needs = facts["needs"] + facts.get("needs_compiled", [])
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(str(installed(need)) for need in needs)}
    for command in (["fix", "--apply", "--unsafe"], ["run"]):
        done = subprocess.run(
            ["devfix", *command, "--gpus", str(facts["gpus"]), "main.py"],
            cwd=work,
            env=env,
            capture_output=True,
            text=True,
        )
    if done.returncode or "ok" not in done.stdout.split():
        return "UNFIXED"
    if (work / "main.py").read_bytes() != (case / "main.py").read_bytes():
        return "DRIVER EDITED"
    same = any((work / name).read_bytes() != (original / name).read_bytes() for name in facts["files"])
    return "fixed in the maintainers' file" if same else "fixed elsewhere"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", type=Path)
    parser.add_argument("--need", type=float, default=100)
    options = parser.parse_args()
    cases = options.cases or sorted(p.parent for p in Path(__file__).parent.glob("*/case.json"))
    fixed = 0
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            verdict = score(case, Path(scratch) / "checkout")
        print(f"{case.name:45} {verdict}", flush=True)
        fixed += verdict.startswith("fixed")
    print(f"fixed {fixed}/{len(cases)}")
    sys.exit(100 * fixed < options.need * len(cases))


if __name__ == "__main__":
    main()
