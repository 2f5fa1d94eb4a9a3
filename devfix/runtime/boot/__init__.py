"""Enters every Python process of the program, before its first line and without importing torch."""
