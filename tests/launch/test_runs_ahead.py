"""A run that is made ahead, or beside another, stands only where a lone run would have gone the same."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from devfix.launch import Launcher, Options, RunSpec, Workload
from devfix.launch import ahead as module
from devfix.launch.ahead import Ahead, may_run_ahead
from devfix.trace.records import Outcome

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only there are runs made ahead"),
]

PROGRAM = """
    import json, os, socket, sys, tempfile, time, urllib.request
    step, *words = sys.argv[1:]
    assert not os.path.exists("left.txt")
    open("left.txt", "w").close()
    settings = json.loads(os.environ["DEVFIX_SETTINGS"])
    assert tempfile.gettempdir().startswith(settings["work_folder"])
    is_in_main = settings["work_folder"] == words[0]
    if step == "tell":
        sys.exit(10 if is_in_main else 20)
    elif step == "read":
        sys.exit(0 if is_in_main else len(sys.stdin.readline()))
    elif step == "download":
        urllib.request.urlopen(words[1]).read()
        sys.exit(0 if is_in_main else 1)
    elif step == "sleep":
        time.sleep(0 if is_in_main else 200)
    elif step in ("serve", "also-serve"):
        with socket.create_server(("127.0.0.1", int(words[1]))):
            time.sleep(1)
"""


@pytest.fixture(scope="module")
def lanes(new_project):
    project = new_project()
    project.write("main.py", PROGRAM)
    options, announced = Options(project.root, project.root, timeout=240), []
    workload = Workload.parse(["--", sys.executable, "main.py", "first", ""], options)
    with contextlib.ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setattr(module, "cores", lambda: 2)
        main = stack.enter_context(Launcher(workload, announced.append, compare=True, with_twins=True))
        ahead = stack.enter_context(Ahead(main))
        ahead.learn_from(main.run(RunSpec()), lambda _, trace: trace.succeeded)
        if not main.kernel_can_seal:
            pytest.skip("this system cannot keep runs apart")
        yield main, lambda step, *words: RunSpec(arguments=(step, str(main.folder), *words)), announced
    assert os.listdir(project.root) == ["main.py"]


def test_a_run_that_was_expected_is_used_once_and_announced_then(lanes):
    main, spec, announced = lanes
    announced.clear()
    main.ahead.expect([spec("tell")])
    assert announced == []
    assert [main.run(spec("tell")).status for _ in range(2)] == [20, 10]
    assert [each.status for each in announced if isinstance(each, Outcome)] == [20, 10]


def test_ctrl_c_between_runs_stops_the_next_even_if_it_is_ready(lanes):
    main, spec, _ = lanes
    main.ahead.expect([spec("tell")])
    while not main.ahead.made_alone(spec("tell")):
        time.sleep(0.05)
    with main.interrupts.deferred():
        signal.raise_signal(signal.SIGINT)
        assert main.run(spec("tell")).stopped == "interrupt"
        assert main.run(spec("tell")).status == 10


def test_a_wrong_guess_is_not_waited_for(lanes):
    main, spec, _ = lanes
    main.ahead.expect([spec("sleep")])
    assert main.run(spec("other")).succeeded
    main.ahead.expect([])
    assert main.run(spec("sleep")).succeeded


def test_one_that_needs_the_input_or_a_new_download_is_left_to_the_main_lane(lanes, service):
    main, spec, _ = lanes
    for each in spec("read"), spec("download", f"{service.url}/data.zip"):
        main.ahead.expect([each])
        assert main.run(each).succeeded


def test_runs_that_disturb_each_other_are_made_again_alone(lanes):
    main, spec, _ = lanes
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    both = [spec("serve", port), spec("also-serve", port)]
    main.ahead.expect(both)
    assert all(main.run(each).succeeded for each in both)


def test_several_twins_may_be_asked_for_at_once(project):
    project.write("main.py", "")
    workload = Workload.parse(["--", sys.executable, "main.py"], Options(project.root, project.root))
    with contextlib.ExitStack() as stack:
        main = stack.enter_context(Launcher(workload, compare=True, with_twins=True))
        twins = [stack.enter_context(main.twin()) for _ in range(3)]
        assert all(each.run(RunSpec()).succeeded for each in (*twins, main))


@pytest.mark.parametrize("allowed", [{"allow_writes": True}, {"allow_network": ("localhost",)}])
def test_no_run_is_made_ahead_that_could_change_something(project, monkeypatch, allowed):
    monkeypatch.setattr(module, "cores", lambda: 2)
    project.write("main.py", "")

    def may(**options):
        return may_run_ahead(
            Workload.parse(["main.py"], Options(project.root, project.root, gpus=1, **options))
        )

    assert may()
    assert not may(**allowed)
    monkeypatch.setenv("DEVFIX_WRITABLE", "out")
    assert not may()


def test_every_run_can_seek_in_an_input_that_is_a_file(project):
    project.write(
        "main.py",
        """
        import sys, time, torch
        time.sleep(0 if torch.cuda.is_available() else 2)  # So that the last run has no company.
        count = sys.stdin.seek(0, 2)
        x = torch.zeros(count, device="cuda" if torch.cuda.is_available() else "cpu")
        print(x + torch.ones(count))
        """,
    )
    command = [sys.executable, "-P", "-m", "devfix", "fix", "--gpus", "1", "main.py"]
    with open(project.write("input.txt", "abc")) as file:
        done = subprocess.run(
            command, cwd=project.root, stdin=file, capture_output=True, text=True, timeout=240
        )
    assert "(safe, verified): Make it on" in done.stdout and "passes with no GPU" in done.stdout


def test_no_run_finds_what_another_keeps_in_shared_memory(project):
    project.write(
        "main.py",
        f"""
        import os, time, torch
        cache = "/dev/shm/devfix-test-{os.getpid()}.pt"
        has_gpu = torch.cuda.is_available()
        time.sleep(has_gpu)
        if not os.path.exists(cache):
            x = torch.zeros(3, device="cuda" if has_gpu else "cpu")
            torch.save((x + torch.ones(3)).cpu(), cache)
        time.sleep(0 if has_gpu else 3)
        """,
    )
    assert "(safe, verified)" in project.devfix("fix", "--gpus", "1", "main.py").stdout


def test_no_run_quits_because_another_has_its_port(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.write(
        "main.py",
        f"""
        import socket, sys, time, torch
        has_gpu = torch.cuda.is_available()
        time.sleep(has_gpu)
        try:
            lock = socket.create_server(("127.0.0.1", {port}))
        except OSError:
            sys.exit(0)
        x = torch.zeros(3, device="cuda" if has_gpu else "cpu")
        print(x + torch.ones(3))
        time.sleep(0 if has_gpu else 3)
        """,
    )
    assert "(safe, verified)" in project.devfix("fix", "--gpus", "1", "main.py").stdout
