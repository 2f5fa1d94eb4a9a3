"""Which expression names a device."""

from devfix.diagnosis.naming.choice import Demand, DeviceName, at_origin, at_use, best, names, new_literal

__all__ = ["Demand", "DeviceName", "at_origin", "at_use", "best", "names", "new_literal"]
