"""Runs notebooks, and keeps the positions of their cells."""
