"""The project's files: which there are, how to read them, and how to patch them."""
