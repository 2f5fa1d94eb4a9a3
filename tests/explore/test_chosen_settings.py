"""Which settings are chosen, from a real run of each program's parser."""

import os
import shlex
import textwrap

import pytest

from devfix.explore.planner import MOST_RUNS, Planner
from devfix.launch.program import Program
from devfix.source.text import Source

pytestmark = pytest.mark.slow

HEAD = "import argparse, os, sys\nimport torch\nx = torch.ones(2)\nparser = argparse.ArgumentParser()\n"


@pytest.fixture(scope="module")
def chosen(new_project):
    """Gives the arguments of every run that is chosen for a program."""
    project = new_project()
    project.write("main.py", "")
    with project.launcher("main.py", gpus=1) as launcher:

        def choose(body, given="", checkpoints=(), files=(), **spec):
            text = HEAD + textwrap.dedent(body)
            written = {path: project.write(path, files[path]).read_text() for path in files}
            sources = {path: Source(each) for path, each in written.items() if path.endswith(".py")}
            patched, found = {"main.py": text.encode()}, []
            program = Program("script", "main.py", tuple(shlex.split(given)))
            first = launcher.run(patched, arguments=program.arguments, records_parsers=True, **spec)
            assert first.succeeded
            planner = Planner(program, first, {"main.py": Source(text), **sources}, checkpoints, project.root)
            while commands := planner.next_round():
                for each in commands:
                    run = {"arguments": each.program.arguments, "variables": dict(each.variables)}
                    counts = planner.note(each, launcher.run(patched, quiet=True, **run, **spec))
                    words = each.text.replace("main.py ", "").replace("main.py", "").strip()
                    found.append(words if counts else f"{words} (left out)")
            return found

        yield choose


def test_settings_that_lead_to_no_tensor_code_get_no_run(chosen):
    program = """
        parser.add_argument("--verbose", action="store_true")
        parser.add_argument("--epochs", type=int, default=2, required=0)
        parser.add_argument("--fast", action="store_true")
        args = parser.parse_args()
        rate = 0.1
        if args.fast:
            rate = 0.5
        for epoch in range(args.epochs):
            if args.verbose:
                print("epoch", epoch, os.getcwd())
            x = x * rate
        if os.environ.get("WORLD_SIZE") or os.environ.get("HF_TOKEN"):
            torch.zeros(1)
    """
    assert chosen(program) == []


def test_the_setting_with_the_most_code_behind_it_comes_first(chosen):
    program = """
        parser.add_argument("-s", "--small", action="store_true")
        parser.add_argument("--head", default="linear")
        parser.add_argument("--noise", type=float, default=0.0)
        parser.add_argument("--amp", action=argparse.BooleanOptionalAction, default=False)
        args = parser.parse_args()
        class Net:
            def __init__(self, kind):
                self.is_deep = kind.lower() == "deep"
            def __call__(self, x):
                return deep(x) if self.is_deep else x
        def deep(x):
            x = torch.relu(x)
            x = torch.tanh(x)
            return torch.sigmoid(x)
        if args.small:
            x = x * x
        if args.noise > 0:
            x = x + torch.randn(2)
        with torch.autocast("cuda", enabled=args.amp):
            Net(args.head)(x)
    """
    assert chosen(program, "--head=linear") == [
        "--head deep",
        "--head=linear --noise 0.1",
        "--head=linear --small",
        "--head=linear --amp",
    ]


def test_settings_that_need_each_other_are_given_together(chosen):
    program = """
        for name in "abcd":
            parser.add_argument(f"--{name}", action="store_true")
        args = parser.parse_args()
        def inner():
            if args.b:
                torch.zeros(1)
        if args.a:
            inner()
        if args.c and args.d:
            torch.zeros(2)
    """
    assert chosen(program) == ["--a", "--c --d", "--a --b"]


