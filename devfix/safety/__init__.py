"""Proves from the source that an edit changes nothing wherever the original worked. See docs/safety.md.

`erasing` and `versions` show that it only changes where things are. `symbolic` then runs both versions on
paper, for the programs that `runs` chooses, and `doubts` tells whether any difference is left. `sense` has
what speaks against an edit that is harmless.
"""
