"""What every other part of the runtime stands on.

`faults`, `import_hooks`, `patches` and `scratch` are used before torch is imported, so they never import it.
"""