def test_a_subcommand_keeps_the_options_that_it_has_too(chosen):
    program = """
        def fit(args):
            pass
        def score(args):
            torch.zeros(args.size)
            if args.plot:
                torch.zeros(1)
        parser.add_argument("--name")
        commands = parser.add_subparsers()
        train, test = commands.add_parser("train"), commands.add_parser("test", aliases=["t"])
        train.set_defaults(run=fit), test.set_defaults(run=score)
        train.add_argument("--rate"), test.add_argument("--plot", action="store_true")
        for each in train, test:
            each.add_argument("--size", type=int, default=1)
        args = parser.parse_args()
        args.run(args)
    """
    found = chosen(program, "--name test train --rate 2 --size 3")
    assert found == ["--name test test --size 3", "--name test test --size 3 --plot"]


def test_a_default_from_the_environment_is_never_spelled_out(chosen):
    program = """
        parser.add_argument("--store", default=os.environ["PATH"])
        commands = parser.add_subparsers(dest="step")
        commands.add_parser("train").add_argument("--db", default=os.environ["PATH"])
        commands.add_parser("test").add_argument("--db", required=True)
        args = parser.parse_args()
        if args.step == "test":
            torch.zeros(1)
        if len(args.store) > 2:
            torch.zeros(2)
    """
    found = chosen(program, "--store s train")
    assert {"--store s test", "train"} <= set(found)
    assert os.environ["PATH"] not in " ".join(found)


def test_tables_checkpoints_and_options_that_exclude_each_other(chosen):
    program = """
        parser.add_argument("--act", default="none")
        parser.add_argument("--resume", default="")
        def export():
            torch.zeros(3)
        parser.add_argument("--export", dest="then", action="store_const", const=export, default=print)
        either = parser.add_mutually_exclusive_group()
        either.add_argument("--left", action="store_true")
        either.add_argument("--right", action="store_true")
        args = parser.parse_args()
        ACTS = {"none": lambda x: x, "relu": lambda x: torch.relu(x)}
        ACTS[args.act](x)
        if args.resume:
            torch.zeros(1)
        if args.right:
            torch.zeros(2)
        args.then()
    """
    found = chosen(program, "--left", checkpoints=["out/last.pt"])
    assert sorted(found) == ["--left --act relu", "--left --export", "--left --resume out/last.pt", "--right"]


def test_the_environment_and_plain_arguments(chosen):
    program = """
        mode = sys.argv[1] if len(sys.argv) > 1 else "train"
        if mode == "sample":
            torch.zeros(1)
        if "--half" in sys.argv:
            torch.zeros(2)
        if int(os.getenv("USE_EMA", "0")):
            torch.zeros(3)
    """
    assert chosen(program) == ["sample", "--half", "USE_EMA=1"]


def test_click(chosen):
    program = """
        import click
        @click.group()
        def main():
            pass
        @main.command()
        @click.option("--mix/--no-mix", default=True)
        @click.option("--loss", type=click.Choice(["l1", "l2"]), default="l1")
        def train(mix, loss):
            if not mix:
                torch.zeros(1)
            if loss == "l2":
                torch.zeros(2)
        @main.command("eval")
        def evaluate():
            torch.zeros(3)
        main()
    """
    assert sorted(chosen(program, "train")) == ["eval", "train --loss l2", "train --no-mix"]


def test_typer(chosen):
    program = """
        import enum, typer
        class Loss(str, enum.Enum):
            l1 = "l1"
            l2 = "l2"
        def main(loss: Loss = Loss.l1, ema: bool = False, clip: float = 0.0):
            if loss == Loss.l2:
                torch.zeros(1)
            if ema:
                torch.zeros(2)
            if clip > 0:
                torch.zeros(3)
        typer.run(main)
    """
    assert chosen(program) == ["--loss l2", "--ema", "--clip 0.1"]


def test_forty_flags_share_the_runs_but_for_one_that_ends_the_program(chosen):
    flags = [f"f{number}" for number in range(40)]
    program = "".join(f"parser.add_argument('--{each}', action='store_true')\n" for each in ("dump", *flags))
    program += "args = parser.parse_args()\nif args.dump:\n    torch.zeros(1)\n    sys.exit()\n"
    program += "".join(f"if args.{each}:\n    torch.zeros(1)\n" for each in flags)
    found = chosen(program)
    assert len(found) <= MOST_RUNS
    assert "--dump" in found
    assert sorted(" ".join(found).split()) == sorted(f"--{each}" for each in ("dump", *flags))


