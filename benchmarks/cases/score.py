#!/usr/bin/env python3
"""Scores the `devfix` on PATH against case folders, through its command line alone.

    score.py [CASE_FOLDER ...] [--keep DIR] [--need-fixed PERCENT] [--need-matched PERCENT]

fixed    after `devfix fix --apply --unsafe`, the program passes its own asserts under `devfix run`
matched  fixed, and the patch touches the places that the reference fix touches and is at most twice its size
quiet    a correct program gets exit status 0 and no edit
flagged  a case marked needs_human gets a finding (exit status 1) or a working fix
"""

import argparse
import difflib
import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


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
    return spans, size


def like_reference(case: Path, patched: Path) -> bool:
    wanted, wanted_size = changes(case / "bug", case / "fixed")
    made, size = changes(case / "bug", patched)
    hit = sum(any(f == g and i <= m + 1 and k <= j + 1 for g, k, m in made) for f, i, j in wanted)
    return 2 * hit >= len(wanted) and size <= 2 * wanted_size


def devfix(folder: Path, *args: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(["devfix", *args], cwd=folder, capture_output=True, text=True, timeout=300)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(args, 124, "", "timed out")


def score(case: Path, work: Path) -> str:
    facts = json.loads((case / "case.json").read_text())
    gpus = ["--gpus", str(facts["gpus"])]
    patched = shutil.copytree(case / "bug", work / case.name / "patched", copy_function=shutil.copyfile)
    for folder in (patched, *(p for p in patched.rglob("*") if p.is_dir())):
        folder.chmod(0o755)
    fix = devfix(patched, "fix", *gpus, "--apply", "--unsafe", "main.py")
    edited = bool(changes(case / "bug", patched)[0])
    if facts["kind"] == "clean":
        return "quiet" if fix.returncode == 0 and not edited else f"FALSE ALARM (exit {fix.returncode})"
    run = devfix(patched, "run", *gpus, "main.py")
    if edited and run.returncode == 0 and "ok" in run.stdout.split():
        return "matched" if like_reference(case, patched) else "fixed"
    if fix.returncode == 0:
        return "FALSE CLAIM (exit 0, bug remains)"
    return (
        "flagged" if facts.get("needs_human") and fix.returncode == 1 else f"UNFIXED (exit {fix.returncode})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", type=Path)
    parser.add_argument("--keep", type=Path, help="leave the patched programs in this new folder")
    parser.add_argument("--need-fixed", type=float, default=100)
    parser.add_argument("--need-matched", type=float, default=0)
    options = parser.parse_args()
    cases = options.cases or sorted(p.parent for p in Path(__file__).parent.glob("*/case.json"))
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        work = options.keep or Path(scratch)
        for case, verdict in zip(cases, pool.map(lambda case: score(case, work), cases), strict=True):
            print(f"{case.name:55} {verdict}", flush=True)
            verdicts.append(verdict)
    matched, flagged, quiet = (verdicts.count(word) for word in ("matched", "flagged", "quiet"))
    fixed = matched + verdicts.count("fixed")
    alarms = sum(v.startswith("FALSE ALARM") for v in verdicts)
    claims = sum(v.startswith("FALSE CLAIM") for v in verdicts)
    bugs = len(verdicts) - quiet - alarms - flagged
    print(
        f"fixed {fixed}/{bugs}, matched {matched}/{bugs}, flagged {flagged}, quiet "
        f"{quiet}/{quiet + alarms}, false claims {claims}"
    )
    short = 100 * fixed < options.need_fixed * bugs or 100 * matched < options.need_matched * bugs
    sys.exit(bool(short or alarms or claims))


if __name__ == "__main__":
    main()
