"""Trace to findings: which tensor moves, why it is misplaced, and ranked candidate fixes."""
