#!/usr/bin/env python3
"""Scores the `devfix` on PATH against the corpus, through its command line alone.

fixed        after `devfix fix --apply --unsafe --no-explore`, the program passes each of the case's checks
matched      fixed, and the patch touches the places that the reference fix touches and is at most twice
             its size
lean         fixed, at most twice the reference's size, no transfer chained onto another, and at most 10%
             more bytes copied between devices than with the reference. Only with --need-lean
quiet        a correct program gets exit status 0 and no edit
flagged      a case marked needs_human is not fixed, and says so (exit status 1)
WRONG PATCH  an edit was written, a check fails, and no other bug in the case accounts for that
INCOMPLETE   exit status 0 and the traced run is mended, but the bug remains under other settings
CHANGED      the patch or the exit status is not that in applied.txt
"""

import argparse
import difflib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cases import HERE, Case, changed_lines, read_snapshots, select, update_snapshots

SNAPSHOTS = HERE / "applied.txt"
CHAINED = re.compile(r"\.(to|cuda|cpu)\([^()]*\)\.(to\((?!torch\.|dtype)|cuda\()")
FAULTS = ("ALARM", "WRONG", "CLAIM", "INCOMPLETE", "CHANGED")


def sources(folder: Path) -> dict[str, str]:
    return {str(file.relative_to(folder)): file.read_text("utf-8") for file in sorted(folder.rglob("*.py"))}


def changes(before: Path, after: Path) -> tuple[list[tuple[str, int, int]], int]:
    """The edited spans, in line numbers of `before`, and the number of lines edited."""
    spans, size, old = [], 0, sources(before)
    for name, text in sources(after).items():
        matcher = difflib.SequenceMatcher(None, old.get(name, "").splitlines(), text.splitlines())
        for tag, i, j, k, m in matcher.get_opcodes():
            if tag != "equal":
                spans += [(name, i, j)] * (name in old)
                size += max(j - i, m - k)
    return spans, size


def chains(folder: Path) -> int:
    return sum(len(CHAINED.findall(text)) for text in sources(folder).values())


def call(folder: Path, *command: str, **env: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=300, env=os.environ | env
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 124, "", "timed out")


