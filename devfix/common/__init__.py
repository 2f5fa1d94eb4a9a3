"""Small helpers that every layer may use. They need only the standard library."""
