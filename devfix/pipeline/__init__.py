"""Trace, diagnose, rewrite, verify."""
