"""Which rewrites of hard-coded CUDA are proved. Each program is ordinary, and tempts a wrong one."""

import textwrap

import pytest

from devfix.config import load_options
from devfix.pipeline import Fixer
from devfix.source.patching import splice

HAS_GPU = "torch.cuda.is_available()"
CHOICE = f'torch.device("cuda" if {HAS_GPU} else "cpu")'
OPTION = 'parser = ArgumentParser()\nparser.add_argument("--{}", {})\nargs = parser.parse_args()\n'


def plan(project, body, **others):
    """main.py as `--apply` leaves it, and the findings."""
    text = "import torch\n" + textwrap.dedent(body)
    for name, each in {"main": text, **others}.items():
        project.write(f"{name}.py", each.encode())
    with Fixer([], load_options(project.root, portable=True)) as fixer:
        report = fixer.report()
    edits = {edit for fix in report.to_write.values() for edit in fix.edits if edit.path == "main.py"}
    return splice(text, list(edits)), report.findings


NOT_THAT_GPU = {
    "an option": OPTION.format("device", 'default="cuda"') + "x.cuda()\ny.to(args.device)\n",
    "a flag may choose the CPU": OPTION.format("cpu", 'action="store_true"')
    + 'device = torch.device("cpu" if args.cpu else "cuda")\nx.cuda()\n',
    "a flag joins the check": OPTION.format("cpu", 'action="store_true"')
    + f'on = {HAS_GPU} and not args.cpu\ndevice = torch.device("cuda" if on else "cpu")\nx.cuda()\n',
    "a function sets it": f"device = {CHOICE}\ndef offload():\n    global device\n"
    '    device = "cpu"\nx.cuda()\n',
    "globals() sets it": f"device = {CHOICE}\nglobals().update(overrides)\nx.cuda()\n",
    "a parameter": 'def up(x, device="cuda"):\n    return x.cuda()\n',
    "an attribute": f"class Job:\n    def __init__(self):\n        self.device = {CHOICE}\n"
    "    def run(self):\n        x.cuda()\n",
    "the first GPU, where another may be current": f'device = "cuda:0" if {HAS_GPU} else "cpu"\n'
    "if distributed:\n    torch.cuda.set_device(rank)\nx.cuda()\n",
    "only the script sets it": f"def up():\n    x.cuda()\n"
    f'if __name__ == "__main__":\n    device = {CHOICE}\n',
    "an operand that may be a scalar": "def scaled(self, w):\n    self.conv(w)\n    return w * x.cuda()\n",
    "an operand on one path": "def f(y, raw):\n    z = x.cuda()\n"
    "    for _ in raw:\n        torch.cat([y, z])\n",
}
MAY_GET_A_GLOBAL = (
    "a parameter",
    "an attribute",
    "an operand that may be a scalar",
    "an operand on one path",
)
"""Each of the others has a global of its own, or lets the user choose the device."""


@pytest.mark.parametrize("what", NOT_THAT_GPU)
def test_a_name_that_may_be_another_device_is_not_taken(project, what):
    after, _ = plan(project, NOT_THAT_GPU[what])
    if what in MAY_GET_A_GLOBAL:
        name = "DEVICE" if "x.to(DEVICE)" in after else "device"
        assert f"x.to({name})" in after
        assert after.count(f"\n{name} = {CHOICE}") == 1 and f"\n{name} = " not in "\n" + NOT_THAT_GPU[what]
    else:
        assert f'x.to("cuda" if {HAS_GPU} else "cpu")' in after
        assert after.count("torch.device(") == NOT_THAT_GPU[what].count("torch.device(")


def test_nor_one_that_another_file_changes(project):
    config, other = f"import torch\ndevice = {CHOICE}\n", 'import config, main\nconfig.device = "cpu"\n'
    assert "config.device" not in plan(project, "import config\nx.cuda()\n", config=config, other=other)[0]


THAT_GPU = {
    "a choice": f"device = {CHOICE}\nx.cuda()\n",
    "two branches": f'if {HAS_GPU}:\n    device = "cuda"\nelse:\n    device = "cpu"\nx.cuda()\n',
    "through a variable": f'on = {HAS_GPU}\ndevice = torch.device("cuda:0" if on else "cpu")\nx.cuda()\n',
    "further down": f"def up():\n    x.cuda()\ndevice = {CHOICE}\nup()\n",
    "a local": f"def up():\n    device = {CHOICE}\n    x.cuda()\n",
}


@pytest.mark.parametrize("what", THAT_GPU)
def test_a_name_that_is_always_that_gpu_is_taken(project, what):
    after, [finding] = plan(project, THAT_GPU[what])
    assert after == "import torch\n" + THAT_GPU[what].replace("x.cuda()", "x.to(device)")
    assert (finding.fix.proof.status, finding.better) == ("proved", None)


def test_the_neater_form_is_offered_as_unknown(project):
    _, [finding] = plan(project, NOT_THAT_GPU["an option"])
    assert (finding.fix.proof.status, finding.better.proof.status) == ("proved", "unknown")
    assert "`args.device`" in finding.better.proof.reason and finding.better.proof.location.line == 5


