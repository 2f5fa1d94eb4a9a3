"""The versioned trace format: write, read, merge."""
