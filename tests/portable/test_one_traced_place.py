"""The rewrite for one place at which a run with no GPU failed."""

import textwrap

from devfix.analysis.workspace import Workspace
from devfix.diagnosis.symptoms import Evidence
from devfix.fixes.cuda_uses import rewrite_at
from devfix.source.patching import splice
from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import Frame, Span

DEFINITION = 'device = torch.device("cuda" if torch.cuda.is_available() else "cpu")'


def patched(files, *calls, **options):
    """The files that change, with the rewrite at each of these calls in main.py."""
    sources = {path: Source(textwrap.dedent(text).lstrip("\n")) for path, text in files.items()}
    evidence, edits = Evidence(Trace(), Workspace(sources)), []
    for call in calls:
        before = sources["main.py"].text.partition(call)[0].split("\n")
        span = Span("main.py", len(before), len(before[-1]), len(before), len(before[-1]) + len(call))
        if rewrite := rewrite_at(evidence, evidence.site_at(Frame(span, "<module>")), **options):
            edits += rewrite.site.placed(rewrite.edits)
    paths = {each.path for each in edits}
    return {path: splice(sources[path].text, [each for each in edits if each.path == path]) for path in paths}


def test_a_call_that_names_no_gpu_gets_no_rewrite():
    assert (
        patched({"main.py": "import torch\ntorch.ones(2).to(where())\n"}, "torch.ones(2).to(where())") == {}
    )


def test_two_rewrites_share_one_definition():
    files = {"main.py": "import torch\n\nx = torch.ones(2).cuda()\ny = torch.ones(2, device='cuda')\n"}
    after = patched(files, "torch.ones(2).cuda()", "torch.ones(2, device='cuda')")["main.py"]
    definition = DEFINITION.replace('"', "'")
    assert (
        after
        == f"import torch\n\n{definition}\n\nx = torch.ones(2).to(device)\ny = torch.ones(2, device=device)\n"
    )


def test_the_projects_setting_is_used():
    files = {"main.py": "import config as c\nnet.cuda()\n", "config.py": f"import torch\n{DEFINITION}\n"}
    assert patched(files, "net.cuda()") == {"main.py": "import config as c\nnet.to(c.device)\n"}


def test_a_literal_is_rewritten_where_it_is_written():
    files = {
        "main.py": "from config import DEVICE\nnet.to(DEVICE)\n",
        "config.py": 'import torch\nDEVICE = "cuda:1"\n',
    }
    assert patched(files, "net.to(DEVICE)") == {
        "config.py": 'import torch\nDEVICE = "cuda:1" if torch.cuda.is_available() else "cpu"\n'
    }


def test_a_setting_that_is_hard_coded_itself_is_rewritten_too():
    assert patched(
        {"main.py": 'import torch\ndevice = torch.device("cuda")\nnet.cuda()\n'}, "net.cuda()"
    ) == {"main.py": f"import torch\n{DEFINITION}\nnet.to(device)\n"}


def test_a_legacy_type_is_followed_through_its_alias():
    assert patched({"main.py": "import torch\nT = torch.cuda.LongTensor\nT(2)\n"}, "T(2)") == {
        "main.py": "import torch\n"
        "T = torch.cuda.LongTensor if torch.cuda.is_available() else torch.LongTensor\nT(2)\n"
    }


def test_a_command_is_called_only_with_a_gpu():
    assert patched({"main.py": "import torch\ntorch.cuda.synchronize()\n"}, "torch.cuda.synchronize()") == {
        "main.py": "import torch\nif torch.cuda.is_available():\n    torch.cuda.synchronize()\n"
    }


def test_a_gate_is_removed():
    files = {
        "main.py": "import sys\nimport torch\nif not torch.cuda.is_available():\n    sys.exit(1)\nrun()\n"
    }
    assert patched(files, "sys.exit(1)") == {"main.py": "import torch\nrun()\n"}


def test_a_setting_that_says_cpu_is_used_only_on_request():
    files = {"main.py": "import config\nnet.cuda()\nconfig.seed\n", "config.py": 'device = "cpu"\n'}
    assert "config.device" not in patched(files, "net.cuda()")["main.py"]
    assert patched(files, "net.cuda()", form="the user's") == {
        "main.py": "import config\nnet.to(config.device)\nconfig.seed\n"
    }
