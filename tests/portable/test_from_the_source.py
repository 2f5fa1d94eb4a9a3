"""`--portable` with no program. Each case is a diff, and a second run must change nothing."""

import json
import subprocess
import textwrap

import pytest

import devfix
from devfix.config import load_options
from devfix.pipeline import Fixer
from devfix.plan.catalog import before_and_after
from devfix.source.patching import write_files

HAS_GPU = "torch.cuda.is_available()"
ON_GPU = 'device.type == "cuda"'
CHOICE = f'"cuda" if {HAS_GPU} else "cpu"'
DEFINITION = f"device = torch.device({CHOICE})"
MOVE = "import torch\n\ntorch.ones(2).cuda()\n"


def apply(project, **options):
    with Fixer([], load_options(project.root, portable=True, **options)) as fixer:
        report = fixer.report()
    edits = [edit for each in report.findings if each.fix for edit in each.fix.edits]
    write_files(project.root, report.sources, edits)
    return report


def listed(report):
    return [
        (step.location.path, step.location.line)
        for each in report.findings
        if each.rule == "needs-cuda"
        for step in each.steps
    ]


def check(project, diffs):
    sides = {path: before_and_after(textwrap.dedent(diff)) for path, diff in diffs.items()}
    for path, (before, _) in sides.items():
        project.write(path, before.encode())
    report = apply(project)
    assert {path: project.read(path) for path in sides} == {path: after for path, (_, after) in sides.items()}
    assert not any(each.fix for each in apply(project).findings)
    return report


def one_file(body):
    return {"main.py": "import torch\n\n" + textwrap.dedent(body).lstrip("\n")}


LEFT_ALONE = {
    "it is behind an option": "if args.cuda:\n    net.cuda()\n",
    "it is behind a check": f"T = torch.cuda.FloatTensor if {HAS_GPU} else torch.FloatTensor\n",
    "each caller checks": f"def up(x):\n    return x.cuda()\nif {HAS_GPU}:\n    up(x)\n",
    "an index with a fallback": f'card = 0 if {HAS_GPU} else "cpu"\nx.to(card)\ntorch.device(card)\n',
    "it is only compared": 'print(x.device.type == "cuda", isinstance(x, torch.cuda.FloatTensor))\n',
    "a backend is asked about": 'print(torch.distributed.is_backend_available("nccl"))\n',
    "it does no harm": "torch.cuda.manual_seed_all(0)\ntorch.cuda.empty_cache()\n",
    "mixed precision turns itself off": 'torch.cuda.amp.GradScaler()\ntorch.amp.GradScaler(device="cuda")\n'
    'with torch.cuda.amp.autocast(), torch.autocast(device_type="cuda"): ...\n',
    "a choice of type in a program that runs anywhere": "kind = torch.bfloat16 "
    "if torch.cuda.is_bf16_supported() else torch.float16\n",
    "a device that is replaced before it is read": 'class Pad:\n    def __init__(self, device="cuda"):\n'
    "        self.device = device\n    def pad(self):\n        return torch.ones(2, device=self.device)\n"
    "    def forward(self, x):\n        self.device = x.device\n        return self.pad()\n",
    "a comment says so": "net.cuda()  # devfix: ignore[hard-coded-cuda]\n",
    "a comment ends its call": 'torch.zeros(\n    3, device="cuda",\n)  # devfix: ignore[hard-coded-cuda]\n',
    "an optional package": "try:\n    import apex\nexcept ImportError:\n    apex = None\n",
    "a checkpoint of a program that runs anywhere": 'net.load_state_dict(torch.load("model.pth"))\n',
}


@pytest.mark.parametrize("why", LEFT_ALONE)
def test_left_alone(project, why):
    assert check(project, one_file(LEFT_ALONE[why])).findings == ()


LISTED = {
    "a split": ('first.to("cuda:0")\nsecond.to("cuda:1")\n', [3, 4]),
    "a split in a loop": ("for index, layer in enumerate(layers):\n    layer.cuda(index)\n", [4]),
    "a cuda() of its own": ("class Batch:\n    def cuda(self):\n        return self\nBatch().cuda()\n", [6]),
    "triton": ("import triton\n", [3]),
    "an import that is tried, and needed": (
        "try:\n    import pycuda\nexcept ImportError:\n    exit(1)\n",
        [4],
    ),
    "an extension": ('from torch.utils.cpp_extension import load\nload("op", ["op.cu"])\n', [4]),
    "batch norm across processes": ("torch.nn.SyncBatchNorm.convert_sync_batchnorm(net)\n", [3]),
    "a stream": ("stream = torch.cuda.Stream()\n", [3]),
    "a size from the GPU's memory": ("n = 8 // torch.cuda.mem_get_info()[0]\ntrain(n)\n", [3]),
    "a switch with no other way": (
        'parser.add_argument("--gpu", type=int, default=0)\n'
        f"-if args.gpu >= 0:\n+if args.gpu >= 0 and {HAS_GPU}:\n    x.cuda()\nelse:\n    exit(1)\n",
        [4],
    ),
    "a switch that must be on": (
        f"-ON_GPU = True\n+ON_GPU = {HAS_GPU}\nassert ON_GPU and n\nif ON_GPU:\n    x.cuda()\n",
        [4],
    ),
    "a gate that is caught": (
        f"def fast():\n    if not {HAS_GPU}:\n        raise NotImplementedError\n"
        "try:\n    fast()\nexcept NotImplementedError:\n    slow()\n",
        [4],
    ),
    "a check of a switch": (
        f'parser.add_argument("--gpu", type=int, default=0)\n'
        f"if args.gpu >= 0 and not {HAS_GPU}:\n    exit(1)\n",
        [4],
    ),
    "a division by a statistic": (
        'share = used / torch.cuda.memory_stats()["reserved_bytes.all.peak"]\n',
        [3],
    ),
    "a random state for all GPUs": ("torch.cuda.set_rng_state_all([torch.cuda.get_rng_state(0)])\n", [3]),
    "old syntax": ("x.cuda(async=True)\n", [3]),
}


