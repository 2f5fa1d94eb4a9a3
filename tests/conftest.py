"""Fixtures for running the real tool on a small project."""

import compileall
import os
import signal
import subprocess
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from devfix.launch import Launcher, Options, RunSpec, Workload

TIMEOUT_SECONDS = 240


class KeywordLauncher(Launcher):
    """Takes the fields of a `RunSpec` as arguments."""

    def run(self, patched=None, **fields):
        return super().run(RunSpec(patched=patched or {}, **fields))


class Project:
    """A folder with a program in it."""

    def __init__(self, root):
        self.root = root

    def write(self, path, content):
        """Text is dedented and loses its leading blank lines. Bytes are written as they are."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
        )
        return file

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def snapshot(self):
        """Every file's bytes and every folder, to compare before and after."""
        return {
            str(path.relative_to(self.root)): path.read_bytes() if path.is_file() else None
            for path in self.root.rglob("*")
        }

    def python(self, *arguments, stdin="", env=None, cwd="."):
        """Run plain Python here. `env` adds to the environment."""
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=self.root / cwd,
            env={**os.environ, **(env or {})},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )

    def devfix(self, *arguments, **options):
        """Run the command line here. As for the installed command, the project is not on its path."""
        return self.python("-P", "-m", "devfix", *arguments, **options)

    def launcher(self, *program, on_record=None, compare=False, **options):
        """A `Launcher`, for several runs that import torch once."""
        options = Options(self.root, self.root, **{"timeout": TIMEOUT_SECONDS, **options})
        return KeywordLauncher(Workload.parse(program, options), on_record, compare=compare)

    def trace(self, *program, **options):
        """The trace of one run."""
        with self.launcher(*program, **options) as launcher:
            return launcher.run()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return Project((tmp_path / "project").resolve())


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    """Makes projects, for fixtures that share one run among several tests."""
    return lambda: Project(tmp_path_factory.mktemp("project").resolve())


class Service(BaseHTTPRequestHandler):
    """Answers any request with its path, and notes it."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append((self.command, self.path))
        self.server.last_headers = self.headers
        self.send_response({"/missing": 404, "/moved": 302, "/partial.pt": 206}.get(self.path, 200))
        self.send_header("Location", "/new-place")
        self.send_header("Content-Length", str(len(self.path) + ("truncated" in self.path)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else self.path.encode())
        self.close_connection |= "truncated" in self.path

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_MOVE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def service(monkeypatch):
    """An HTTP server that is none of the program's, with its `address`, `url` and `requests`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.requests, server.address = [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.address}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def pytest_configure(config):
    # The test programs are tiny, and threads would only compete for the cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Where Python may write no bytecode, each of hundreds of processes would compile devfix again.
    if not hasattr(config, "workerinput"):
        for folder in "devfix", "codemods":
            compileall.compile_dir(config.rootpath / folder, quiet=1)
    # The programs are to run in this interpreter, whichever environment the shell has activated.
    for name in "VIRTUAL_ENV", "CONDA_PREFIX":
        os.environ.pop(name, None)
    # A background job starts with these ignored, and the programs that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
