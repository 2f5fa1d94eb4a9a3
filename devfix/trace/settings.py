"""What the launcher tells each traced process. It lasts one run and is never stored."""

from dataclasses import dataclass, field

from devfix.trace.records import Cut


@dataclass(frozen=True)
class Settings:
    root: str
    """The absolute path of the project."""
    gpus: int | None = None
    """How many virtual GPUs. None: the real devices if any, else virtual ones, as many as are named."""
    heal: bool = False
    """Get past each mismatch. Off, the first one raises."""
    heal_guarded: tuple[str, ...] = ()
    """Sites, as `path:function:op`, to heal although they are inside a `try`."""
    parts_folder: str = ""
    """Where each process appends its records. Empty: record nothing."""
    patched: dict[str, str] = field(default_factory=dict)
    """Project paths, each with the file to run in its place."""
    fast_forward: bool = False
    cuts: tuple[Cut, ...] | None = None
    """Replay exactly these cuts. None: decide them in this run."""
