"""Runs the candidates, and keeps those that pass every check."""
