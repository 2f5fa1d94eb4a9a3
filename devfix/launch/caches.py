"""The folders that a protected program may really write to: devices, and download and kernel caches."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

# The CUDA driver names its threads by writing to /proc, and fails to start if it cannot.
SYSTEM_FOLDERS = ("/dev", "/proc")

_VARIABLES = (
    *("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_DATASETS_CACHE", "HF_MODULES_CACHE"),
    *("HF_XET_CACHE", "TRANSFORMERS_CACHE", "SENTENCE_TRANSFORMERS_HOME", "TIKTOKEN_CACHE_DIR", "TORCH_HOME"),
    *(
        "TORCH_EXTENSIONS_DIR",
        "TORCHINDUCTOR_CACHE_DIR",
        "TRITON_CACHE_DIR",
        "CUDA_CACHE_PATH",
        "UV_CACHE_DIR",
    ),
)
# By name, because some projects keep their checkpoints under ~/.cache.
_IN_USER_CACHE = ("huggingface", "torch", "torch_extensions", "clip", "whisper", "kagglehub", "uv")
_IN_HOME = (".triton", ".nv")


class Caches(NamedTuple):
    folders: tuple[str, ...]
    made: tuple[str, ...]
    """The folders that did not exist before, innermost first."""


@contextlib.contextmanager
def download_caches(root: Path, cwd: Path, environment: Mapping[str, str]) -> Iterator[Caches]:
    """A cache must exist to be allowed, so missing ones are made, and removed again if they stay empty."""
    home = Path(os.path.expanduser("~"))
    user_cache = Path(environment.get("XDG_CACHE_HOME") or home / ".cache")
    candidates = [
        *(cwd / os.path.expanduser(environment[name]) for name in _VARIABLES if environment.get(name)),
        *(user_cache / name for name in _IN_USER_CACHE),
        *(home / name for name in _IN_HOME),
    ]
    precious = [_real(path) for path in (root, cwd, home, tempfile.gettempdir(), "/tmp", "/var/tmp")]
    caches = [
        cache
        for cache in dict.fromkeys(map(_real, candidates))
        if not cache.is_relative_to(precious[0]) and not any(path.is_relative_to(cache) for path in precious)
    ]
    made: list[str] = []
    for cache in caches:
        for folder in (*reversed(cache.parents), cache):
            with contextlib.suppress(OSError):
                folder.mkdir()
                made.insert(0, str(folder))
    try:
        yield Caches(tuple(map(str, caches)), tuple(made))
    finally:
        for path in made:
            with contextlib.suppress(OSError):
                os.rmdir(path)


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
