"""Starts a program, original or patched, and protects the user's files."""

from devfix.launch.launcher import Launcher
from devfix.launch.options import Options
from devfix.launch.plain import run_plain
from devfix.launch.workload import RunSpec, Workload

__all__ = ["Launcher", "Options", "RunSpec", "Workload", "run_plain"]