@pytest.mark.parametrize("what", LISTED)
def test_listed(project, what):
    body, lines = LISTED[what]
    assert listed(check(project, one_file(body))) == [("main.py", line) for line in lines]


REWRITTEN = {
    "moves and literals": f"""
        +{DEFINITION}
        +
        -x = x.cuda(non_blocking=True)
        -y = y.to("cuda", torch.half)
        -z = torch.ones(2, device="cuda:0")
        -state = torch.load(path, map_location="cuda")
        -seeds = torch.Generator(device="cuda")
        -gaps = torch.cuda.LongTensor(3, 2).zero_()
        +x = x.to(device, non_blocking=True)
        +y = y.to(device, torch.half)
        +z = torch.ones(2, device=device)
        +state = torch.load(path, map_location=device)
        +seeds = torch.Generator(device=device)
        +gaps = torch.zeros(3, 2, dtype=torch.long, device=device)
        """.replace('("cuda" if', '("cuda:0" if'),
    "the index is kept": f"""
        +device = torch.device("cuda:1" if {HAS_GPU} else "cpu")
        +
        -net.cuda(1)
        +net.to(device)
        """,
    "a default argument": f"""
        -def zeros(n, device="cuda"):
        +def zeros(n, device="cuda" if {HAS_GPU} else "cpu"):
            return torch.zeros(n, device=device)
        """,
    "an option, which may name another device": f"""
        -parser.add_argument("--device", default="cuda")
        +parser.add_argument("--device", default="cuda" if {HAS_GPU} else "cpu")
        args = parser.parse_args()
        x.to(args.device)
        -net.cuda()
        +net.to({CHOICE})
        """,
    "an index that is a constant": f"""
        CARD = 2
        -a.cuda(CARD)
        -b.cuda(CARD)
        +device = torch.device(CARD if {HAS_GPU} else "cpu")
        +a.to(device)
        +b.to(device)
        """,
    "an index that may be None": f"""
        parser.add_argument("--gpu", type=int)
        args = parser.parse_args()
        -net = Net().cuda(args.gpu)
        +net = Net().to(torch.device("cuda", args.gpu) if {HAS_GPU} else "cpu")
        """,
    "options that choose the GPU by default": f"""
        -parser.add_argument("--cuda", default=True, type=truth)
        -parser.add_argument("--use_cpu", action="store_true")
        +parser.add_argument("--cuda", default={HAS_GPU}, type=truth)
        +parser.add_argument("--use_cpu", action="store_true", default=not {HAS_GPU})
        parser.add_argument("--gpu-loss", action="store_true")
        parser.add_argument("--gpu", type=int, default=0)
        args = parser.parse_args()
        if not args.use_cpu:
            x.cuda()
        if args.cuda:
            net.cuda()
        if args.gpu_loss:
            loss.cuda()
        -if args.gpu >= 0:
        +if args.gpu >= 0 and {HAS_GPU}:
            assert {HAS_GPU}
            torch.cuda.set_device(args.gpu)
        """,
    "an option that only its use shows to be a device": f"""
        def canvas(on):
            return torch.zeros(2, device=on)
        -parser.add_argument("--paint-on", default="cuda")
        +parser.add_argument("--paint-on", default="cuda" if {HAS_GPU} else "cpu")
        parser.add_argument("--kernel", default="cuda")
        canvas(parser.parse_args().paint_on)
        """,
    "a nearby tensor": """
        def pad(x):
        -    return torch.cat([x, torch.zeros(2).cuda()])
        +    return torch.cat([x, torch.zeros(2).to(x.device)])
        """,
    "a type under another name": f"""
        from torch.cuda import FloatTensor as Floats
        -y = x.type(Floats)
        +y = x.type(Floats if {HAS_GPU} else torch.FloatTensor)
        """,
    "commands share one check": f"""
        -torch.cuda.set_device(args.gpu)
        -torch.cuda.synchronize()
        +if {HAS_GPU}:
        +    torch.cuda.set_device(args.gpu)
        +    torch.cuda.synchronize()
        """,
    "a command behind a query": f"""
        -if torch.cuda.get_device_capability()[0] >= 8:
        +if (torch.cuda.get_device_capability() if {HAS_GPU} else (0, 0))[0] >= 8:
            torch.cuda.synchronize()
        """,
    "NCCL": f"""
        from torch.distributed import init_process_group as join
        -join("nccl", device_id=card)
        +join("nccl" if {HAS_GPU} else "gloo", device_id=card if {HAS_GPU} else None)
        """,
    "the device is asked, where there is one": f"""
        +{DEFINITION}
        +
        -torch.cuda.synchronize()
        -net.cuda()
        +if {ON_GPU}:
        +    torch.cuda.synchronize()
        +net.to(device)
        def wait(device):
        -    torch.cuda.synchronize()
        +    if {HAS_GPU}:
        +        torch.cuda.synchronize()
        """,
    "a CPU is not an old GPU": f"""
        -if torch.cuda.is_bf16_supported():
        +if not {HAS_GPU}:
        +    torch.set_default_tensor_type(torch.BFloat16Tensor)
        +elif torch.cuda.is_bf16_supported():
            torch.set_default_tensor_type(torch.cuda.BFloat16Tensor)
        else:
            torch.set_default_tensor_type(torch.cuda.HalfTensor)
        """,
    "a library's switch": f"""
        import torch_fidelity
        -torch_fidelity.calculate_metrics(cuda=True, fid=True)
        +torch_fidelity.calculate_metrics(cuda={HAS_GPU}, fid=True)
        """,
    "a stored device that one method reads as it is": f"""
        class Pad:
        -    def __init__(self, device="cuda"):
        +    def __init__(self, device="cuda" if {HAS_GPU} else "cpu"):
                self.device = device
            def start(self):
                return torch.ones(2, device=self.device)
            def forward(self, x):
                self.device = x.device
        """,
    "a leftover, in a program that chooses its device": """
        def pad(x):
        -    return torch.cat([x, torch.zeros(2).cuda()])
        +    return torch.cat([x, torch.zeros(2).to(x.device)])
        net.load_state_dict(torch.load(path))
        """,
    "a gate": f"""
        -assert {HAS_GPU}, "no GPU"
        train()
        """,
    "a gate around the work": f"""
        {DEFINITION}
        -if {HAS_GPU}:
        -    # Both are needed.
        -    net = Net(1,
        -              2).cuda()
        -
        -    train(net)
        -else:
        -    raise NotImplementedError("no GPU")
        +# Both are needed.
        +net = Net(1,
        +          2).to(device)
        +
        +train(net)
        save(net)
        """,
    "a gate that ends a chain": f"""
        {DEFINITION}
        if launched:
            rank = given
        -elif {HAS_GPU}:
        -    rank = net.cuda().rank
        else:
        -    exit(1)
        +    rank = net.to(device).rank
        """,
    "a gate with the work in its else": f"""
        def main():
        -    if not {HAS_GPU}:
        -        raise SystemExit
        -    else:
        -        train()
        +    train()
        """,
    "the GPUs of a distributed model": f"""
        from torch.nn.parallel import DistributedDataParallel as DDP
        -DDP(net, device_ids=[torch.cuda.current_device()],
        -    output_device=0)
        +DDP(net, device_ids=[torch.cuda.current_device()] if {HAS_GPU} else None,
        +    output_device=0 if {HAS_GPU} else None)
        """,
    "a division among the GPUs": """
        -size = total // torch.cuda.device_count()
        +size = total // max(torch.cuda.device_count(), 1)
        print("%d GPUs" % torch.cuda.device_count())
        """,
    "a checkpoint that a GPU wrote": f"""
        {DEFINITION}
        net = torch.nn.Linear(2, 2)
        -net.cuda().load_state_dict(torch.load(path))
        -saved = torch.load(checkpoint)
        -net.load_state_dict(torch.load(path), assign=True)
        +net.to(device).load_state_dict(torch.load(path, map_location="cpu"))
        +saved = torch.load(checkpoint, map_location=None if {ON_GPU} else "cpu")
        +net.load_state_dict(torch.load(path, map_location=None if {ON_GPU} else "cpu"), assign=True)
        net.load_state_dict(saved["net"])
        best = saved["best"]
        words = torch.load("words.pt")
        """,
    "a state that may be kept as it is loaded": f"""
        {DEFINITION}
        -average = Average(net.cuda())
        -average.load_state_dict(torch.load(path))
        +average = Average(net.to(device))
        +average.load_state_dict(torch.load(path, map_location=None if {ON_GPU} else "cpu"))
        """,
    "a module that may hold a metric": f"""
        import torchmetrics
        {DEFINITION}
        net = torch.nn.Sequential(torchmetrics.SumMetric())
        -net.cuda().load_state_dict(torch.load(path))
        +net.to(device).load_state_dict(torch.load(path, map_location=None if {ON_GPU} else "cpu"))
        """,
    "one place is ignored": f"""
        {DEFINITION}
        a.cuda()  # devfix: ignore
        -b.cuda()
        +b.to(device)
        """,
    "the project checks for MPS": f"""
        +device = torch.device("cuda" if {HAS_GPU} else "mps" if torch.backends.mps.is_available() else "cpu")
        +
        print(torch.backends.mps.is_available())
        -net.cuda()
        -x = x.cuda(non_blocking=True)
        -y = y.to("cuda", non_blocking=args.pinned)
        -z = z.cuda(0, True)
        -z.copy_(y, non_blocking=True)
        +net.to(device)
        +x = x.to(device, non_blocking={HAS_GPU})
        +y = y.to(device, non_blocking=args.pinned and {HAS_GPU})
        +z = z.to(device, non_blocking={HAS_GPU})
        +z.copy_(y, non_blocking={HAS_GPU})
        """.replace('("cuda" if', '("cuda:0" if'),
}


