"""Sees each torch call, on real or virtual GPUs: passes origins on, and reports and heals mismatches."""
