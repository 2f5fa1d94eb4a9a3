import pytest

pytestmark = pytest.mark.slow

LIBRARY = """
import torch

def centre(x):
    return x - torch.ones(len(x))
"""

SUITE = """
import pytest, torch
from conftest import GPUS
from library import centre

@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_centre():
    assert centre(torch.ones(2, device="cuda")).sum() == 0

@pytest.mark.skipif(not GPUS, reason="needs CUDA")
def test_last_gpu():
    assert torch.ones(1, device=GPUS - 1).device.index == 1

def test_cpu():
    assert centre(torch.ones(2)).sum() == 0
"""

WORKERS = pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=["alone", "xdist"])


@pytest.fixture
def suite(project):
    project.write("library.py", LIBRARY)
    project.write("conftest.py", "import torch\nGPUS = torch.cuda.device_count()\n")
    project.write("test_library.py", SUITE)
    return project


def test_without_the_flag_the_plugin_imports_next_to_nothing(project):
    project.write(
        "test_imports.py",
        """
        import sys

        def test_imports():
            assert "devfix.integrations.pytest_plugin" in sys.modules
            assert not {"torch", "libcst", "rich", "devfix.runtime", "devfix.launch"} & set(sys.modules)
        """,
    )
    assert "1 passed" in project.python("-m", "pytest").stdout


def test_a_bad_count_is_a_usage_error(project):
    result = project.python("-m", "pytest", "--devfix-gpus", "many")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "'many' is not a number of GPUs" in result.stderr


@WORKERS
def test_a_suite_runs_on_virtual_gpus(suite, workers):
    output = suite.python("-m", "pytest", "--devfix-gpus", "2", *workers).stdout
    assert "1 failed, 2 passed" in output
    assert "FAILED test_library.py::test_centre" in output
    assert "placed at library.py:4" in output


@WORKERS
def test_the_code_under_test_is_fixed(suite, workers):
    result = suite.devfix("fix", "--gpus", "2", "--apply", "-m", "pytest", *workers)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "3 passed" in result.stderr
    assert "torch.ones(len(x), device=x.device)" in suite.read("library.py")
    assert suite.read("test_library.py") == SUITE.lstrip()
