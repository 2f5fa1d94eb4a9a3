"""Starts a program, original or patched, and protects the user's files."""

from devfix.launch.launcher import Launcher
from devfix.launch.plain import run_plain
from devfix.launch.program import Program

__all__ = ["Launcher", "Program", "run_plain"]
