"""The command line. Commands import what they need when they run, so that each starts quickly."""

from devfix.cli.app import main

__all__ = ["main"]