@pytest.mark.parametrize("what", REWRITTEN)
def test_rewritten(project, what):
    [finding] = check(project, one_file(REWRITTEN[what])).findings
    assert not finding.fix.verified
    assert len(finding.fix.not_run) == finding.fix.places == len(finding.steps)


PROJECTS = {
    "one definition, in the module that all import": {
        "utils.py": f"import torch\n+\n+{DEFINITION}\n\ndef log(): ...\n",
        "train.py": "import utils\n-net.cuda()\n+net.to(utils.device)\n",
        "test.py": "-from utils import log\n+from utils import log, device\n-net.cuda()\n+net.to(device)\n",
    },
    "the project's own is imported": {
        "config.py": f"import torch\n{DEFINITION}\nSIZE = 2\n",
        "main.py": "-from config import SIZE\n+from config import SIZE, device\n-a.cuda()\n+a.to(device)\n",
    },
    "but not one that names another GPU": {
        "config.py": f"import torch\n{DEFINITION.replace('cuda', 'cuda:1', 1)}\nSIZE = 2\n",
        "main.py": f"import torch\nfrom config import SIZE\n\n-a.cuda()\n+a.to({CHOICE})\n",
    },
    "nor across a circle of imports": {
        "utils.py": f"import torch\nimport main\n+\n+{DEFINITION}\n\n-a.cuda()\n+a.to(device)\n",
        "main.py": f'import torch\nimport utils\n\n-b.cuda()\n+b.to("cuda" if {HAS_GPU} else "cpu")\n',
    },
    "nor from a model's file": {
        "net.py": f"import torch\n{DEFINITION}\nclass Net: ...\n",
        "main.py": f"import torch\nfrom net import Net\n-a.cuda()\n+a.to({CHOICE})\n",
    },
    "within a package that imports its modules": {
        "lm/__init__.py": "from .run import b\n",
        "lm/utils.py": f"import torch\n+\n+{DEFINITION}\n\n-a.cuda()\n+a.to(device)\n",
        "lm/run.py": "-from lm.utils import a\n+from lm.utils import a, device\n-b.cuda()\n+b.to(device)\n",
    },
    "with no helper, the file that needs it most has it, and a function chooses once": {
        "net.py": f"import torch\ndef up():\n+    {DEFINITION}\n"
        "-    return a.cuda(), b.cuda()\n+    return a.to(device), b.to(device)\n",
        "main.py": f"import torch\nfrom net import up\n+\n+{DEFINITION}\n\n"
        "-c.cuda(), d.cuda()\n+c.to(device), d.to(device)\n",
    },
    "a function's choice hides no other name": {
        "main.py": f'import torch\nparser.add_argument("--device")\ndef up(device):\n'
        f"-    return a.cuda(), b.cuda()\n+    return a.to({CHOICE}), b.to({CHOICE})\n",
    },
    "nor one that it would share with another GPU": {
        "main.py": 'import torch\nparser.add_argument("--device")\ndef other(device):\n'
        f"-    e.cuda()\n+    e.to({CHOICE})\ndef up():\n    n = int(rank)\n"
        f'+    DEVICE = torch.device(n if {HAS_GPU} else "cpu")\n'
        "-    a.cuda(n), b.cuda(n)\n+    a.to(DEVICE), b.to(DEVICE)\n"
        f"+    {DEFINITION}\n-    c.cuda(), d.cuda()\n+    c.to(device), d.to(device)\n",
    },
    "no global overrules an option in another file": {
        "utils.py": f"import torch\n-a.cuda()\n+a.to({CHOICE})\n",
        "main.py": 'import utils\nparser.add_argument("--device")\n',
    },
    "each of two programs has its own": {
        "train.py": f"import torch\n+\n+{DEFINITION}\n\n-a.cuda()\n+a.to(device)\n",
        "infer.py": f"import torch\n+\n+{DEFINITION}\n\n-b.cuda()\n+b.to(device)\n",
    },
    "a star import does not replace another file's device": {
        "layers.py": f"import torch\n\n-a.cuda()\n+a.to({CHOICE})\n",
        "main.py": 'device = "cpu"\nfrom layers import *\nb.to(device)\n',
    },
    "a star import brings it from a helper": {
        "utils.py": f"import torch\n+\n+{DEFINITION}\n\n-a.cuda()\n+a.to(device)\n",
        "main.py": "from utils import *\n-b.cuda()\n+b.to(device)\n",
    },
    "unless the helper lists its names": {
        "utils.py": f"import torch\n+\n+{DEFINITION}\n\n__all__ = []\n-a.cuda(), c.cuda()\n"
        "+a.to(device), c.to(device)\n",
        "main.py": f"import torch\nfrom utils import *\n-b.cuda()\n+b.to({CHOICE})\n",
    },
    "or a later star import may replace it": {
        "utils.py": f"import torch\n+\n+{DEFINITION}\n\n-a.cuda(), c.cuda()\n+a.to(device), c.to(device)\n",
        "main.py": f"import torch\nfrom utils import a\nfrom shapes import *\n-b.cuda()\n+b.to({CHOICE})\n",
    },
    "a file that has a star import": {
        "layers.py": "WIDTH = 2\n",
        "main.py": f"import torch\nfrom layers import *\n+\n+{DEFINITION}\n\n-b.cuda()\n+b.to(device)\n",
    },
    "torch is imported in a try that raises": {
        "main.py": "try:\n    import torch\nexcept ImportError:\n    raise\n"
        f"-T = torch.cuda.ByteTensor\n+T = torch.cuda.ByteTensor if {HAS_GPU} else torch.ByteTensor\n"
    },
}


