"""Turns a trace into symptoms: which tensor is misplaced, where the source handles it, and its story."""
