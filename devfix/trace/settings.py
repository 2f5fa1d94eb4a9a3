"""What the launcher tells each traced process. It lasts one run and is never stored."""

import os
from dataclasses import dataclass, field

from devfix.trace.records import Cut

SETTINGS_VARIABLE = "DEVFIX_SETTINGS"
"""Holds `Settings` as JSON. Every Python process that inherits it is traced."""
SERVER_VARIABLE = "DEVFIX_SERVER"
"""Holds `Serving` as JSON."""
PROBE_VARIABLE = "DEVFIX_PROBE"
"""Asks an interpreter whether it can run the program, in place of running anything."""
ENTRY_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "runtime", "boot", "path")
"""On PYTHONPATH, it leads each Python process into devfix."""
SHARED_MEMORY = "/dev/shm"
UPPER_FOLDER = "upper"
"""The part of the shadow folder that mirrors, by absolute path, what the program wrote."""
PREPARED_MARK = "prepared"
"""A file among the parts, made when training begins, a loop is cut or a mismatch is met."""
MARKS_FOLDER, MARK = "marks", ".devfix-lower"
"""The part that mirrors where a path's earlier content now is, and the name of the symlink that says so."""
EARLIER_DOWNLOADS, NEW_DOWNLOADS = "earlier", "new"
"""The parts of the downloads folder: what earlier runs fetched, and what this one does."""
DYNAMO_MARK = "imports-dynamo"
"""In the work folder, it says that a run has imported `torch._dynamo`, which takes as long as torch."""
COMPLETE_PREFIX = "complete-"
"""Among the new downloads, with its SHA-256, it marks a file that arrived whole."""


@dataclass(frozen=True)
class Settings:
    root: str
    """The absolute path of the project."""
    gpus: int | None = None
    """How many virtual GPUs. None: the real devices if any, else virtual ones, as many as are named."""
    gpu_memory: int | None = None
    """The bytes that each virtual GPU reports, if not the usual."""
    weightless: bool = False
    """Skip large weights and computations. The GPUs are then always virtual."""
    shell_gpus: str | None = field(default_factory=lambda: os.environ.get("CUDA_VISIBLE_DEVICES"))
    """That variable as devfix was started with it, when it is about the real cards."""
    heal: bool = False
    """Get past each mismatch. Off, the first one raises."""
    healed_tries: tuple[str, ...] = ()
    """Each `try` to heal in, as `Mismatch.guard` names it."""
    gives_way: tuple[tuple[str, str], ...] = ()
    """Each `Frame.place`, with a device that loses its mismatches there. An empty one stands for all."""
    parts_folder: str = ""
    """Where each process appends its records. Empty: record nothing."""
    patched: dict[str, str] = field(default_factory=dict)
    """Project paths, each with the file to run in its place."""
    fast_forward: bool = False
    cuts: tuple[Cut, ...] | None = None
    """Replay these cuts, and cut any loop that only this run reaches. None: decide them in this run."""
    code_folder: str = ""
    """Where instrumented code is kept from one run to the next."""
    shadow_folder: str = ""
    """Where the program's writes go. Empty: to the real files."""
    downloads_folder: str = ""
    """Where downloads are kept from one run to the next. Empty: nowhere."""
    writable: tuple[str, ...] = ()
    """The folders that are written directly although there is a shadow folder."""
    caches: tuple[str, ...] = ()
    """The caches to which complete downloads are added after the run, which need no second copy."""
    compiled_folder: str = ""
    """Where compilers keep their output from one run to the next."""
    work_folder: str = ""
    network_folder: str = ""
    """Where the hooks leave word for the kernel's monitor. Empty: there are no hooks."""
    allowed_addresses: tuple[str, ...] = ()
    server_pid: int = 0
    """Every process of the run is below this one."""
    compare: bool = False
    """Seed all that is random, and record fingerprints of results."""
    seed: int = 0
    """With `lift`, another number gives each test another seed."""
    draws_file: str = ""
    """With `compare`, JSON that gives each worker's `Draws.devices` in the run to be compared with."""
    lift: bool = False
    """Put on a GPU what the tests, or the entry file, make on the CPU."""
    tests_file: str = ""
    """With `lift`, a JSON list of the only tests to run."""
    plain: bool = False
    """With `lift`, only follow the tests, and leave torch as it is."""
    command: tuple[str, ...] = ()
    """To run in place of `Serving.command`, from which it differs only in the script and its arguments."""
    variables: dict[str, str] = field(default_factory=dict)
    """To add to the environment."""
    is_sealed: bool = False
    """Nothing leaves the run: no download, and no name lookup."""
    threads: int = 0
    """The most that torch may use, where runs share the cores. 0: its own choice."""
    records_parsers: bool = False
    package: str = ""
    """The folder or file of an installed package to trace as the project is, under absolute paths."""
    is_blind: bool = False
    """Only raise what CUDA would, and do not note where tensors come from."""
    only_imports: bool = False
    """Import the libraries that later runs can share, and do not start the program."""

    @property
    def records_lines(self) -> bool:
        return bool(self.parts_folder and self.code_folder)


@dataclass(frozen=True)
class Serving:
    """How to be the process that starts and supervises each run."""

    socket: int
    work_folder: str
    """Removed when the launcher goes away."""
    root: str
    command: tuple[str, ...]
    preload: tuple[str, ...] = ()
    """Modules to import once for all runs. Empty: execute `command` anew for each."""
    program_folder: str = ""
    """What will be first on the program's `sys.path`."""
    load_variables: dict[str, str] | None = None
    """The environment that the program turned out to import torch in, as far as torch reads it."""
    twins_socket: int | None = None
    """Where other launchers may ask for a copy of the server, each with a `Handover`."""


@dataclass(frozen=True)
class Handover:
    """Asks for a copy of the server. It comes with the socket and the output for that copy."""

    work_folder: str
    variables: dict[str, str]
    """Those in which its environment differs."""


@dataclass(frozen=True)
class Reply:
    """The server's answer: one when it is ready, then one for each run."""

    confines: bool = False
    """Whether this system can deny writes."""
    monitors: bool = False
    """Whether it can hold back the connections of commands and native code."""
    status: int = 0
    again: bool = False
    """The run was abandoned because torch had been imported too early for it."""
    cpu_seconds: float = 0.0
    """Of the run's processes."""
    takes_shared_name: bool = False
    """The run chose a port, or a name in `/dev/shm`, that another run might want. All runs share those."""
    server_pid: int = 0
