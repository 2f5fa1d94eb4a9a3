import os
import time

import pytest
from fake_forges import FakeGitHub, FakeGitLab
from typer.testing import CliRunner

from devfix.cli import suggest as command
from devfix.forges import api
from devfix.report.formats import render


@pytest.fixture(autouse=True)
def _no_real_service(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GH_", "GITLAB_", "CI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the client would have slept."""
    seconds = []
    monkeypatch.setattr(api, "time", type("Clock", (), {"sleep": seconds.append, "time": time.time}))
    return seconds


@pytest.fixture(params=[FakeGitHub, FakeGitLab], ids=["github", "gitlab"])
def forge(request):
    server = request.param()
    yield server
    server.close()


@pytest.fixture
def suggest(forge, tmp_path, waits):
    """Runs the command and returns what it printed. A keyword overrides an environment variable."""

    def run(report, *options, **overrides):
        (tmp_path / "report.json").write_text(render("json", report))
        environment = forge.environment(tmp_path) | overrides
        assert forge.url in environment.values()
        arguments = [forge.NAME, *options, str(tmp_path / "report.json")]
        result = CliRunner().invoke(command.app, arguments, env=environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run