class Scoring:
    """Of one case."""

    def __init__(self, case: Case, work: Path, options: argparse.Namespace) -> None:
        self.case, self.work, self.options = case, work / case.name, options
        self.patched = case.copy_to(self.work / "patched")
        unsafe = [] if options.safe or case.safe_only else ["--unsafe"]
        flags = [*options.extra, *case.flags, *unsafe, *["--no-explore"] * (not options.explore), "--apply"]
        fix = [*self.on_real(case.gpus), "devfix", "fix"]
        machine = [] if self.on_real(case.gpus) else ["--gpus", str(case.gpus)]
        self.status = call(self.patched, *fix, *machine, *flags, "main.py", *case.args).returncode
        before = sources(case.folder)
        self.patch = "".join(
            changed_lines(name, before[name], text) for name, text in sources(self.patched).items()
        )
        self.snapshot = f"status {self.status}\n{self.patch}"
        self.verdict = "" if options.no_checks else self.judge()

    def on_real(self, gpus: int) -> list[str]:
        return shlex.split(self.options.real.format(gpus=gpus)) if gpus else []

    def run(self, folder: Path, gpus: int, *program: str) -> subprocess.CompletedProcess[str]:
        if gpus == 0:
            return call(folder, sys.executable, *program, CUDA_VISIBLE_DEVICES="")
        if real := self.on_real(gpus):
            return call(folder, *real, sys.executable, *program)
        return call(folder, "devfix", "run", "--gpus", str(gpus), *program)

    def passes(self, folder: Path, check: Mapping[str, Any]) -> bool:
        done = self.run(folder, check.get("gpus", self.case.gpus), "main.py", *check["args"])
        return done.returncode == 0 and "ok" in done.stdout.split()

    def copied(self, folder: Path) -> int:
        done = self.run(folder, self.case.gpus, str(HERE / "traffic.py"), "main.py", *self.case.args)
        if not (found := re.search(r"^copied (\d+)$", done.stdout, re.MULTILINE)):
            raise RuntimeError(f"the transfers of {folder} could not be counted")
        return int(found[1])

    def judge(self) -> str:
        case, status = self.case, self.status
        if case.kind == "clean":
            return "quiet" if status == 0 and not self.patch else f"FALSE ALARM (exit {status})"
        failing = [check for check in case.checks if not (self.patch and self.passes(self.patched, check))]
        if not failing:
            return self.compare_with_reference()
        if self.patch and case.checks[0] not in failing and case.kind != "tempting_wrong_fix":
            original = case.copy_to(self.work / "original")
            if not any(self.passes(original, check) for check in failing):
                return "INCOMPLETE (exit 0)" if status == 0 else f"UNFIXED (exit {status})"
        if self.patch and (status == 0 or (case.bugs == 1 and not case.needs_human)):
            return f"WRONG PATCH (exit {status})"
        if status == 0:
            return "FALSE CLAIM (exit 0, bug remains)"
        return "flagged" if case.needs_human and status == 1 else f"UNFIXED (exit {status})"

    def compare_with_reference(self) -> str:
        original, fixed = self.case.folder, self.case.copy_to(self.work / "fixed", fixed=True)
        (wanted, wanted_size), (made, size) = changes(original, fixed), changes(original, self.patched)
        is_small = size <= 2 * wanted_size
        hit = sum(any(f == g and i <= m + 1 and k <= j + 1 for g, k, m in made) for f, i, j in wanted)
        is_lean = (
            self.options.need_lean
            and is_small
            and chains(self.patched) <= max(chains(original), chains(fixed))
            and (self.case.uncounted or self.copied(self.patched) <= 1.1 * self.copied(fixed))
        )
        return ("matched" if is_small and 2 * hit >= len(wanted) else "fixed") + (" lean" if is_lean else "")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", metavar="NAME_OR_TAG", help="globs; the default is every case")
    parser.add_argument("--safe", action="store_true", help="leave out --unsafe in every case")
    parser.add_argument("--explore", action="store_true", help="leave out --no-explore")
    parser.add_argument("--with", dest="extra", action="append", default=[], help="one more flag for devfix")
    parser.add_argument(
        "--real",
        default="",
        metavar="COMMAND",
        help="use real GPUs, under a command that shows {gpus} of them",
    )
    parser.add_argument("--no-checks", action="store_true", help="only compare with the snapshots")
    parser.add_argument("--update", action="store_true", help="write the patches to applied.txt")
    parser.add_argument("--keep", type=Path, help="leave the patched programs in this new folder")
    parser.add_argument("--jobs", type=int, default=2)
    for name in "fixed", "matched", "lean":
        parser.add_argument(f"--need-{name}", type=float, default=0, metavar="PERCENT")
    options = parser.parse_args()
    options.compares = not (options.safe or options.explore or options.extra or options.real)
    if (options.update or options.no_checks) and not options.compares:
        parser.error("the snapshots are for the usual flags, on virtual GPUs")
    return options


def main() -> None:
    options = parse_options()
    cases, snapshots = select(options.patterns), read_snapshots(SNAPSHOTS)
    words: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        work = options.keep.resolve() if options.keep else Path(scratch)
        for scored in pool.map(lambda case: Scoring(case, work, options), cases):
            name, verdict = scored.case.name, scored.verdict
            if options.update:
                update_snapshots(SNAPSHOTS, {name: scored.snapshot})
            elif options.compares and scored.snapshot != snapshots.get(name):
                verdict += " CHANGED"
            print(f"{name:55} {verdict}", flush=True)
            words.update(verdict.split())
    fixed, correct = words["matched"] + words["fixed"], words["quiet"] + words["ALARM"]
    bugs = len(cases) - correct - words["flagged"]
    if not options.no_checks:
        lean = f"lean {words['lean']}, " if options.need_lean else ""
        print(
            f"fixed {fixed}/{bugs}, matched {words['matched']}, {lean}flagged {words['flagged']}, "
            f"quiet {words['quiet']}/{correct}, wrong patches {words['WRONG']}, "
            f"false claims {words['CLAIM']}, incomplete {words['INCOMPLETE']}"
        )
    if words["CHANGED"]:
        print(f"{words['CHANGED']} changed; run again with --update, and read `git diff {SNAPSHOTS.name}`")
    needs = (
        (fixed, options.need_fixed),
        (words["matched"], options.need_matched),
        (words["lean"], options.need_lean),
    )
    sys.exit(any(100 * count < need * bugs for count, need in needs) or any(words[each] for each in FAULTS))


if __name__ == "__main__":
    main()
