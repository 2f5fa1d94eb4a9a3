import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def with_programs(new_project):
    """Makes a project that holds a copy of the programs beside these tests."""

    def make():
        project = new_project()
        shutil.copytree(Path(__file__).parent / "programs", project.root, dirs_exist_ok=True)
        return project

    return make


@pytest.fixture(scope="module", autouse=True)
def _loopback_only():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield
