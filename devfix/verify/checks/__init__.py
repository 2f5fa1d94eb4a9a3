"""One check per file. Its `check` gives passed, failed or skipped. `verifier` lists them in order."""
