"""Records where tensors get their devices, and the evidence at each mismatch."""

from devfix.runtime.record.recorder import Incident, Recorder

__all__ = ["Incident", "Recorder"]
