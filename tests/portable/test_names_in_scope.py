"""Which name a proved rewrite takes for the GPU. `device` is a new global, for lack of any other."""

import re
import textwrap

import pytest

from devfix.config import load_options
from devfix.pipeline import Fixer
from devfix.source.patching import splice

NET = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(2, 2)
        self.table = nn.Embedding(9, 2)
        self.rnn = nn.GRU(2, 2)
"""
MAIN = """
def main(args):
    on_device = torch.device(args.device)
    net = nn.Linear(2, 2)
"""


def function(body, head="def f(x, y, flag=False):\n", depth=1):
    return head + textwrap.indent(textwrap.dedent(body).strip("\n"), "    " * depth) + "\n"


def method(body):
    return function(body, NET + "    def run(self, x):\n", 2)


def main(body):
    return function(body, MAIN)


def carried(change):
    """Nothing meets the layer but a state that goes from one pass to the next."""
    return f"z = torch.ones(2, 2).cuda()\nfor step in x:\n    HERE\n    self.fc(z)\n    {change}"


def returned(kept="", after=""):
    """The caller's loop gives the result to a layer."""
    caller = f"z = self.run(x)\nfor _ in x:\n    self.fc(z)\n{after}"
    return method(f"z = HERE.float()\n{kept}\nreturn z") + function(caller, "    def loop(self, x):\n", 2)