def test_a_long_chain_of_models_is_planned_in_time(chosen):
    program = "parser.add_argument('--net', default='n79')\nnet = parser.parse_args().net\n"
    program += "el".join(f"if net == 'n{number}':\n    torch.zeros(1)\n" for number in range(80))
    assert chosen(program) == [f"--net n{number}" for number in range(MOST_RUNS)]


def test_with_no_gpu_none_is_asked_for(chosen):
    program = """
        parser.add_argument("--cuda", action="store_true")
        parser.add_argument("--amp", action="store_true")
        if parser.parse_args().cuda:
            x.cuda()
        if parser.parse_args().amp:
            x.cuda()
    """
    assert (chosen(program), chosen(program, gpus=0)) == (["--cuda", "--cuda --amp"], [])


def test_the_cpu_is_not_mixed_with_an_option_that_may_need_a_gpu(chosen):
    program = """
        parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
        parser.add_argument("--fused", action="store_true")
        args = parser.parse_args()
        y = x.to(args.device) + 1
        if args.device == "cpu":
            torch.zeros(1)
        else:
            torch.zeros(2)
        if args.fused:
            y = y + torch.ones(2).cuda()
            if args.device == "cpu":
                torch.zeros(3)
    """
    assert sorted(chosen(program)) == ["--device cpu", "--fused"]
    assert chosen(program, "--fused") == []
    assert chosen(program, "--device cpu") == ["--device cuda", "--device cuda --fused"]


def test_a_feature_of_the_gpu_is_known_by_its_code_and_a_hard_coded_tensor_is_none(chosen):
    program = """
        for name in "quick", "spread", "turbo", "labels":
            parser.add_argument(f"--{name}", action="store_true")
        args = parser.parse_args()
        with torch.autocast("cuda", enabled=args.quick):
            x + x
        if args.spread:
            torch.nn.DataParallel(torch.nn.Linear(2, 2))(x)
        if args.turbo:
            x = x.to("cuda")
        if args.labels:
            torch.zeros(2, device="cuda")
    """
    assert chosen(program, gpus=0) == ["--labels"]


def test_a_run_that_turns_out_to_leave_the_gpu_does_not_count_with_such_a_feature(chosen):
    program = """
        parser.add_argument("--laptop", action="store_true")
        parser.add_argument("--quick", action="store_true")
        args = parser.parse_args()
        if args.laptop:
            where = torch.zeros(1).device
        else:
            where = "cuda"
        y = x.to(where).relu().sin()
        if args.quick:
            y.half()
    """
    assert chosen(program, "--quick") == ["--quick --laptop (left out)"]
    assert sorted(chosen(program)) == ["--laptop", "--quick"]


def test_counts_periods_and_flags_that_are_set_by_others(chosen):
    program = """
        parser.add_argument("--layers", type=int, default=1)
        parser.add_argument("--test-every", type=int, default=100)
        parser.add_argument("--average-from", type=int, default=50)
        parser.add_argument("--big", action="store_true")
        args = parser.parse_args()
        shape = "flat"
        if args.big:
            shape = "deep"
        if shape == "deep":
            torch.zeros(1)
        for _ in range(args.layers - 1):
            torch.zeros(2)
        for epoch in range(2):
            if (epoch + 1) % args.test_every == 0:
                torch.zeros(3)
            if epoch >= args.average_from:
                torch.zeros(4)
    """
    assert sorted(chosen(program)) == ["--average-from 0", "--big", "--layers 2", "--test-every 1"]


