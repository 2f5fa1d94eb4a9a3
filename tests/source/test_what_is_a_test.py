import pytest

from devfix.launch.program import Program
from devfix.source.suites import is_test, is_test_code

COLLECTED = "def test_net(): ...\n"
METHOD = "    def test_step(self): ...\n"


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("lib/layers/test_time_pool.py", "class TestTimePoolHead(nn.Module): ...", "neither"),
        ("lib/latest.py", "def test(model): ...", "neither"),
        ("lib/tester.py", "class Tester:\n    def test(self): ...", "neither"),
        ("lib/contests/model.py", COLLECTED, "neither"),
        ("test_images.py", "from unittest import mock\n", "neither"),
        ("test.py", COLLECTED + "test_net()\n", "perhaps"),
        ("test_net.py", "class TestNet(LightningModule):\n" + METHOD, "perhaps"),
        ("test/evaluate.py", "", "perhaps"),
        ("test/broken.py", "def test_net(:", "perhaps"),
        ("lib/testing/shapes.py", "", "perhaps"),
        ("lib/_test_utils.py", "", "perhaps"),
        ("conftest.py", "", "surely"),
        ("lib/tests/helper.py", "", "surely"),
        ("test_net.py", COLLECTED, "surely"),
        ("test_net.py", "async " + COLLECTED, "surely"),
        ("test_net.py", "class TestNet:\n" + METHOD, "surely"),
        ("unit_tests/shapes.py", "import pytest\n", "surely"),
        ("lib/flows/planar_test.py", "import unittest\n", "surely"),
        ("lib/net_test.py", "from absl.testing import absltest\n", "surely"),
    ],
)
def test_files(path, text, expected):
    assert is_test(path, text) is (expected == "surely")
    assert is_test_code(path, text) is (expected != "neither")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("train.py --split test", False),
        ("latest.py", False),
        ("-m contest.train", False),
        ("/home/tests/project/train.py", False),
        ("-m pytest", True),
        ("-m unittest discover", True),
        ("-m lib.test_net", True),
        ("runtests.py", True),
        ("tests/shapes.py", True),
        ("-- uv run tox", True),
        ("-- make test", True),
        ("-- bash run_tests.sh", True),
    ],
)
def test_programs(words, expected):
    first, *rest = words.split()
    kind = {"-m": "module", "--": "command"}.get(first, "script")
    target, *arguments = [first, *rest] if kind == "script" else rest
    assert Program(kind, target, tuple(arguments)).is_suite is expected