NONE_WILL_DO = {
    "an index may be on the CPU": function("x.size(0)\nreturn HERE[x]"),
    "a copy crosses devices": function("x.size(0)\nx[:2] = HERE"),
    "a number joins two devices": function("x.size(0)\nreturn HERE * y, x * y"),
    "a CPU scalar": function("x.size(0)\nreturn HERE * x.sum()"),
    "a loss on the CPU": function("return HERE * nn.functional.cross_entropy(x, y)"),
    "a list of tensors": function("return torch.cat([x[0], HERE])"),
    "an object with data": function("return torch.cat([x.data, HERE])"),
    "a value to fill with": function("x.size(0)\nx.masked_fill(y, HERE)"),
    "a plot": function("x.size(0)\ny.scatter(x, 0, HERE)"),
    "it is moved first": function("x.size(0)\nz = HERE\nreturn z + x.to(y)"),
    "it is replaced first": function("x.size(0)\nz = HERE\nx = y\nreturn z + x"),
    "it is replaced on one path": function("x.size(0)\nz = HERE\nif flag:\n    x = load()\nreturn z + x"),
    "it is taken back first": function("x.size(0)\nreturn HERE.cpu() + x"),
    "they meet on one path": function("x.size(0)\nz = HERE\nif flag:\n    z = z + x"),
    "a return may come first": function("x.size(0)\nz = HERE\nif flag:\n    return z\nreturn z + x"),
    "an exit may come first": function("x.size(0)\nz = HERE\nif flag:\n    exit()\nreturn z + x"),
    "a handler may return first": function(
        "x.size(0)\nz = HERE\ntry:\n    y()\nexcept OSError:\n    return\nz + x"
    ),
    "its data is moved first": function("x.size(0)\nz = HERE\nx.data = load()\nreturn z + x"),
    "a break may come first": function(
        "x.size(0)\nz = HERE\nfor _ in y:\n    if flag:\n        break\n    z + x"
    ),
    "the mismatch is handled": function(
        "x.size(0)\nz = HERE\ntry:\n    z + x\nexcept RuntimeError:\n    ..."
    ),
    "the callee moves it": "def add(a, b):\n    return a + b.to(a.device)\n"
    + function("x.size(0)\nadd(HERE, x)"),
    "a decorator may move it": "@placed\ndef add(a, b):\n    return a + b\n"
    + function("x.size(0)\nadd(HERE, x)"),
    "the current GPU changes": function("torch.cat([x, y.cuda()])\ntorch.cuda.set_device(flag)\nreturn HERE"),
    "one caller of two": function("return HERE") + "f(torch.ones(2).cuda(), 1)\nf(torch.ones(2), 1)\n",
    "it is also handed on": function("return HERE") + "f(torch.ones(2).cuda(), 1)\nrun(f)\n",
    "a decorator stands between": "@hosted\n" + function("return HERE") + "f(torch.ones(2).cuda(), 1)\n",
    "a framework may call it too": function("return HERE", "class Job(Base):\n    def step(self, x):\n", 2)
    + "Job().step(torch.ones(2).cuda())\n",
    "an optional argument": "def f(x=None):\n    return HERE\nf(torch.ones(2).cuda())\n",
    "a module that meets nothing": method("return HERE"),
    "a module on the CPU": method("return self.table(x).cuda() + HERE"),
    "a layer that is moved alone": method("return self.fc(HERE)") + "Net().fc.cuda()\n",
    "a module that is moved later": method("z = HERE\nself.cuda()\nreturn self.fc(z)"),
    "a module's device on one path": method(
        "print(self.device)\nz = HERE\nif x:\n    torch.cat([z, x.to(self.device)])"
    ),
    "a setting that meets nothing": main("net.to(on_device)\nHERE"),
    "a setting that is sent the results": main("z = HERE\nz.to(on_device)\nif z:\n    net.to(on_device)(z)"),
    "a setting that is tested first": main('z = HERE\nif args.device != "cpu":\n    net.to(on_device)(z)'),
    "a setting that may be None": "def f(x, where_device=None):\n    torch.cat([HERE, x.to(where_device)])\n",
    "a setting that is not seen to be set": function(
        'where_device = x.get("device")\ntorch.cat([HERE, y.cuda().float().relu(), y[0].to(where_device)])'
    ),
    "a setting that meets it under an option": main("z = HERE\nif args.train:\n    net.to(on_device)(z)"),
    "a setting that meets it in each epoch": main(
        "z = HERE\nnet.to(on_device)\nfor _ in range(args.epochs):\n    net(z)\nprint(z)"
    ),
    "a sum that may have no terms": function("x.size(0)\nz = HERE\nfor w in y:\n    z = z + w * x\nreturn z"),
    "a sum in place that may have none": function("x.size(0)\nz = HERE\nfor _ in y:\n    z += x\nreturn z"),
    "a layer that may have no pass": method("z = HERE\nfor _ in x:\n    z = self.fc(z)\nreturn z"),
    "a setting that a pass replaces": main(
        "net.to(on_device)(load().cuda())\nfor s in args.shards:\n    HERE\n    on_device = torch.device(s)"
    ),
    "a module that each pass takes back": method(
        "self.fc(load().relu().cuda().long())\nfor _ in x:\n    HERE\n    self.cpu()"
    ),
    "a GPU that each pass changes": function(
        "torch.cat([x, y.cuda()])\nfor card in flag:\n    HERE\n    torch.cuda.set_device(card)"
    ),
    "a GPU that a constructor changes": "class Job:\n    def __init__(self, card):\n"
    "        torch.cuda.set_device(card)\n" + function("torch.cat([x, y.cuda()])\nJob(flag)\nreturn HERE"),
    "a GPU that a library changes": "import accelerate\n"
    + function("torch.cat([x, y.cuda()])\naccelerate.PartialState()\nreturn HERE"),
    "the GPU of another tensor": function(
        "torch.cat([x, y.cuda()])\nwith torch.cuda.device_of(flag):\n    return HERE"
    ),
    "a caller may ask for no more": function("x.size(0)\nz = HERE\nyield z\nyield z + x"),
    "a move by keywords": function("x.size(0)\nreturn HERE.to(non_blocking=True, **y) + x"),
    "a move by a name that may be no type": function("x.size(0)\nreturn HERE.to(dtype_or_place) + x"),
    "a factory's keywords": function("x.size(0)\nreturn torch.zeros_like(HERE, **y) + x"),
    "an error that is suppressed": function("x.size(0)\nz = HERE\nwith suppress(KeyError):\n    y[0], z + x"),
    "a list that loses an item": function("z = [HERE, x]\nz.pop()\nreturn torch.cat(z)"),
    "a random scalar": function("z = torch.randint(0, 5, ())\nreturn HERE + z"),
    "a new scalar": function("x.size(0)\nreturn HERE + x.new_zeros(())"),
    "a reshaped scalar": function("z = torch.relu(x)\nreturn HERE / z.reshape(y)"),
    "a weight that a hook works out": method("return self.fc(HERE)") + "Net().apply(nn.utils.weight_norm)\n",
    "a layer that is wrapped later": method("return self.fc(HERE)") + "net = Net()\nnet.fc = wrap(net.fc)\n",
    "a module that a helper moves later": method("z = HERE\nwith on_gpu(self):\n    return self.fc(z)"),
    "layers that a loop moves later": method(
        "z = HERE\nfor layer in self.children():\n    layer.cuda()\nreturn self.fc(z)"
    ),
    "another layer than the one that it meets": method("self.rnn(x, HERE)"),
    "an index with no dimensions": function("x.size(0)\nreturn x[HERE.sum()]"),
    "the end of a slice": function("x.size(0)\nreturn x[: HERE[0]]"),
    "the key of what may be no tensor": function("len(x)\nreturn x[HERE]"),
    "an assertion, which may be left out": function("z = HERE\nassert torch.cat([z, x]).any()"),
    "a state that a pass takes back": method(carried("z = z.cpu()")),
    "a state that some passes take back": method(carried("if step:\n        z = z.cpu()")),
    "a state that a pass leaves half done": method(
        carried("z = z.cpu()\n    if step:\n        continue\n    z = torch.ones(2, 2).cuda()")
    ),
    "a state that only this branch brings back": method(
        "z = torch.ones(2, 2).cuda()\nfor step in x:\n    self.fc(z)\n    z = torch.relu(load())\n"
        "    if step:\n        torch.cat([z, torch.ones(2, 2).cuda()])\n        HERE"
    ),
    "a state that begins anywhere": method(carried("z = z * 2").replace("torch.ones(2, 2).cuda()", "load()")),
    "a result that is also read after the loop": returned(after="print(z)"),
    "a result that is also kept": returned(kept="self.last = z"),
}
NAMED = {
    "through sums and a loop": (
        function("x.shape[1]\nz = HERE\nfor step in y:\n    torch.gather(x.repeat(1, 2), 1, index=z + step)"),
        "x.device",
    ),
    "in a callee": ("def add(a, b):\n    return a + b\n" + function("x.size(0)\nadd(HERE, x)"), "x.device"),
    "by another use": (function("z = HERE\ntorch.cat([x, y.cuda()])"), "x.device"),
    "by every caller": (function("return HERE") + "f(torch.ones(2).cuda(), 1)\n", "x.device"),
    "past a check that raises": (
        function("z = HERE\nif flag:\n    raise OSError\ntorch.cat([z, x])"),
        "x.device",
    ),
    "past a change of type": (function("torch.cat([HERE.to(x.dtype), x])"), "x.device"),
    "the other operand": (function("z = load()\ntorch.cat([z, HERE])"), "z.device"),
    "the input of a layer": (method("return self.fc(x) + HERE"), "x.device"),
    "the layer that it meets": (method("return self.table(HERE)"), "self.table.weight.device"),
    "the module's weight": (method("return self.fc(HERE)"), "self.fc.weight.device"),
    "the tensor that it indexes": (function("x.size(0)\nreturn x[HERE.long()]"), "x.device"),
    "or picks from": (function("x.size(0)\nreturn x[HERE.nonzero(as_tuple=True)]"), "x.device"),
    "past an assertion": (method("z = HERE\nassert len(x)\nreturn self.fc(z)"), "self.fc.weight.device"),
    "by a state that stays on the GPU": (method(carried("z = z * 2")), "self.fc.weight.device"),
    "a result that only a loop reads": (returned(), "self.fc.weight.device"),
    "a setting that meets it": (main("z = HERE\nnet.to(on_device)(z)"), "on_device"),
    "a setting that a caller shows": (
        "def show(args):\n    return HERE\n"
        + main("net.to(on_device)(load().cuda())\nshow(args)")
        + "import argparse\nparser = argparse.ArgumentParser()\n"
        'parser.add_argument("--device", default="cuda")\n'
        "main(parser.parse_args())\n",
        "args.device",
    ),
}
LIKELY = {
    "a sum that may have no terms": "x.device",
    "a setting that meets it under an option": "on_device",
    "another layer than the one that it meets": "self.fc.weight.device",
}


