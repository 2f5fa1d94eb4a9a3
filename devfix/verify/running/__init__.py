"""Makes the runs: of the original or a patched program, on this machine or another."""
