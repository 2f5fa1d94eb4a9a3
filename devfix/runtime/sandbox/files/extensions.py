"""Builds torch's C++ and CUDA extensions in a private copy of their cache."""

import os
import shutil
from types import ModuleType
from typing import Any

from devfix.runtime.core.patches import Function, around


def build_in(folder: str, cpp_extension: ModuleType) -> None:
    """The compiler cannot see the shadow folder, and a stopped build must not spoil the real cache."""

    @around("_get_build_directory", cpp_extension)
    def get_build_directory(original: Function, *args: Any, **kwargs: Any) -> str:
        real = os.path.abspath(original(*args, **kwargs))
        private = f"{folder}/extensions{real}"
        if not os.path.exists(private):
            # With their times, so that ninja finds what is already built up to date.
            draft = shutil.copytree(real, f"{private}.{os.getpid()}", ignore=shutil.ignore_patterns("lock"))
            try:
                os.rename(draft, private)
            except OSError:
                shutil.rmtree(draft)  # Another rank was faster.
        return private