@pytest.mark.parametrize("what", PROJECTS)
def test_several_files(project, what):
    assert listed(check(project, PROJECTS[what])) == []


@pytest.mark.parametrize("has_git", [False, True])
def test_which_files_are_searched(project, has_git):
    own = ["test.py", "test_imagenet.py", "deep/down/net.py"]
    others = ["tests/helper.py", "conftest.py", "third_party/lib.py", "old/run.py", ".cache/x.py", "env/x.py"]
    for path in *own, *others:
        project.write(path, MOVE)
    project.write("test_net.py", MOVE + "def test_net(): ...\n")
    project.write("env/pyvenv.cfg", "")
    project.write("pyproject.toml", '[tool.devfix]\nexclude = ["old"]\nportable = true\n')
    project.write("main.py", "import third_party.lib\nimport old.run\n")
    (project.root / "link.py").symlink_to("test.py")
    if has_git:
        project.write("build/net.py", MOVE)
        project.write(".gitignore", "build\n")
        subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    findings = devfix.fix(cwd=project.root).findings
    assert sorted(each.location.path for each in findings if each.fix) == sorted(own)
    report = apply(project)
    assert listed(report) == [("main.py", 1)]
    assert report.run.notices == ("the project imports excluded code that hard-codes CUDA: old/run.py",)


