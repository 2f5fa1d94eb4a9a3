"""Records where tensors get their devices, and the evidence at each mismatch."""

from devfix.runtime.record.recorder import Recorder, Witness

__all__ = ["Recorder", "Witness"]
