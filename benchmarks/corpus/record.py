#!/usr/bin/env python3
"""Records a trace of each case into traces.tar.xz, from which tests/recorded plans with no run of torch."""

import argparse
import dataclasses
import io
import subprocess
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import HERE, Case, select

from devfix.trace.files import read_trace, write_trace
from devfix.trace.model import Trace
from devfix.trace.records import Crash

ARCHIVE = HERE / "traces.tar.xz"


def read_archive() -> dict[str, bytes]:
    with tarfile.open(ARCHIVE) as archive:
        return {Path(each.name).stem: archive.extractfile(each).read() for each in archive}


def record(case: Case) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "run.trace")
        # `--portable` starts from a run with GPUs.
        gpus = case.gpus or int("--portable" in case.flags)
        command = ["devfix", "trace", "--gpus", str(gpus), "-o", file, "main.py", *case.args]
        subprocess.run(command, cwd=case.copy_to(Path(scratch, "project")), capture_output=True, check=True)
        # A traceback names the folders of the machine that it was made on.
        records = (
            dataclasses.replace(each, traceback="") if isinstance(each, Crash) else each
            for each in read_trace(file)
        )
        write_trace(file, Trace(records))
        return file.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="NAME_OR_TAG", help="globs; the default is every case")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    cases = select(options.patterns)
    traces = read_archive() if ARCHIVE.exists() else {}
    with ThreadPoolExecutor(options.jobs) as pool:
        traces |= zip((case.name for case in cases), pool.map(record, cases), strict=True)
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for name in (case.name for case in select() if case.name in traces):
            member = tarfile.TarInfo(f"{name}.trace")
            member.size = len(traces[name])
            archive.addfile(member, io.BytesIO(traces[name]))


if __name__ == "__main__":
    main()
