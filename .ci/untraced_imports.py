"""Pauses coverage while a large package is imported. `.ci/coverage` puts this in its own environment."""

import sys
from importlib.machinery import PathFinder, SourceFileLoader


class Untraced(SourceFileLoader):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in ("torch", "torch._dynamo", "sympy", "libcst"):
            spec = PathFinder.find_spec(name, path)
            if spec and type(spec.loader) is SourceFileLoader:
                spec.loader = cls(name, spec.origin)
            return spec
        return None

    def exec_module(self, module):
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            super().exec_module(module)
        finally:
            sys.settrace(tracer)


sys.meta_path.insert(sys.meta_path.index(PathFinder), Untraced)
