"""Findings to text and to other formats."""
