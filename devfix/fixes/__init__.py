"""Chooses a place and a rewrite. The code's text is made in `codemods/`."""
