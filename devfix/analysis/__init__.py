"""Questions to the source, whether or not it ran."""