def test_names_that_are_looked_up(chosen):
    program = """
        import importlib
        for name, default in ("net", "mlp"), ("loss", "l1"), ("data", "digits"), ("title", "helper"):
            parser.add_argument(f"--{name}", default=default)
        args = parser.parse_args()
        def helper():
            return torch.zeros(1)
        class MLPNet:
            def __init__(self):
                helper()
        class GRUNet:
            def __init__(self):
                torch.zeros(2)
        class Block:
            def __init__(self):
                torch.zeros(3)
        LOSSES = {}
        def register(name):
            return lambda function: LOSSES.setdefault(name, function)
        @register("l1")
        def absolute():
            torch.zeros(4)
        @register("l2")
        def squared():
            torch.zeros(5)
        globals()[args.net.upper() + "Net"]()
        LOSSES[args.loss]()
        importlib.import_module(f"sets.{args.data}").load()
    """
    loader = "import torch\ndef load():\n    torch.zeros(1)\n"
    found = chosen(program, files={"sets/digits.py": loader, "sets/faces.py": loader})
    assert sorted(found) == ["--data faces", "--loss l2", "--net gru"]


def test_the_configuration_files_beside_the_given_one(chosen):
    program = """
        import json
        parser.add_argument("--config", default="configs/base.json")
        config = json.load(open(parser.parse_args().config))
        class Wide:
            def __init__(self):
                torch.zeros(1)
        if config["train"]["noise"] > 0:
            torch.zeros(2)
        globals().get(config["kind"], print)()
    """
    text = '{{"kind": "{}", "train": {{"noise": {}, "rate": {}}}}}'.format
    files = {
        "configs/base.json": text("Plain", 0, 0.1),
        "configs/faster.json": text("Plain", 0, 0.5),
        "configs/noisy.json": b"\xef\xbb\xbf" + text("Plain", 0.2, 0.1).encode(),
        "configs/wide.json": text("Wide", 0, 0.1),
        "configs/labels.json": '{"first": "Wide"}',
    }
    assert sorted(chosen(program, files=files)) == [
        "--config configs/noisy.json",
        "--config configs/wide.json",
    ]


def test_hydra(chosen):
    pytest.importorskip("hydra")
    program = """
        import hydra
        class Plain:
            pass
        class Wide:
            def __init__(self):
                torch.zeros(1)
        @hydra.main(config_path="conf", config_name="all", version_base=None)
        def main(config):
            hydra.utils.instantiate(config.net)
            if config.train.ema:
                torch.zeros(2)
            if config.loss.kind == "focal":
                torch.zeros(3) * config.loss.gamma
        main()
    """
    files = {
        "conf/all.yaml": "defaults: [{net: a}, {loss: a}, _self_]\ntrain: {ema: false, rate: 0.1}\n",
        "conf/net/a.yaml": "_target_: __main__.Plain\n",
        "conf/net/b.yaml": "_target_: __main__.Wide\n",
        "conf/loss/a.yaml": "kind: plain\n",
        "conf/loss/b.yaml": "kind: focal\ngamma: 2\n",
    }
    assert sorted(chosen(program, files=files)) == ["loss=b", "net=b", "train.ema=True"]


def test_a_setting_comes_with_those_that_the_program_demands_for_it(chosen):
    program = """
        parser.add_argument("--net", default="flat")
        for name in "wide", "deep", "tied":
            parser.add_argument(f"--{name}", action="store_true")
        args = parser.parse_args()
        if args.net == "complex" and not (args.wide and args.deep):
            raise ValueError("complex needs --wide and --deep")
        assert args.net != "shared" or args.tied
        if args.net == "complex":
            torch.zeros(1)
        if args.net == "shared":
            torch.zeros(2)
    """
    assert sorted(chosen(program)) == ["--net complex --wide --deep", "--net shared --tied"]


def test_after_a_shared_run_fails_in_one_settings_code_the_others_share_again(chosen):
    flags = [f"f{number}" for number in range(40)]
    program = "".join(f"parser.add_argument('--{each}', action='store_true')\n" for each in ("bad", *flags))
    program += "args = parser.parse_args()\nif args.bad:\n    torch.zeros(1).view(2)\n"
    program += "".join(f"if args.{each}:\n    torch.zeros(1)\n" for each in flags)
    passed = [each for each in chosen(program) if "--bad" not in each]
    assert set(" ".join(passed).split()) == {f"--{each}" for each in flags}
