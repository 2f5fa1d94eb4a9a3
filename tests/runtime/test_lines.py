"""Real line coverage: which lines are recorded, and that the program cannot tell."""

import ast

import pytest

from devfix.runtime.lines import add_probes
from devfix.trace.records import Unwatched

# A line with `# ran` must be recorded, and one with `# not` must not.
MAIN = '''
"""The docstring."""
from __future__ import annotations
import inspect, multiprocessing, os, signal, sys, threading, traceback  # ran
import helper

class Closing:
    def __del__(self):
        self.close()  # ran

    def close(self):
        self.is_closed = True  # ran

def in_thread():
    return 1  # ran

def in_fork():
    helper.kept = Closing()  # ran
    del helper.kept
    os.kill(os.getpid(), signal.SIGKILL)  # ran
    return 2  # not

def in_spawned():
    return 3  # ran

def failing(x):
    """Its own docstring."""
    try:
        x = 1 / x  # ran
        x += 1  # not
    except ZeroDivisionError as error:
        return traceback.extract_tb(error.__traceback__)  # ran

def watched(x):
    for _ in range(2):
        x += 1
    return x  # ran

def watch(frame, event, _):
    if frame.f_code is watched.__code__:
        events.append((event, frame.f_lineno - watched.__code__.co_firstlineno))
        return watch

if __name__ == "__main__":
    workers = [
        threading.Thread(target=in_thread),
        multiprocessing.get_context("fork").Process(target=in_fork),
        multiprocessing.get_context("spawn").Process(target=in_spawned),
    ]
    for worker in workers:
        worker.start()
        worker.join()  # ran
    match len(workers):
        case 0:
            print()  # not
        case _:
            events = []  # ran
    sys.settrace(watch)
    watched(0)
    assert sys.gettrace() is watch
    sys.settrace(None)
    assert [line for event, line in events if event == "line"] == [1, 2, 1, 2, 1, 3], events
    assert [(each.name, each.colno) for each in failing(0)] == [("failing", 12)]
    assert (__doc__, failing.__doc__) == ("The docstring.", "Its own docstring.")
    assert "devfix" not in inspect.getsource(failing) + str(list(globals()))
    helper.last = helper.AtExit()  # ran
    sys.exit(0)  # ran
    print()  # not
'''
HELPER = """
class AtExit:
    def __del__(self):
        self.is_closed = True  # ran

def unused():
    return 1  # not
"""
TESTS = """
def test_one():
    assert len([]) == 0  # ran
    if len([]):
        print()  # not
"""
COMPILED = """
import torch

class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return index  # ran

class Scripted(torch.nn.Module):
    def forward(self, x):
        return x + 1  # not

list(torch.utils.data.DataLoader(Data(), num_workers=1))
assert torch.jit.script(Scripted())(torch.ones(1)) == 2
"""


def assert_marks_hold(project, trace, path):
    lines = dict(enumerate(project.read(path).splitlines(), 1))
    marked = {number: line.endswith("# ran") for number, line in lines.items() if line[-5:-3] == "# "}
    assert marked
    assert {number: (path, number) in trace.lines for number in marked} == marked


def test_lines_of_every_thread_and_process_are_recorded_and_the_program_sees_no_difference(project, capfd):
    project.write("main.py", MAIN)
    project.write("helper.py", HELPER)
    trace = project.trace("main.py")
    assert trace.succeeded
    assert "Exception ignored" not in capfd.readouterr().err
    assert_marks_hold(project, trace, "main.py")
    assert_marks_hold(project, trace, "helper.py")


def test_so_are_those_of_a_file_that_pytest_compiles(project):
    project.write("test_it.py", TESTS)
    assert_marks_hold(project, project.trace("-m", "pytest", "-q"), "test_it.py")


def test_a_loader_is_followed_and_torchscript_is_noted(project):
    project.write("main.py", COMPILED)
    trace = project.trace("main.py")
    assert trace.succeeded
    assert_marks_hold(project, trace, "main.py")
    assert [each.span.line for each in trace.all(Unwatched)] == [12]


@pytest.mark.parametrize(
    ("code", "probes"),
    [("a = 1; b = 2", 1), ("if a: b\nelse: c", 2), ("'doc'\n'other'", 1), ("def f():\n    'doc'", 1)],
)
def test_a_line_has_one_probe_and_a_docstring_none(code, probes):
    assert ast.unparse(add_probes(ast.parse(code), "a.py")).count("__devfix_lines__") == probes
