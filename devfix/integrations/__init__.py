"""The pytest plugin and the IPython extension."""