READS_YAML = "import torch, yaml\ncfg = yaml.safe_load(open({}))\n"
CONFIGS = {
    "a tensor's device": ("device: cuda", READS_YAML.format("path") + "x.to(y.device)\n", []),
    "the CPU": ("device: cpu  # device: cuda", READS_YAML.format("path") + 'x.to(cfg["device"])\n', []),
    "another file is read": ("device: cuda", READS_YAML.format("'other.yaml'") + 'x.to(cfg["device"])\n', []),
    "a check overrules it": (
        "device: cuda",
        READS_YAML.format("path") + f'on = cfg["device"]\nif not {HAS_GPU}:\n    on = "cpu"\nx.to(on)\n',
        [],
    ),
    "a named file": ("device: cuda:0", READS_YAML.format("'run.yaml'") + 'x.to(cfg["device"])\n', [3]),
    "an index": (
        "train:\n  device: 0",
        READS_YAML.format("path") + 'x.to(cfg["train"].get("device"))\n',
        [3],
    ),
    "hydra": (
        "train: {device: 'cuda'}",
        "import hydra, torch\ndef main(cfg):\n    on = torch.device(cfg.train.device)\n    x.to(on)\n",
        [3],
    ),
}


@pytest.mark.parametrize("what", CONFIGS)
def test_a_gpu_in_a_config_file_is_listed_where_it_is_read(project, what):
    config, program, lines = CONFIGS[what]
    project.write("run.yaml", config)
    project.write("other.yaml", "seed: 1")
    assert listed(check(project, {"main.py": program})) == [("main.py", line) for line in lines]


def test_float64_is_listed_only_where_it_may_reach_mps(project):
    body = """\
        import numpy as np
        table = np.random.rand(3)
        torch.from_numpy(table).float().cuda()
        torch.from_numpy(table.astype(np.float32)).cuda()
        x.cpu().double()
        torch.from_numpy(table).cuda().float()
        torch.zeros(2, dtype=torch.float64, device="cuda")
        y = x.cuda()
        y.double()
        """
    project.write("cpu.py", one_file(body)["main.py"])
    project.write("mps.py", one_file(body)["main.py"] + "torch.backends.mps.is_available()\n")
    assert listed(apply(project)) == [("mps.py", line) for line in (8, 9, 11)]
    assert len(listed(apply(project))) == 3


def test_a_transfer_that_cannot_keep_its_copy_is_listed(project):
    body = "def up(x, card):\n    y = x.cuda(card)\n    y += 1\n    return x, y\n"
    assert listed(check(project, one_file(body))) == [("main.py", 4)]


def test_bytes_outside_the_edits_are_kept(project):
    head = "\ufeff# é\r\nimport torch\r\n\r\n"
    project.write("main.py", f"{head}if x:\r\n\ttorch.cuda.synchronize()\r\n\tx.cuda()".encode())
    apply(project)
    body = f"{DEFINITION}\r\n\r\nif x:\r\n\tif {ON_GPU}:\r\n\t\ttorch.cuda.synchronize()\r\n\tx.to(device)"
    assert (project.root / "main.py").read_bytes() == (head + body).encode()


