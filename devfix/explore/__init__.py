"""Finds other ways to run the program, which may reach code that the given one did not. It runs nothing."""
