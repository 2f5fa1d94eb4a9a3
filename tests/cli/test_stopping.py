"""However a command is stopped, and if the program never ends, what is known is reported."""

import signal
import subprocess
import sys

import pytest

from devfix.launch import idleness
from devfix.trace.records import Mismatch

BUG = 'import threading, time, torch\nprint(torch.ones(2, device="cuda") + torch.ones(2))\n'


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_gives_the_findings_so_far_and_leaves_no_file(project, tmp_path, monkeypatch, number):
    project.write("main.py", BUG + 'print("past it")\nwhile True:\n    pass\n')
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    command = [sys.executable, "-P", "-m", "devfix", "fix", "--apply", "main.py"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=project.root, text=True, **streams) as process:
        next(line for line in process.stderr if "past it" in line)
        process.send_signal(number)
        report = process.communicate(timeout=60)[0]
    assert process.returncode == 1 and "main.py:2" in report and "interrupted" in report
    assert project.read("main.py").startswith(BUG) and not list((tmp_path / "tmp").iterdir())


def test_a_server_is_stopped_once_it_only_waits_but_not_before_it_has_shown_a_bug(project, monkeypatch):
    monkeypatch.setattr(idleness, "AFTER_MISMATCH_SECONDS", 1)
    monkeypatch.setattr(idleness, "_MARGIN_SECONDS", 1)
    project.write("main.py", "import time\ntime.sleep(3)\n" + BUG + "threading.Event().wait()\n")
    trace = project.trace("main.py", timeout=None)
    assert trace.stopped == "waiting" and trace.all(Mismatch)
