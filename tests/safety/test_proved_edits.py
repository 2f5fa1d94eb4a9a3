import ast

import pytest
from proof_cases import CASES, outcome

from devfix.analysis.workspace import Workspace
from devfix.safety.proofs import compare_versions
from devfix.source.text import Edit, Source


@pytest.mark.parametrize("title", CASES)
def test_case(title, tmp_path):
    expected, before, after = CASES[title]
    status, reason = outcome(before, after, tmp_path)
    assert status != "proved" if expected == "unproved" else status == expected, reason


def renamed(texts, names):
    def one(text):
        tree = ast.parse(text)
        for node in ast.walk(tree):
            for field in ("id", "arg"):
                setattr(node, field, names.get(own, own)) if (own := getattr(node, field, None)) else None
        return ast.unparse(tree) + "\n"

    return {path: one(text) if path.endswith(".py") else text for path, text in texts.items()}


def variables_of(texts):
    nodes = [
        node for path, text in texts.items() if path.endswith(".py") for node in ast.walk(ast.parse(text))
    ]
    own = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    own |= {each.arg for each in nodes if isinstance(each, ast.arg)}
    spelled_elsewhere = {getattr(each, field, None) for each in nodes for field in ("attr", "name")}
    spelled_elsewhere |= {each.arg for each in nodes if isinstance(each, ast.keyword)}
    spelled_elsewhere |= {name for each in nodes if isinstance(each, ast.Global) for name in each.names}
    return sorted(own - spelled_elsewhere - {"self"})


@pytest.mark.parametrize("title", CASES)
def test_names_and_comments_play_no_part(title, tmp_path):
    _, before, after = CASES[title]
    status = outcome(before, after, tmp_path / "plain")[0]
    for style in ("v{}", "gpu_device_tensor{}", "cpu_only_cache{}"):
        names = {name: style.format(index) for index, name in enumerate(variables_of(before))}
        assert outcome(renamed(before, names), renamed(after, names), tmp_path / style)[0] == status

    def commented(texts):
        return {path: text.replace("\n", "  # stays on the CPU on purpose\n") for path, text in texts.items()}

    assert outcome(commented(before), commented(after), tmp_path / "commented")[0] == status


HELPER = "import torch\ndef ramp(n):\n    return torch.arange(n{})\n"
MAIN = (
    "import torch\nfrom helper import ramp\nif __name__ == '__main__':\n    ramp(2) + torch.ones(2).cuda()\n"
)
CALLER = "def plot():\n    return ramp(2).numpy()\n"


@pytest.mark.parametrize(
    "place", ["main.py", "helper.py", "plots.py", "tools/plots.py", "a/b/c/d/plots.py", "tests/test_plots.py"]
)
@pytest.mark.parametrize("others", [0, 30])
def test_moving_a_caller_makes_no_edit_safer(place, others, tmp_path):
    def versions(caller):
        files = {f"other{index}.py": "from helper import ramp\n" for index in range(others)} | {
            "main.py": MAIN
        }
        for edit in "", ", device='cuda' if torch.cuda.is_available() else 'cpu'":
            version = files | {"helper.py": HELPER.format(edit)}
            yield version | {place: version.get(place, "from helper import ramp\n") + caller}

    assert outcome(*versions(CALLER), tmp_path / "with")[0] != "proved"
    assert others or outcome(*versions(""), tmp_path / "without")[0] == "proved"


GUARDED = """\
import torch
x, y = torch.ones(2).cuda(), torch.ones(2)
try:
    z = x + y{}
except RuntimeError:
    z = y
"""


@pytest.mark.parametrize("order", [1, -1])
def test_symptoms_share_a_proof_unless_a_handler_is_the_finding_of_only_one(order, tmp_path):
    before = GUARDED.format("")
    workspace = Workspace({"main.py": Source(before)}, root=tmp_path)
    edits = (Edit("main.py", 0, len(before), GUARDED.format(".to(x.device)")),)
    found = {
        line: compare_versions(workspace, edits, frozenset({("main.py", line)}))
        for line in (1, 2, 4)[::order]
    }
    assert found[1] is found[2] and found[1].result
    assert found[4].result is None