def test_a_notebook_is_one_finding_with_one_definition(project):
    cells = ["import torch\n", "!ls\na.cuda()", "some notes here", "torch.cuda.synchronize()"]
    document = {"cells": [{"cell_type": "code", "source": each} for each in cells]}
    project.write("look.ipynb", json.dumps(document))
    [finding] = apply(project).findings
    assert finding.message == "look.ipynb hard-codes CUDA in 2 places"
    assert [each["source"] for each in json.loads(project.read("look.ipynb"))["cells"]] == [
        f"import torch\n\n{DEFINITION}\n",
        "!ls\na.to(device)",
        "some notes here",
        f"if {HAS_GPU}:\n    torch.cuda.synchronize()",
    ]


def test_cells_that_cannot_be_parsed_are_one_finding(project):
    cells = ["import torch\na.cuda()", "Use GPU: cuda:0", "with cuda:"]
    document = {"cells": [{"cell_type": "code", "source": each} for each in cells]}
    project.write("look.ipynb", json.dumps(document))
    assert [each.message for each in apply(project).findings] == [
        "look.ipynb hard-codes CUDA in 1 place",
        "look.ipynb has 2 cells that cannot be parsed, and were not searched",
    ]


def test_files_that_cannot_be_read_are_listed(project):
    project.write("latin.py", b"x = '\xe9'\n")
    project.write("cut.ipynb", "{")
    project.write("zero.py", b"\0")
    assert sorted(listed(apply(project))) == [("cut.ipynb", 1), ("latin.py", 1), ("zero.py", 1)]


def test_a_folder_with_no_code_is_an_error(project):
    with pytest.raises(devfix.DevfixError, match="no Python file"):
        devfix.fix(cwd=project.root, portable=True)


def rewritten(project, body, **options):
    project.write("main.py", one_file(body)["main.py"].encode())
    apply(project, **options)
    return project.read("main.py")


OPTION = 'parser = ArgumentParser()\nparser.add_argument("--device", default="cuda")\n'
STEP = "def step(opt, x):\n    x.cuda()\n"
SETTINGS = 'class Settings:\n    device: str = "cuda"\n'
OWNERS = {
    "a global": (OPTION + "args = parser.parse_args()\nx.cuda()\n", "args.device"),
    "an optimizer": (OPTION + STEP + "step(torch.optim.SGD(weights), x)\n", CHOICE),
    "no caller": (OPTION + STEP, CHOICE),
    "one caller of two": (OPTION + STEP + "step(parser.parse_args(), x)\nstep({}, x)\n", CHOICE),
    "starred": (OPTION + "def wrap(*args):\n    x.cuda()\nwrap(parser.parse_args())\n", CHOICE),
    "another parser": (OPTION + STEP + "step(ArgumentParser().parse_args(), x)\n", CHOICE),
    "another class": (SETTINGS + STEP + "class Other: ...\nstep(Other(), x)\n", "device"),
    "a field that is overruled": (SETTINGS + STEP + 'step(Settings(device="cpu"), x)\n', "device"),
    "a weight": (OPTION + "def step(param, x):\n    print(param.device)\n    x.cuda()\n", CHOICE),
    "parsed options": (OPTION + STEP + "step(parser.parse_args(), x)\n", "opt.device"),
    "through functions": (
        OPTION + STEP + "def read():\n    known, _ = parser.parse_known_args()\n    return known\n"
        "step(read(), x)\n",
        "opt.device",
    ),
    "kept on self": (
        OPTION + "class Job:\n    def __init__(self, args):\n        self.args = args\n"
        "    def run(self):\n        x.cuda()\nJob(parser.parse_args())\n",
        "self.args.device",
    ),
    "a settings class": (SETTINGS + STEP + "step(Settings(), x)\n", "opt.device"),
    "the function reads it": (OPTION + STEP + "    y.to(opt.device)\n", "opt.device"),
}


@pytest.mark.parametrize("what", OWNERS)
def test_a_setting_is_read_only_from_what_has_it(project, what):
    body, device = OWNERS[what]
    assert f"x.to({device})" in rewritten(project, body, unsafe=True)


OTHER_OPERANDS = {
    "a set": ("seen.add(x.cuda())\n    len(seen)", "device"),
    "a buffer with a shape": ("seen.add(x.cuda())\n    seen.shape[0]", "device"),
    "another argument of its method": ("seen.add(x.cuda(), y)\n    y.size(0)", "device"),
    "a list that is extended": ("seen += x.cuda()\n    len(seen)", "device"),
    "something with a length": ("print(seen + x.cuda(), len(seen))", "device"),
    "a tensor with a size": ("y.add(x.cuda())\n    y.size(0)", "y.device"),
    "a tensor with a length": ("z = torch.relu(load())\n    z.add(x.cuda())\n    len(z)", "z.device"),
    "an operand of torch": ("torch.add(x.cuda(), y)\n    y.shape[0]", "y.device"),
}


