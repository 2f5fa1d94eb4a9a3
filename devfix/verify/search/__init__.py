"""Chooses which candidate fixes to run together, and keeps those that hold."""
