"""Runs a program on paper: down every branch at once, with symbols for what the source does not tell.

An edit is one more branch, on the condition `Run.patched`. Each value notes under which conditions it is
what, and each tensor under which it is where. `run` has the bookkeeping, `statements` and `expressions`
know Python, and the other files know its built-ins and torch. What none of them knows is an unknown `Thing`.
"""
