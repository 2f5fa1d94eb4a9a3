#!/usr/bin/env python3
"""Replays real commits that fixed a device bug, each from its parent, and scores the `devfix` on PATH.

    score.py --validate     each driver fails at the parent with a device error, and passes at the fix
    score.py fresh          devfix is shown the first check, and its patch must pass them all

fixed        after `devfix fix --apply --unsafe`, every check passes
not fixed    there is no patch, or a device error remains in a check that the parent fails too
WRONG PATCH  with the patch, a check that the parent passes fails, or one fails with another kind of error,
             or the first still fails although devfix gave exit status 0

A patch touches one of the maintainer's places if it edits the same function. For an edit outside any
function, it must come within three lines.
The repositories are fetched from GitHub into the work folder. Once that is filled, no network is needed.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from patches import Patch
from trees import DRIVER, HERE, Check, Commit, read_commits

DEVICE_ERROR = re.compile(
    r"same device|two devices|different from other tensors|should be the same|can't convert cuda"
    r"|indices should be either on cpu|not compiled with CUDA|No CUDA GPUs|no NVIDIA driver"
    r"|invalid gradient at index \d+ - expected device"
)
Done = subprocess.CompletedProcess[str]


@dataclass
class Outcome:
    verdict: str
    details: str = ""
    in_driver: bool = False
    in_place: bool = False


def passed(done: Done) -> bool:
    return done.returncode == 0 and "ok" in done.stdout.splitlines()


def is_device_error(done: Done) -> bool:
    return done.returncode != 0 and bool(DEVICE_ERROR.search(done.stderr))


class Replay:
    """Of one commit."""

    def __init__(self, commit: Commit, scratch: Path, options: argparse.Namespace) -> None:
        self.commit, self.options, self.log = commit, options, ""
        self.parent, self.fixed, self.patched = (
            commit.copy(options.work, scratch / commit.name / name, fixed=name == "fixed")
            for name in ("parent", "fixed", "patched")
        )

    def call(self, folder: Path, *command: str, **env: str) -> Done:
        path = os.pathsep.join(map(str, [HERE / "support", *self.commit.packages(self.options.work)]))
        env = (
            os.environ
            | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1", "DEVFIX_ROOT": str(folder)}
            | env
        )
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600, env=env)
        except subprocess.TimeoutExpired:
            done = Done(command, 124, "", "timed out\n")
        self.log += (
            f"{folder.name}$ {shlex.join(command)}\n{done.stdout}{done.stderr}[exit {done.returncode}]\n\n"
        )
        return done

    def run(self, folder: Path, check: Check) -> Done:
        program = [DRIVER, *check.args]
        if check.gpus == 0:
            return self.call(folder, sys.executable, *program, CUDA_VISIBLE_DEVICES="")
        if real := shlex.split(self.options.real.format(gpus=check.gpus)):
            # The drivers' tolerances are for full float32.
            return self.call(folder, *real, sys.executable, *program, NVIDIA_TF32_OVERRIDE="0")
        return self.call(folder, "devfix", "run", "--gpus", str(check.gpus), *program)

    def keep(self, file: str, text: str) -> None:
        if self.options.keep:
            folder = self.options.keep / self.commit.name
            folder.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text, "utf-8")

    def validate(self) -> Outcome:
        first, faults = self.commit.checks[0], []
        if not is_device_error(self.run(self.parent, first)):
            faults.append(f"the parent has no device error with {first}")
        for check in self.commit.checks:
            if passed(self.run(self.fixed, check)) == check.fails_at_fix:
                faults.append(f"the fix {'passes' if check.fails_at_fix else 'fails'} with {check}")
        self.keep("validation.txt", self.log)
        return Outcome("INVALID" if faults else "valid", "; ".join(faults))

    def score(self) -> Outcome:
        first = self.commit.checks[0]
        flags = ["--gpus", str(first.gpus), "--apply", *["--unsafe"] * (not self.options.safe)]
        status = self.call(self.patched, "devfix", "fix", *flags, DRIVER, *first.args).returncode
        ours, theirs = Patch(self.parent, self.patched), Patch(self.parent, self.fixed)
        if ours.files:
            verdict, reason = self.judge(status)
            shared, in_driver = theirs.places_shared_with(ours), DRIVER in ours.files
            details = (
                f"exit {status}, {'in the DRIVER' if in_driver else 'in the library'}, "
                f"at {len(shared)} of the maintainer's {len(theirs.places())} places, "
                f"{ours.size} lines to their {theirs.size}{reason}"
            )
            outcome = Outcome(verdict, details, in_driver, bool(shared))
        else:
            outcome = Outcome("not fixed", f"exit {status}, no patch")
        self.keep("output.txt", self.log)
        self.keep("devfix.diff", ours.text)
        self.keep("maintainer.diff", theirs.text)
        return outcome

    def judge(self, status: int) -> tuple[str, str]:
        remaining = ""
        for check in self.commit.checks:
            if passed(done := self.run(self.patched, check)):
                continue
            is_false_claim = status == 0 and check is self.commit.checks[0]
            if is_false_claim or not is_device_error(done) or passed(self.run(self.parent, check)):
                return "WRONG PATCH", f"; fails with {check}"
            remaining += f"; still fails with {check}"
        return "not fixed" if remaining else "fixed", remaining


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="or known, or fresh; the default is all")
    parser.add_argument(
        "--work",
        type=lambda text: Path(text).resolve(),
        default=Path(tempfile.gettempdir(), "devfix-commits"),
        help="keep the fetched files here",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--fetch-only", action="store_true", help="fill the work folder, and run nothing")
    mode.add_argument("--validate", action="store_true", help="test the drivers, and fix nothing")
    mode.add_argument("--safe", action="store_true", help="leave out --unsafe")
    parser.add_argument(
        "--real",
        default="",
        metavar="COMMAND",
        help="run the checks on real GPUs, under a command that shows {gpus} of them",
    )
    parser.add_argument("--keep", type=Path, help="save each case's output and both diffs here")
    parser.add_argument("--jobs", type=int, default=2)
    options, commits = parser.parse_args(), read_commits()
    if unknown := set(options.names) - {word for each in commits for word in (each.name, each.tag)}:
        parser.error(f"no case or tag is called {', '.join(sorted(unknown))}")
    options.commits = [
        each for each in commits if not options.names or {each.name, each.tag} & {*options.names}
    ]
    return options


def summary(outcomes: list[Outcome]) -> str:
    fixed = [each for each in outcomes if each.verdict == "fixed"]
    return (
        f"fixed {len(fixed)}/{len(outcomes)}, "
        f"of which at a maintainer's place {sum(each.in_place and not each.in_driver for each in fixed)} "
        f"and in the driver {sum(each.in_driver for each in fixed)}; "
        f"wrong patches {sum(each.verdict == 'WRONG PATCH' for each in outcomes)}"
    )


def main() -> None:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    for commit in options.commits:
        commit.fetch(options.work)
    if options.fetch_only:
        return
    step = Replay.validate if options.validate else Replay.score
    by_tag: dict[str, list[Outcome]] = {}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(lambda commit: step(Replay(commit, Path(scratch), options)), options.commits)
        for commit, outcome in zip(options.commits, outcomes, strict=True):
            print(
                f"{commit.name:20} {commit.tag:6} {outcome.verdict:12} {outcome.details}".rstrip(), flush=True
            )
            by_tag.setdefault(commit.tag, []).append(outcome)
    if not options.validate:
        for tag, own in by_tag.items():
            print(f"{tag}: {summary(own)}")
    sys.exit(any(each.verdict in ("INVALID", "WRONG PATCH") for own in by_tag.values() for each in own))


if __name__ == "__main__":
    main()
