"""Where torch, Hugging Face and compilers keep what they fetch and build."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

_COMPILERS = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH", "UV_CACHE_DIR")
_HUB_VARIABLES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE", "SENTENCE_TRANSFORMERS_HOME")


class Caches(NamedTuple):
    hubs: tuple[Path, ...]
    """Laid out by huggingface_hub, with a folder for each repository."""
    of_files: tuple[Path, ...]
    """Each file directly in them is a download that stands alone."""
    mixed: tuple[Path, ...]
    """Programs also keep results of their own in these, such as mapped data sets and converted weights."""

    @property
    def folders(self) -> tuple[Path, ...]:
        return (*self.hubs, *self.of_files, *self.mixed)


def find_caches(root: Path, cwd: Path, environment: Mapping[str, str]) -> Caches:
    """Leaves out any that lies in the project, or holds the project, the home or the temporary folder."""
    home = Path(os.path.expanduser("~"))
    user_cache = Path(environment.get("XDG_CACHE_HOME") or home / ".cache")
    precious = [
        _real(path) for path in (root, cwd, home, environment.get("TMPDIR") or "/tmp", "/tmp", "/var/tmp")
    ]

    def named_by(*variables: str) -> list[Path]:
        return [cwd / os.path.expanduser(environment[name]) for name in variables if environment.get(name)]

    def apart(*folders: Path) -> tuple[Path, ...]:
        return tuple(
            cache
            for cache in dict.fromkeys(map(_real, folders))
            if not cache.is_relative_to(precious[0])
            and not any(path.is_relative_to(cache) for path in precious)
        )

    [hugging_face] = named_by("HF_HOME") or [user_cache / "huggingface"]
    [torch] = named_by("TORCH_HOME") or [user_cache / "torch"]
    return Caches(
        hubs=apart(hugging_face / "hub", *named_by(*_HUB_VARIABLES)),
        of_files=apart(
            torch / "hub/checkpoints",
            user_cache / "clip",
            user_cache / "whisper",
            *named_by("TIKTOKEN_CACHE_DIR"),
        ),
        mixed=apart(
            hugging_face, torch, user_cache / "kagglehub", *named_by("HF_DATASETS_CACHE", "HF_MODULES_CACHE")
        ),
    )


def private_compiler_caches(folder: Path) -> dict[str, str]:
    """These tools write from native code, which cannot see the shadow folder."""
    return {name: str(folder / name.partition("_")[0].lower()) for name in _COMPILERS}


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