@pytest.mark.parametrize("what", OTHER_OPERANDS)
def test_only_a_tensor_lends_its_device(project, what):
    body, device = OTHER_OPERANDS[what]
    assert f"x.to({device})" in rewritten(project, f"def push(seen, x, y):\n    {body}\n")


HIDING = {
    "an attribute": ('class C:\n    device = "cpu"\n    w = x.cuda()\n', "DEVICE"),
    "a property": ("class C:\n    def device(self): ...\n    def f(self, w=x.cuda()): ...\n", "DEVICE"),
    "a class in a function": (
        f'def make():\n    {DEFINITION}\n    class C:\n        device = "cpu"\n        w = x.cuda()\n',
        "DEVICE",
    ),
    "an inner function": ("def f():\n    def device(): ...\n    x.cuda()\n", "DEVICE"),
    "a method cannot see it": (
        'class C:\n    device = "cpu"\n    def f(self):\n        x.cuda()\n',
        "device",
    ),
}


@pytest.mark.parametrize("what", HIDING)
def test_nothing_hides_the_new_global(project, what):
    body, device = HIDING[what]
    assert f"x.to({device})" in rewritten(project, body)


MAYBE_NONE = {
    "an unknown parameter": ("def up(x, device):\n    return x.cuda(device)\n", False),
    "an unknown attribute": ("def up(x, job):\n    return x.cuda(job.config.device)\n", False),
    "an optional one": ("def up(x, device: torch.device | None):\n    return x.cuda(device)\n", False),
    "an annotation": ("def up(x, device: torch.device):\n    return x.cuda(device)\n", True),
    "a tensor's": ("def up(x, y):\n    device = y.device\n    return x.cuda(device)\n", True),
    "each caller makes one": (
        "def up(x, device):\n    return x.cuda(device)\nup(x, torch.device(n))\n",
        True,
    ),
}


@pytest.mark.parametrize("what", MAYBE_NONE)
def test_a_device_that_may_be_none_keeps_its_cuda_call(project, what):
    body, is_given = MAYBE_NONE[what]
    after = rewritten(project, body, unsafe=True)
    assert ("x.to(device)" in after, f" if {HAS_GPU} else x\n" in after) == (is_given, not is_given)


def test_a_to_of_the_projects_own_still_gets_a_string(project):
    body = f"""
        {DEFINITION}
        class Batch:
            def to(self, where): ...
        def send(unknown):
        -    unknown.to(device="cuda")
        +    unknown.to(device="cuda" if {HAS_GPU} else "cpu")
        -Batch().to("cuda")
        -torch.ones(2).to("cuda")
        +Batch().to("cuda" if {HAS_GPU} else "cpu")
        +torch.ones(2).to(device)
        """
    check(project, one_file(body))


NET = "class Net(torch.nn.Module):\n    def forward(self, x):\n        return up(x).cuda()\n"
UP = "def up(x):\n    return x.cuda()\n"
SCRIPTED = {
    "a module": (UP + NET + "torch.jit.script(Net())\n", [4, 7]),
    "a model from anywhere": (UP + NET + "def export(model):\n    torch.jit.script(model)\n", [4, 7]),
    "a function": (UP + NET + "torch.jit.script(up)\n", [4]),
    "what a decorated function calls": (UP + "@torch.jit.script\ndef f(x):\n    return up(x)\n", [4]),
    "what is left to Python": ("@torch.jit.ignore\n" + UP + NET + "torch.jit.script(Net())\n", [8]),
    "not what sets it up": (UP + "torch.jit.script(up(net))\n", []),
}


@pytest.mark.parametrize("what", SCRIPTED)
def test_what_torchscript_compiles_is_listed(project, what):
    body, lines = SCRIPTED[what]
    project.write("main.py", one_file(body)["main.py"].encode())
    assert listed(apply(project)) == [("main.py", line) for line in lines]


THREADS = 'import os\nos.environ["OMP_NUM_THREADS"] = "1"\n'
TRIED = "try:\n    import torch\nexcept ImportError:\n    {}\n"
MOVED = f"+\n+{DEFINITION}\n+\n-net.cuda()\n+net.to(device)\n"
IMPORTS = {
    "below the environment": (THREADS + "from torch import nn\n+import torch\n" + MOVED, []),
    "below it with no other import": (THREADS + "+import torch\n" + MOVED, []),
    "below a try that raises": (TRIED.format("raise") + MOVED, []),
    "torch is optional": (TRIED.format("torch = None") + "def f(x):\n    return x.cuda()\n", [6]),
    "torch is imported later": ('def main():\n    device = "cuda"\n    import torch\n', [2]),
    "torch stays lazy": (
        f'def f(x):\n    import torch\n-    x.cuda()\n+    x.to("cuda" if {HAS_GPU} else "cpu")\n',
        [],
    ),
    "the environment is set later": ("def f(x):\n    x.cuda()\n" + THREADS + "import model\n", [2]),
    "a local import hides the global one": (
        'import torch\n+import torch as _torch\ndef main():\n-    device = "cuda"\n'
        f'+    device = "cuda" if _{HAS_GPU} else "cpu"\n    import torch\n',
        [],
    ),
    "no torch at all": ('import xgboost\nxgboost.XGBClassifier(device="cuda")\n', [2]),
    "another framework": ("import paddle\npaddle.ones([2]).cuda()\n", [2]),
    "torch comes with a package": ("import transformers\n+import torch\n" + MOVED, []),
}


