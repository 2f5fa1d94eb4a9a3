"""Small, correct uses of each library. A scenario takes a device and returns what it computed."""

import importlib
import random
from operator import attrgetter

import numpy as np
import torch


def load(library):
    return importlib.import_module(f"scenarios.{library}").scenarios


def run(library, name, device):
    scenario = load(library)[name]
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    return scenario(torch.device(device))


def to_device(value, device):
    if isinstance(value, torch.Tensor):
        return value.clone().to(device)
    if isinstance(value, list | tuple):
        return type(value)(to_device(item, device) for item in value)
    if isinstance(value, dict):
        return {key: to_device(item, device) for key, item in value.items()}
    return value


class Scenarios(dict):
    """The library's names are looked up late, so one that a release lacks costs only its own scenario."""

    def __init__(self, library):
        super().__init__()
        self.library = library

    def add(self, scenario, name=None):
        name = name or scenario.__name__
        taken = sum(key.partition("/")[0] == name for key in self)
        self[f"{name}/{taken + 1}" if taken else name] = scenario
        return scenario

    def call(self, names, *arguments, **keywords):
        """Each of the functions, with these arguments moved to the device."""
        for name in expand(names):

            def scenario(device, name=name):
                function = attrgetter(name)(self.library)
                return function(*to_device(arguments, device), **to_device(keywords, device))

            self.add(scenario, name)

    def layer(self, names, inputs, *arguments, **keywords):
        """Each of the modules, built from these arguments, moved to the device and called on the inputs."""
        for name in expand(names):

            def scenario(device, name=name):
                module = attrgetter(name)(self.library)(*arguments, **keywords).to(device)
                return module(*to_device(inputs, device))

            self.add(scenario, name)


def expand(names):
    """`a.b: c d` stands for `a.b.c` and `a.b.d`."""
    prefix, _, members = names.rpartition(":")
    return [f"{prefix}.{member}" if prefix else member for member in members.split()]
