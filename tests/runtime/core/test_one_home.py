"""Patches go through one registry, and torch's private API through one package."""

import ast
import json
import re
from pathlib import Path

import pytest

import devfix

RUNTIME = Path(devfix.__file__).parent / "runtime"
PRIVATE = RUNTIME / "core" / "private"

CHANGES = """
import json, os, sys, threading, warnings
import torch, torch.distributed, torch.cuda.nccl
from devfix.runtime import install
from devfix.runtime.core import patches
from devfix.trace.settings import Settings

modules = [module for name, module in sys.modules.items() if name.partition(".")[0] == "torch"]
owners = {id(each): each for each in (*modules, os, threading, warnings)}
owners |= {
    id(value): value
    for module in list(owners.values())
    for value in list(vars(module).values())
    if type.__instancecheck__(type, value) and issubclass(type(value), type)
}
before = {key: dict(vars(owner)) for key, owner in owners.items()}
install.start(Settings(os.getcwd(), gpus=2))
changed = [
    f"{owner.__module__ + '.' if isinstance(owner, type) else ''}{owner.__name__}.{name}"
    for key, owner in owners.items()
    for name, value in vars(owner).items()
    if callable(value) and before[key].get(name) is not value
]
print(json.dumps({"changed": changed, "listed": patches.patched()}))
"""


def test_the_registry_lists_all_that_is_patched(project):
    found = json.loads(project.python("-c", CHANGES).stdout)
    assert {"torch.cuda.device_count", "torch.nn.modules.module.Module.to"} <= set(found["changed"])
    assert set(found["changed"]) <= set(found["listed"])


def private_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield ast.unparse(node)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("replace") and node.args:
            yield from (f"{ast.unparse(node.args[0])}.{keyword.arg}" for keyword in node.keywords)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "around":
            yield f"{ast.unparse(node.args[1])}.{getattr(node.args[0], 'value', '')}"


def test_private_torch_is_used_in_one_place():
    users = {
        file
        for file in RUNTIME.rglob("*.py")
        for name in private_names(ast.parse(file.read_text("utf-8")))
        if re.match(r"(torch|nn|dist|c10d|tensor)(\.\w+)*\._[A-Za-z]", name)
    }
    assert {file.parent for file in users} == {PRIVATE}


@pytest.fixture(scope="module")
def names_in_torch():
    import torch

    folder = Path(torch.__file__).parent
    files = [
        *folder.glob("_C/*.pyi"),
        *folder.glob("cuda/*.py"),
        *folder.glob("accelerator/*.py"),
        folder / "_dynamo/trace_rules.py",
    ]
    return {word for file in files for word in re.findall(r"\b_\w+", file.read_text("utf-8"))}


def test_each_job_of_the_driver_has_a_binding_that_torch_knows(names_in_torch):
    import torch

    from devfix.runtime.core.private.bindings import BINDINGS

    unknown = {
        job
        for job, paths in BINDINGS.items()
        if not any(path.rpartition(".")[2] in names_in_torch for path in paths)
    }
    # Older releases lack the newest bindings, which then do no harm.
    assert not unknown or (torch.__version__ < "2.13" and len(unknown) < len(BINDINGS) / 4)
