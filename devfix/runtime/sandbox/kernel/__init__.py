"""Has the system stop what the hooks in Python cannot see: commands and native code."""