@pytest.mark.parametrize("what", IMPORTS)
def test_an_import_changes_nothing_else(project, what):
    diff, lines = IMPORTS[what]
    assert listed(check(project, {"main.py": diff})) == [("main.py", line) for line in lines]


TIMED = "import torch\nstart = torch.cuda.Event()\nstart.record()\n"


@pytest.mark.parametrize(
    "files",
    [
        {"main.py": THREADS.replace("os\n", "os, lib\n") + "import torch\n", "lib.py": "x.cuda()\n"},
        {"main.py": "import lib\n" + TRIED.format("torch = None"), "lib.py": "def f(x):\n    x.cuda()\n"},
        {"main.py": "from time import time\nfrom lib import *\ntime()\n", "lib.py": TIMED},
    ],
)
def test_nor_in_a_file_that_imports_this_one(project, files):
    assert [path for path, _ in listed(check(project, files))] == ["lib.py"]


def home(project, ignored=""):
    for path in "top.py", "other/net.py", "work/net.py", "work/deep/net.py":
        project.write(path, MOVE)
    project.write("other/old.py", "print 1\n")
    project.write("empty/notes.txt", "")
    project.write(".gitignore", ignored)
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)


@pytest.mark.parametrize("ignored", ["", "work", "work/*", "*"])
def test_only_the_current_folder_is_searched(project, ignored):
    home(project, ignored)
    findings = devfix.fix(cwd=project.root / "work", portable=True).findings
    assert [each.location.path for each in findings] == ["work/deep/net.py", "work/net.py"]


def test_code_elsewhere_does_not_make_up_for_an_empty_folder(project):
    home(project)
    with pytest.raises(devfix.DevfixError, match=r"no Python file to search in .*empty"):
        devfix.fix(cwd=project.root / "empty", portable=True)


def test_code_outside_the_current_folder_is_read_and_not_edited(project):
    home(project)
    project.write("utils.py", MOVE)
    project.write("work/net.py", "import utils\n" + MOVE)
    project.write("top.py", 'device = "cpu"\nfrom work.net import *\nx.to(device)\n')
    with Fixer([], load_options(project.root / "work", portable=True)) as fixer:
        report = fixer.report()
    fixes = [each.fix for each in report.findings if each.fix]
    assert {edit.path[:5] for each in fixes for edit in each.edits} == {"work/"}
    assert fixes[1].title == "Fall back where there is no GPU"
    assert listed(report) == [("work/net.py", 1)]


def test_ignoring_the_rule_also_silences_what_is_listed(project):
    project.write("main.py", MOVE + "import triton\n")
    project.write("pyproject.toml", '[tool.devfix]\nignore = ["hard-coded-cuda"]\n')
    assert apply(project).findings == ()
    [finding] = devfix.fix(cwd=project.root, portable=True, select=["needs-cuda"]).findings
    assert finding.rule == "needs-cuda"


IGNORED = "def sample(n, device=None):\n    {}\n    return torch.randn(n).cuda()\n"
EVALUATE = (
    OPTION + "def evaluate(args, n):\n    {}\n    torch.ones(n).cuda()\n    torch.cuda.synchronize()\n"
    "    torch_fidelity.calculate_metrics(cuda=True)\nevaluate(parser.parse_args(), 2)\n"
)
FILLED_IN = f"    if device is None:\n        {DEFINITION}\n    return torch.randn(n).to(device)\n"
PARSED = "    device = torch.device(args.device)\n    torch.ones(n).to(device)\n"
OWN_VARIABLES = {
    "a parameter that is read": (IGNORED.format("print(device)"), FILLED_IN, False),
    "a parameter that may be the CPU": (IGNORED.format("pass") + 'sample(2, "cpu")\n', FILLED_IN, False),
    "a name that is taken": (EVALUATE.format("device = 'phone'"), PARSED, False),
    "a parameter that is ignored": (IGNORED.format("pass"), FILLED_IN, True),
    "an option and two questions": (EVALUATE.format("pass"), f"{PARSED}    if {ON_GPU}:\n", True),
    "a library is told the same": (EVALUATE.format("pass"), f"(cuda={ON_GPU})", True),
}


@pytest.mark.parametrize("what", OWN_VARIABLES)
def test_a_function_gets_its_own_device_only_with_unsafe(project, what):
    body, lines, is_taken = OWN_VARIABLES[what]
    assert (lines in rewritten(project, "import torch_fidelity\n" + body, unsafe=True)) == is_taken
    proved = rewritten(project, "import torch_fidelity\n" + body)
    assert FILLED_IN not in proved and PARSED not in proved


def test_a_function_goes_on_following_the_tensor_that_it_follows(project):
    body = (
        "def shift(mask, x):\n    x = x + mask + torch.zeros(2, device=x.device)\n"
        "    return x + mask + torch.ones(2).cuda()\n"
    )
    assert "x.device)\n" in rewritten(project, body, unsafe=True).splitlines(keepends=True)[-1]
