"""Findings, fixes and the JSON report, as plain data."""