def name_taken(project, body, made="torch.ones(7, 2).cuda()", **options):
    text = "import torch\nfrom torch import nn\n" + body.replace("HERE", made)
    project.write("main.py", text.encode())
    with Fixer([], load_options(project.root, portable=True, **options)) as fixer:
        edits = {edit for fix in fixer.report().to_write.values() for edit in fix.edits}
    return re.search(r"\(7, 2(?:\)\.to\(|, device=)([\w.]+)", splice(text, list(edits)))[1]


@pytest.mark.parametrize("why", NONE_WILL_DO)
def test_a_name_that_may_be_elsewhere_is_not_taken(project, why):
    assert name_taken(project, NONE_WILL_DO[why]) == "device"


@pytest.mark.parametrize("what", NAMED)
def test_a_name_that_must_be_on_the_gpu_is_taken(project, what):
    body, name = NAMED[what]
    assert name_taken(project, body) == name


@pytest.mark.parametrize("why", LIKELY)
def test_a_name_that_is_only_likely_is_taken_with_unsafe(project, why):
    assert name_taken(project, NONE_WILL_DO[why], unsafe=True) == LIKELY[why]


@pytest.mark.parametrize(("factory", "name"), [("ones", "self.fc.weight.device"), ("rand", "device")])
def test_a_draw_that_nothing_reads_still_uses_its_generator(project, factory, name):
    body = method("z = HERE\nfor _ in x:\n    self.fc(z)")
    assert name_taken(project, body, f'torch.{factory}(7, 2, device="cuda")') == name
