#!/usr/bin/env python3
"""Scores the `devfix` on PATH against case folders, through its command line alone.

fixed        after `devfix fix --apply --unsafe`, the program passes each of the case's checks
matched      fixed, and the patch touches the places that the reference fix touches and is at most twice
             its size
lean         fixed, at most twice the reference's size, no transfer chained onto another, and at most 10%
             more bytes copied between devices than with the reference. Only with --need-lean
quiet        a correct program gets exit status 0 and no edit
flagged      a case marked needs_human is not fixed, and says so (exit status 1)
WRONG PATCH  an edit was written, a check fails, and no other bug in the case accounts for that

In case.json, `flags` go to devfix, `args` go to the program while devfix watches, and `checks` are the runs
that must print ok afterwards (with "gpus": 0, under plain python). `safe_only` leaves out --unsafe.
`uncounted` marks a program whose transfers are in child processes.
"""

import argparse
import difflib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHAINED = re.compile(r"\.(to|cuda|cpu)\([^()]*\)\.(to\((?!torch\.|dtype)|cuda\()")


def changes(before: Path, after: Path) -> tuple[list[tuple[Path, int, int]], int]:
    """The edited spans, in line numbers of `before`, and the number of lines edited."""
    spans, size = [], 0
    for old in sorted(before.rglob("*.py")):
        name = old.relative_to(before)
        matcher = difflib.SequenceMatcher(
            None, old.read_text().splitlines(), (after / name).read_text().splitlines()
        )
        for tag, i, j, k, m in matcher.get_opcodes():
            if tag != "equal":
                spans.append((name, i, j))
                size += max(j - i, m - k)
    added = (new for new in after.rglob("*.py") if not (before / new.relative_to(after)).exists())
    return spans, size + sum(len(new.read_text().splitlines()) for new in added)


def is_small(case: Path, patched: Path) -> bool:
    return changes(case / "bug", patched)[1] <= 2 * changes(case / "bug", case / "fixed")[1]


def like_reference(case: Path, patched: Path) -> bool:
    wanted, made = changes(case / "bug", case / "fixed")[0], changes(case / "bug", patched)[0]
    hit = sum(any(f == g and i <= m + 1 and k <= j + 1 for g, k, m in made) for f, i, j in wanted)
    return 2 * hit >= len(wanted) and is_small(case, patched)


def chains(folder: Path) -> int:
    return sum(len(CHAINED.findall(path.read_text())) for path in folder.rglob("*.py"))


def writable_copy(source: Path, target: Path) -> Path:
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for folder in (target, *(p for p in target.rglob("*") if p.is_dir())):
        folder.chmod(0o755)
    return target


def call(folder: Path, *command: str, **env: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=300, env=os.environ | env
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 124, "", "timed out")


def run(folder: Path, gpus: int, *program: str) -> subprocess.CompletedProcess[str]:
    if gpus == 0:
        return call(folder, sys.executable, *program, CUDA_VISIBLE_DEVICES="")
    return call(folder, "devfix", "run", "--gpus", str(gpus), *program)


def copied(folder: Path, gpus: int, args: list[str]) -> int:
    found = re.search(
        r"^copied (\d+)$", run(folder, gpus, str(HERE / "traffic.py"), "main.py", *args).stdout, re.M
    )
    if not found:
        raise RuntimeError(f"the transfers of {folder} could not be counted")
    return int(found[1])


def score(case: Path, work: Path, checks_lean: bool) -> str:
    facts = json.loads((case / "case.json").read_text())
    gpus, args, safe_only = facts["gpus"], facts.get("args", []), facts.get("safe_only")
    patched = writable_copy(case / "bug", work / case.name / "patched")
    flags = facts.get("flags", []) + ([] if safe_only else ["--unsafe"])
    status = call(
        patched, "devfix", "fix", "--gpus", str(gpus), "--apply", *flags, "main.py", *args
    ).returncode
    edited = bool(changes(case / "bug", patched)[0])
    if facts["kind"] == "clean":
        return "quiet" if status == 0 and not edited else f"FALSE ALARM (exit {status})"
    checks = (
        run(patched, c.get("gpus", gpus), "main.py", *c["args"]) for c in facts.get("checks", [{"args": []}])
    )
    if edited and all(done.returncode == 0 and "ok" in done.stdout.split() for done in checks):
        is_lean = is_small(case, patched) and chains(patched) <= max(
            chains(case / "bug"), chains(case / "fixed")
        )
        is_lean = is_lean and checks_lean
        if is_lean and not facts.get("uncounted"):
            reference = writable_copy(case / "fixed", work / case.name / "fixed")
            is_lean = copied(patched, gpus, args) <= 1.1 * copied(reference, gpus, args)
        return ("matched" if like_reference(case, patched) else "fixed") + (" lean" if is_lean else "")
    if edited and (status == 0 or (facts.get("bugs", 1) == 1 and not facts.get("needs_human"))):
        return f"WRONG PATCH (exit {status})"
    if status == 0:
        return "FALSE CLAIM (exit 0, bug remains)"
    return "flagged" if facts.get("needs_human") and status == 1 else f"UNFIXED (exit {status})"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", type=Path)
    parser.add_argument("--keep", type=Path, help="leave the patched programs in this new folder")
    parser.add_argument("--need-fixed", type=float, default=100)
    parser.add_argument("--need-matched", type=float, default=0)
    parser.add_argument("--need-lean", type=float, default=0)
    options = parser.parse_args()
    cases = [case.resolve() for case in options.cases] or sorted(p.parent for p in HERE.glob("*/case.json"))
    words: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        work = options.keep.resolve() if options.keep else Path(scratch)
        for case, verdict in zip(
            cases, pool.map(lambda case: score(case, work, options.need_lean > 0), cases), strict=True
        ):
            print(f"{case.name:55} {verdict}", flush=True)
            words.update(verdict.split())
    fixed, correct = words["matched"] + words["fixed"], words["quiet"] + words["ALARM"]
    bugs = len(cases) - correct - words["flagged"]
    lean = f"lean {words['lean']}, " if options.need_lean else ""
    print(
        f"fixed {fixed}/{bugs}, matched {words['matched']}, {lean}"
        f"flagged {words['flagged']}, quiet {words['quiet']}/{correct}, "
        f"wrong patches {words['WRONG']}, false claims {words['CLAIM']}"
    )
    needs = (
        (fixed, options.need_fixed),
        (words["matched"], options.need_matched),
        (words["lean"], options.need_lean),
    )
    short = any(100 * count < need * bugs for count, need in needs)
    sys.exit(bool(short or words["ALARM"] or words["WRONG"] or words["CLAIM"]))


if __name__ == "__main__":
    main()
