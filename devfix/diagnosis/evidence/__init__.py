"""The trace, joined to the parsed sources."""
