"""What to run, which is the same for every run, and how one run differs from the others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from devfix.launch.options import Options
from devfix.launch.program import Program
from devfix.trace.records import Cut


@dataclass(frozen=True)
class Workload:
    """A script or a suite of tests, with the user's options."""

    program: Program
    options: Options

    @classmethod
    def parse(cls, words: Sequence[object], options: Options) -> "Workload":
        return cls(Program.parse(words, options.cwd), options)

    @property
    def may_cut_loops(self) -> bool:
        """Lifted tests count by whether they pass, which they may not if a loop is cut."""
        return not self.options.full and not (self.options.lift and self.program.is_suite)


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    gpus: int | None = None
    """Another machine, with this many virtual GPUs. 0 is to tell whether one is needed, so nothing heals."""
    patched: Mapping[str, bytes | None] = field(default_factory=dict)
    """The edited files, by project path, to run in place of the real ones. None stands for a deleted one."""
    healed_tries: Collection[str] = ()
    """Each `try` in which a mismatch is healed, although the program would catch it."""
    gives_way: tuple[tuple[str, str], ...] = ()
    """As in `Settings`."""
    fast_forward: bool = False
    cuts: Sequence[Cut] | None = None
    """With `fast_forward`, where an earlier run ended its loops. None: decide that in this run."""
    draws: Mapping[str, str] = field(default_factory=dict)
    """By worker, the devices to draw random numbers on."""
    tests: Collection[str] | None = None
    """Of a lifted suite, the only tests to run."""
    plain: bool = False
    """Run a lifted suite on torch as it is."""
    script: str = ""
    """One in the folder of the program's own, to run in its place with `arguments`."""
    arguments: tuple[str, ...] | None = None
    """In place of the program's own."""
    variables: Mapping[str, str] = field(default_factory=dict)
    starts_from: Path | None = None
    """The shadow folder of an earlier run, whose files this one finds, and cannot change."""
    keep_in: Path | None = None
    """Where to keep this run's shadow folder."""
    is_sealed: bool = False
    """Nobody asked for it: it has no input, sends nothing, and adds nothing to a cache."""
    threads: int = 0
    records_parsers: bool = False
    package: str = ""
    """The folder or file of an installed package to trace as well. `patched` may then name its files."""
    seed: int = 0
    only_imports: bool = False
    """As in `Settings`."""
    timeout: float | None = None
    """The user's timeout holds too."""
    quiet: bool = False
    """Hide the program's output."""
