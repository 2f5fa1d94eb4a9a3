"""Rewrites one hard-coded use of CUDA, so that a GPU machine does the same."""

from devfix.fixes.cuda_uses.traced import Form, project_around, rewrite_at

__all__ = ["Form", "project_around", "rewrite_at"]
