"""Children are traced, and none outlives its run."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from devfix.runtime.sandbox.kernel import monitor
from devfix.trace.files import read_trace
from devfix.trace.records import Crash, Escape, Mismatch, Notice

FAMILY = """
import multiprocessing, os, subprocess, sys
import torch

def mix():
    return torch.ones(2).cuda() + torch.ones(2)

def forked():
    mix()
    raise ValueError("in a fork")

def spawned(rank):
    mix()
    raise ValueError("in a spawn")

def gives_up():
    try:
        mix()
    except RuntimeError:
        os._exit(0)

if __name__ == "__main__":
    for target in (forked, gives_up):
        child = multiprocessing.get_context("fork").Process(target=target)
        child.start()
        child.join()
    sys.excepthook = lambda *error: None
    torch.multiprocessing.spawn(spawned)
"""
# Writes, then prints its own pid and that of a daemon that has left the session.
LINGERING = """
import os, time
open("model.pt", "w").write("two steps")
if os.fork() == 0:
    os.setsid()
    if daemon := os.fork():
        print("pids", os.getppid(), daemon)
        os._exit(0)
    time.sleep(600)
os.wait()
"""
DRIVER = """
import pathlib, sys
from devfix.launch import Launcher, Options, RunSpec, Workload
here = pathlib.Path.cwd()
with Launcher(Workload.parse(sys.argv[1:], Options(here, here))) as launcher:
    print(launcher.run(RunSpec()).stopped)
"""


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_each_kind_of_child_is_traced_to_its_end(project):
    project.write("main.py", FAMILY)
    trace = project.trace("main.py", gpus=1)
    callers = {mismatch.frames[1].function for mismatch in trace.all(Mismatch)}
    assert callers == {"forked", "spawned", "gives_up"}
    assert {(crash.error, crash.is_echo) for crash in trace.all(Crash)} == {
        ("ValueError: in a fork", False),
        ("ValueError: in a spawn", False),
        ("ValueError: in a spawn", True),
    }
    assert any("ProcessRaisedException" in crash.traceback for crash in trace.all(Crash))
    assert len(trace.all(Escape)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands over orphans")
def test_a_daemon_ends_with_its_run(project, capsys):
    project.write("main.py", LINGERING)
    with project.launcher("--", sys.executable, "main.py") as launcher:
        assert launcher.run().succeeded
        assert not is_running(capsys.readouterr().err.split()[-1])


def test_a_timeout_ends_even_a_program_that_ignores_it(project):
    stubborn = "trap '' INT; sleep 600"
    assert project.trace("--", "sh", "-c", stubborn, timeout=0.2).stopped == "timeout"


def test_a_child_that_crashes_does_not_leave_the_others_waiting(project, monkeypatch):
    monkeypatch.setattr("devfix.launch.launcher.STALL_SECONDS", 0.2)
    project.write("main.py", "import os, time, torch\n1 / os.fork()\ntime.sleep(600)")
    trace = project.trace("main.py")
    assert [crash.error for crash in trace.all(Crash)] == ["ZeroDivisionError: division by zero"]
    assert (trace.succeeded, trace.stopped) == (False, "")


def test_ctrl_c_gives_the_trace_so_far(project):
    project.write("main.py", "import time, torch\ntorch.ones(2).cuda() + torch.ones(2)\ntime.sleep(600)")

    def interrupt(record):
        if isinstance(record, Mismatch):
            signal.raise_signal(signal.SIGINT)

    trace = project.trace("main.py", gpus=1, on_record=interrupt)
    assert (trace.stopped, len(trace.all(Mismatch)), trace.all(Crash)) == ("interrupt", 1, [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands over orphans")
def test_killing_devfix_leaves_the_checkpoint_and_no_process_or_file(project, tmp_path):
    project.write("model.pt", "a week of training")
    project.write(
        "main.py", LINGERING + "import torch\ntorch.save(1, 'model.pt')\nprint('saved')\ntime.sleep(600)"
    )
    (temporary := tmp_path / "tmp").mkdir()
    before = project.snapshot()
    with subprocess.Popen(
        [sys.executable, "-c", DRIVER, "main.py"],
        cwd=project.root,
        env={**os.environ, "TMPDIR": str(temporary), "HF_HOME": str(temporary / "new-cache")},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as devfix:
        pids = devfix.stderr.readline().split()[1:]
        saved = devfix.stderr.readline()
        were_running = [is_running(pid) for pid in pids]
        os.killpg(devfix.pid, signal.SIGKILL)
    assert (saved, were_running) == ("saved\n", [True, True])
    assert eventually(lambda: not any(map(is_running, pids)) and not os.listdir(temporary))
    assert project.snapshot() == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a child that its parent died")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_devfix_run_ends_the_program(project, number):
    project.write(
        "main.py", "import os, time\ntime.sleep(0.2)\nprint(os.getpid(), flush=True)\ntime.sleep(600)"
    )
    command = [sys.executable, "-m", "devfix", "run", "main.py"]
    with subprocess.Popen(
        command, cwd=project.root, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as devfix:
        pid = devfix.stdout.readline().strip()
        devfix.send_signal(number)
    assert devfix.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert eventually(lambda: not is_running(pid))


def test_two_torchrun_agents_each_record_their_own_rank(project):
    project.write(
        "train.py",
        """
        import torch, torch.distributed as dist
        dist.init_process_group("nccl")
        total = torch.ones(2).cuda() + torch.ones(2)
        dist.all_reduce(total)
        assert total.tolist() == [4, 4]
        dist.destroy_process_group()
        """,
    )
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    agents = [
        subprocess.Popen(
            [
                *(
                    sys.executable,
                    "-m",
                    "devfix",
                    "trace",
                    "--gpus=1",
                    "--timeout=200",
                    "--allow-network=*",
                    "-o",
                    f"{node}.trace",
                ),
                *("--", sys.executable, "-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={node}"),
                *("--master-addr=127.0.0.1", f"--master-port={port}", "train.py"),
            ],
            cwd=project.root,
        )
        for node in (0, 1)
    ]
    assert [agent.wait() for agent in agents] == [0, 0]
    traces = [read_trace(project.root / f"{node}.trace") for node in (0, 1)]
    assert all(trace.succeeded for trace in traces)
    assert [[mismatch.rank for mismatch in trace.all(Mismatch)] for trace in traces] == [[0], [1]]


def test_a_python_that_cannot_be_traced_is_named(project):
    for name in "isolated", "bare", "traced":
        project.write(f"{name}.py", "")
    project.write(
        "main.py",
        """
        import os, subprocess, sys
        subprocess.run([sys.executable, "-W", "ignore", "-uI", "isolated.py"])
        subprocess.run([sys.executable, "-I", "-c", "print(1)"])
        subprocess.run([sys.executable, "-Xutf8", "traced.py", "-I"], env={})
        os.system(f"env -i {sys.executable} bare.py")
        """,
    )
    named = [each.message.split()[0] for each in project.trace("--", sys.executable, "main.py").all(Notice)]
    assert sorted(named) == ["bare.py"] * monitor.available() + ["isolated.py"]
