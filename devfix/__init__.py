"""Finds and fixes PyTorch device bugs."""
