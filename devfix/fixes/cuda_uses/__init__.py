"""Finds each hard-coded use of CUDA in the source, and rewrites it so that a GPU machine does the same."""

from devfix.fixes.cuda_uses.traced import project_around, rewrite_at

__all__ = ["project_around", "rewrite_at"]
