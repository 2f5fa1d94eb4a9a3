"""Redirects the program's writes to a shadow folder, and its reads to what it wrote or what was patched."""