MAYBE_NONE = {
    "a flag": OPTION.format("auto", 'action="store_true"')
    + "card = None if args.auto else 0\nx.cuda(card)\n",
    "a default": "def up(card=0):\n    return x.cuda(card)\n",
    "an annotation": "def up(card: torch.device):\n    return x.cuda(card)\n",
    "a storage among others": "parts = [t.untyped_storage()]\nfor x in parts:\n    print(x.cuda())\n",
}


@pytest.mark.parametrize("what", MAYBE_NONE)
def test_what_to_would_take_otherwise_keeps_its_cuda_call(project, what):
    after, _ = plan(project, MAYBE_NONE[what])
    assert "x.cuda(" in after and HAS_GPU in after


UP = "def up(x):\n    return x.cuda()\n"
LONG = "    a = 1\n    b = 2\n    c = 3\n"
FLAG = "ON_GPU = True\n"
UNKNOWN = {
    "a handler around it": (f"try:\n{LONG}    y = x.cuda()\nexcept RuntimeError:\n    y = slow(x)\n", 7),
    "a handler around a caller": (UP + "up(y)\ntry:\n    up(x)\nexcept Exception:\n    slow(x)\n", 7),
    "a handler around a table": (
        UP + "for way in up, slow:\n    try:\n        way(x)\n    except:\n        pass\n",
        7,
    ),
    "suppress": ("import contextlib\nwith contextlib.suppress(RuntimeError):\n    net.cuda()\n", 3),
    "an error that is turned into another": (
        "def up(x):\n    try:\n        return x.cuda()\n    except RuntimeError:\n        raise OSError\n"
        "try:\n    up(x)\nexcept OSError:\n    slow(x)\n",
        9,
    ),
    "a handler where a stored name is used": (
        'on = torch.device("cuda")\ntry:\n    x.to(on)\nexcept RuntimeError:\n    slow(x)\n',
        5,
    ),
    "a check whose error's base is caught": (
        f"def fast():\n    if not {HAS_GPU}:\n        raise NotImplementedError\n"
        f"try:\n{LONG}    fast()\nexcept RuntimeError:\n    slow()\n",
        10,
    ),
    "a check that only skips a step": (
        f"def main():\n    if not {HAS_GPU}:\n        return\n    fast()\nmain()\nslow()\n",
        4,
    ),
    "a name that also names a file": (
        'device = "cuda"\nif report:\n    open(f"times_{device}.txt")\nelse:\n    x.to(device)\n',
        4,
    ),
    "a name for another machine": ('import cluster\ncluster.submit(device="cuda")\n', 3),
    "devices that are not written out": (
        'import lightning\nlightning.Trainer(accelerator="gpu", **options)\n',
        3,
    ),
    "a context manager that swallows": (
        "class Quiet:\n    def __exit__(self, *error):\n        return True\nwith Quiet():\n    x.cuda()\n",
        3,
    ),
    "one that is a generator": (
        "@contextmanager\ndef quiet():\n    try:\n        yield\n    except Exception:\n        pass\n"
        "with quiet():\n    x.cuda()\n",
        6,
    ),
    "a future": (
        UP + "job = pool.submit(up, x)\ntry:\n    job.result()\nexcept Exception:\n    slow(x)\n",
        7,
    ),
    "a name that a dry run compares": (
        'device = "cuda"\nif dry:\n    size = 256 if device == "cuda" else 8\nelse:\n    x.to(device)\n',
        4,
    ),
    "a backend that a dry run reads": (
        'backend = "nccl"\nif dry:\n    open(f"times_{backend}.txt")\nelse:\n'
        "    torch.distributed.init_process_group(backend)\n",
        4,
    ),
    "a switch that a dry run reads": (
        FLAG + 'name = "gpu" if ON_GPU else "cpu"\nif not dry:\n    if ON_GPU:\n        x.cuda()\n',
        3,
    ),
    "a legacy type that would share an array": (
        "import numpy\na = numpy.ones(2)\nT = torch.cuda.DoubleTensor\nT(a).add_(1)\nprint(a)\n",
        5,
    ),
    "a handler around a store into an object": (
        UP + "class Bank:\n    def __setitem__(self, i, x):\n        up(x)\n"
        "bank = Bank()\ntry:\n    bank[0] = x\nexcept Exception:\n    slow(x)\n",
        10,
    ),
    "a switch for a step": (FLAG + "if ON_GPU:\n    net.cuda()\n    evaluate(net)\n", 5),
    "an argument that does work": ("def join():\n    return 0\ntorch.cuda.set_device(join())\n", 4),
    "a copy that cannot be kept": (
        'on = "cuda"\nx = torch.ones(2)\ny = torch.as_tensor(x, device=on)\ny += 1\nprint(x)\n',
        4,
    ),
}


