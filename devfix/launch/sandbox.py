"""The launcher's side of the sandbox: what a run may write and reach, and what is kept of it."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

from devfix.common.addresses import EVERYWHERE
from devfix.launch import shims, trackers
from devfix.launch.caches import find_caches, private_compiler_caches
from devfix.launch.kept_downloads import keep_downloads
from devfix.launch.options import Options
from devfix.launch.prepared_data import PreparedData
from devfix.launch.work_folder import WorkFolder
from devfix.trace import denials
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Notice
from devfix.trace.settings import Reply, Settings

# The CUDA driver names its threads by writing to /proc, and fails to start if it cannot.
_SYSTEM_FOLDERS = ("/dev", "/proc")
_WRITABLE_VARIABLE = "DEVFIX_WRITABLE"
_SAVED_ON_GPU = "Attempting to deserialize object on"
_MAX_DENIALS = 20
_NO_WRITE_RULES = Notice(
    "unprotected",
    "this system has neither Landlock nor sandbox-exec: writes from Python are still redirected, "
    "but a shell command or a native library could change your files",
)
_NO_MONITOR = Notice(
    "unprotected",
    "this system does not let devfix watch system calls, so only its hooks in Python are in force: a command "
    "or a native library could still reach the network, or change /dev/shm and the modes of files",
)


def is_self_contained(options: Options) -> bool:
    """Whether the user has let the program write and send nothing."""
    return not (options.allow_writes or options.allow_network or os.environ.get(_WRITABLE_VARIABLE))


def cannot_load_prepared(run: Trace) -> bool:
    """What the first run prepared may be on a GPU that this run lacks."""
    return any(_SAVED_ON_GPU in each.error for each in run.all(Crash))


class Sandbox:
    def __init__(self, work: WorkFolder, root: Path, cwd: Path, options: Options) -> None:
        self.protects_files = not options.allow_writes
        self._protects_network = EVERYWHERE not in options.allow_network
        self._allowed = tuple(options.allow_network)
        self.can_seal = self.protects_files and not self._allowed
        self._work, self._cwd = work, cwd
        self._caches = find_caches(root, cwd, os.environ)
        self.prepared = PreparedData(self._caches, work)

    def environment(self, variables: dict[str, str]) -> dict[str, str]:
        work, variables = self._work, dict(variables)
        if self.protects_files:
            shims.shim_file_commands(work.shims, variables)
            variables |= private_compiler_caches(work.compiled)
            variables |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(work.temporary))
        if self.protects_files or self._protects_network:
            shims.shim_downloaders(work.shims, variables)
            # That downloader is native code, which can neither connect nor write to the shadow.
            variables["HF_HUB_DISABLE_XET"] = "1"
        return trackers.kept_offline(variables, self._allowed, work.temporary)

    def applied_to(self, settings: Settings) -> Settings:
        work = self._work
        settings = dataclasses.replace(
            settings,
            work_folder=str(work.folder),
            network_folder=str(work.network) if self._protects_network or self.protects_files else "",
            allowed_addresses=self._allowed,
        )
        assert self.can_seal or not settings.is_sealed
        if not self.protects_files:
            return settings
        named = "" if settings.is_sealed else os.environ.get(_WRITABLE_VARIABLE, "")
        chosen = filter(None, named.split(os.pathsep))
        writable = (
            str(work.folder),
            *_SYSTEM_FOLDERS,
            *(os.path.realpath(self._cwd / each) for each in chosen),
        )
        return dataclasses.replace(
            settings,
            shadow_folder=str(work.shadow),
            downloads_folder=str(work.downloads),
            compiled_folder=str(work.compiled),
            writable=tuple(filter(os.path.isdir, writable)),
            caches=tuple(map(str, (*self._caches.hubs, *self._caches.of_files))),
        )

    def keep_downloads(self) -> bool:
        """Whether the last run added any to a real cache."""
        return keep_downloads(self._caches, self._work.written(Path("/")), self._work.complete_downloads())

    def mend_failure(self, run: Trace, has_downloaded: bool) -> bool:
        """If the sandbox may be why the run failed, removes that cause and says that it is worth a retry."""
        if run.stopped or not run.status:
            return False
        if self.prepared and cannot_load_prepared(run):
            self.prepared.forget()
            return True
        return has_downloaded  # Native code can read a download only once it is in the real cache.

    def gaps(self, system: Reply) -> list[Notice]:
        """What this system cannot enforce."""
        no_monitor = (self.protects_files or self._protects_network) and not system.monitors
        return [_NO_WRITE_RULES] * (self.protects_files and not system.confines) + [_NO_MONITOR] * no_monitor

    def denials_in(self, output: Iterable[str], system: Reply) -> list[Notice]:
        if not (self.protects_files and system.confines):
            return []
        notices = (denials.explain(line, self._cwd, self._work.only_in_shadow) for line in output)
        return list(filter(None, notices))[:_MAX_DENIALS]
