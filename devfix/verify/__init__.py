"""Runs the candidates, and keeps those that pass every check.

`search/` picks fixes to try, and `running/` runs them. Each file in `checks/` asks one question about such a
run, and `verifier` turns the answers into a verdict. `reporting/` makes the report.
"""