@pytest.mark.parametrize("what", UNKNOWN)
def test_unknown_is_shown_and_not_written(project, what):
    body, line = UNKNOWN[what]
    after, findings = plan(project, body)
    [proof] = [each.fix.proof for each in findings if each.fix]
    assert (after, proof.status, proof.location.line) == ("import torch\n" + body, "unknown", line)


PROVED = {
    "a handler of another error": "try:\n" + LONG + "    x.cuda()\nexcept KeyboardInterrupt:\n    save()\n",
    "a handler that raises again": "try:\n    x.cuda()\nexcept Exception:\n    log()\n    raise\n",
    "a handler around other work": UP
    + "import os\ntry:\n    os.mkdir(path)\nexcept Exception:\n    pass\nup(x)\n",
    "a handler around a checkpoint's item": UP
    + "class Data:\n    def __getitem__(self, i):\n        return up(i)\n"
    'saved = torch.load(path, "cpu")\ntry:\n    print(saved["step"])\nexcept Exception:\n    pass\n',
    "a handler around a subscript, which iterates nothing": UP
    + "class Stream:\n    def __iter__(self):\n        yield up(x)\n"
    "table = read()\ntry:\n    print(table[0])\nexcept Exception:\n    pass\n",
    "a handler around an inner function's namesake": "def quiet():\n    def print(x):\n        x.cuda()\n"
    f"try:\n{LONG}    print(1)\nexcept Exception:\n    pass\n",
    "a name that is printed": 'device = "cuda"\nprint(f"on {device}")\nx.to(device)\n',
    "a name that is compared in a script that always needs it": 'device = "cuda"\n'
    'def size():\n    return 256 if device == "cuda" else 8\ndef main():\n    x.to(device)\n'
    'if __name__ == "__main__":\n    main()\n',
    "a switch for moves": FLAG + "if ON_GPU:\n    net = torch.nn.DataParallel(net).cuda()\n",
    "a switch with another branch": FLAG + "if ON_GPU:\n    fast(x.cuda())\nelse:\n    slow(x)\n",
    "a check that ends the script": f"def main():\n    if not {HAS_GPU}:\n        return\n"
    "    fast()\nmain()\n",
}


@pytest.mark.parametrize("what", PROVED)
def test_proved(project, what):
    _, [finding] = plan(project, PROVED[what])
    assert finding.fix.proof.status == "proved"


def test_float16_stays_where_an_option_already_lets_the_program_run(project):
    choice = "kind = torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float16\n"
    option = 'parser.add_argument("--device", default="cuda")\n'
    after, _ = plan(project, f"{option}{choice}torch.ones(2, dtype=kind).to(parser.parse_args().device)\n")
    assert choice in after


def test_one_unknown_place_does_not_hold_back_its_file(project):
    after, findings = plan(project, "net.cuda()\n" + UNKNOWN["suppress"][0].replace("net", "x"))
    assert [each.fix.proof.status for each in findings] == ["proved", "unknown"]
    assert "net.to(device)" in after and "x.cuda()" in after


WRITTEN_OUT_OF_SIGHT = {
    "a layer": "relu = torch.nn.Sequential(torch.nn.ReLU(inplace=True))\nrelu(x.cuda())\n",
    "a field": "@dataclass\nclass State:\n    mean: object\nstate = State(x.cuda())\nstate.mean.add_(1)\n",
    "a buffer": 'net.register_buffer("mean", x.cuda())\nnet.mean.add_(1)\n',
    "a model from a table": "class Net(torch.nn.Module):\n    def forward(self, y):\n"
    "        return y.mul_(2)\n"
    "MODELS[name]()(x.cuda())\n",
}


@pytest.mark.parametrize("what", WRITTEN_OUT_OF_SIGHT)
def test_a_copy_is_kept_for_a_write_out_of_sight(project, what):
    after, _ = plan(project, f"x = torch.ones(2)\n{WRITTEN_OUT_OF_SIGHT[what]}print(x)\n")
    assert f"x.to(device, copy=not {HAS_GPU})" in after


def test_a_search_for_writes_that_reaches_its_limit_is_unknown(project):
    _, [finding] = plan(project, "x = torch.ones(2)\ny = x.cuda()\nkept = [[[[[y]]]]]\nprint(x)\n")
    assert finding.fix.proof.status == "unknown" and "too much code" in finding.fix.proof.reason


CHECKED = {
    "a backend that is not proved": ('s = Settings(kind="nccl")\n', "dist.init_process_group(s.kind)", True),
    "a call that is not proved": ("def join(): ...\n", "torch.cuda.set_device(join())", True),
    "one that may not be reached": (
        "def join(): ...\n",
        "if many:\n    torch.cuda.set_device(join())",
        False,
    ),
    "a backend that is proved": ("", 'dist.init_process_group("nccl")', False),
}


@pytest.mark.parametrize("what", CHECKED)
def test_a_check_stays_while_the_code_after_it_needs_a_gpu(project, what):
    before, after, stays = CHECKED[what]
    body = f"import torch.distributed as dist\n{before}assert {HAS_GPU}\n{after}\n"
    assert ("assert" in plan(project, body)[0]) == stays
