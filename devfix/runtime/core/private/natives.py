"""The native classes that devfix replaces under their public names."""

from torch._C import Event as NativeEvent
from torch._C import Generator as NativeGenerator
from torch._C import Stream as NativeStream
from torch._C import device as NativeDevice

__all__ = ["NativeDevice", "NativeEvent", "NativeGenerator", "NativeStream"]
