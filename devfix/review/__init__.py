"""Choosing which fixes to write, by rule or at a prompt, and checking that choice."""
