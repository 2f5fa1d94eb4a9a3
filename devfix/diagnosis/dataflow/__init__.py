"""Static questions about a value: how the source spells it, where it goes and what it may be."""
