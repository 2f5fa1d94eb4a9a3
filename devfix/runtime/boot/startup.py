"""What happens in each of the program's processes before its first line."""

import importlib
import json
import os
import sys
import traceback
from types import ModuleType

from devfix.common import plaindata
from devfix.runtime import lines, sandbox
from devfix.runtime.boot import children, parsers, project_code, seeding, unwatched
from devfix.runtime.boot.exits import Exits
from devfix.runtime.core import real_gpus
from devfix.runtime.core.import_hooks import after_import
from devfix.trace.files import PartWriter
from devfix.trace.records import Notice
from devfix.trace.settings import SERVER_VARIABLE, SETTINGS_VARIABLE, Serving, Settings

_settings: Settings | None = None


def settings() -> Settings | None:
    """This process's settings, if devfix started it."""
    return _settings


def start() -> None:
    global _settings
    lines.add_builtin()
    real_gpus.restore_in_child()
    serving = os.environ.pop(SERVER_VARIABLE, None)
    launched, channel, preloaded = sys.argv[0], None, frozenset[str]()
    if serving:
        from devfix.runtime.boot import shared_imports
        from devfix.runtime.boot.server import Server

        # Returns only in a fork, which Python then goes on to run as the program.
        channel = Server(plaindata.load(Serving, json.loads(serving)), _before_preload).serve()
        preloaded = frozenset({"torch", *sys.modules})
    if SETTINGS_VARIABLE in os.environ:
        _settings = plaindata.load(Settings, json.loads(os.environ[SETTINGS_VARIABLE]))
        sandbox.activate(_settings)
        # Set only now, so that what the server preloads is cached as usual.
        sys.dont_write_bytecode |= bool(_settings.parts_folder)
    if not serving:
        _run_existing_sitecustomize()
    if _settings:
        _trace(_settings)
        if channel:
            _settings = shared_imports.share(channel, _settings, preloaded)
        if _settings.only_imports:
            os._exit(0)
        project_code.install(_settings, launched=launched)
        if _settings.records_parsers:
            parsers.install(_settings)


def _before_preload() -> None:
    sandbox.wrap()
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    _run_existing_sitecustomize()
    sys.dont_write_bytecode = usual


def _run_existing_sitecustomize() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except Exception as error:
        if not (isinstance(error, ImportError) and error.name == "sitecustomize"):
            print(f"Error in sitecustomize:\n{type(error).__name__}: {error}", file=sys.stderr)
    sys.modules.setdefault("sitecustomize", ours)


def _trace(settings: Settings) -> None:
    """Until torch is imported, it only prepares to."""
    exits = Exits(settings)
    exits.install()
    if settings.lift:
        from devfix.runtime.boot import lifting

        lifting.install(settings)
    if settings.records_lines:
        writer = PartWriter(settings.parts_folder, keeps_open=settings.lift)
        lines.record_to(writer.write_line)
        unwatched.install(writer)
    children.install(settings)
    if settings.compare:
        seeding.install()
    if settings.weightless:
        # Asked for now, since this may be the very import that starts torch.
        after_import("safetensors.torch", _save_sparsely)

    def start_session(torch: ModuleType) -> None:
        try:
            from devfix.runtime import fastforward, install

            assert _settings  # In a spare they are no longer those that it started with.
            exits.recorder = recorder = install.start(_settings).recorder
            fastforward.install(_settings, recorder)
            if settings.compare:
                seeding.seed_torch(torch)
            if 0 < settings.threads < torch.get_num_threads():
                torch.set_num_threads(settings.threads)
        except Exception as error:
            # Raised from `import torch`, this would look like the program's own failure.
            message = f"devfix could not start on torch {getattr(torch, '__version__', '?')}: {error!r}"
            PartWriter(settings.parts_folder).write(Notice("fault", message))
            print(f"{traceback.format_exc()}{message}", file=sys.stderr, flush=True)
            os._exit(2)

    after_import("torch", seeding.seed_torch if settings.plain else start_session)


def _save_sparsely(module: ModuleType) -> None:
    from devfix.runtime.weightless.safetensors_files import save_sparsely

    save_sparsely(module)
