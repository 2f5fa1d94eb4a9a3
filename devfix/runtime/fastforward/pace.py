"""Measures how long a loop's passes would take on an idle machine."""

import os
from dataclasses import dataclass
from time import monotonic, thread_time

WINDOW_SECONDS = 0.25
SLOW_SECONDS = 3.0


@dataclass(frozen=True)
class Reading:
    """The state of a loop between two passes. Two readings bound a window."""

    passes: int
    novelty: int
    calls: int
    updates: int
    last_module: int
    wall: float
    running: float
    queued: float | None

    @classmethod
    def take(cls, passes: int, novelty: int, calls: int, updates: int, last_module: int) -> "Reading":
        return cls(passes, novelty, calls, updates, last_module, monotonic(), thread_time(), _queued())

    def seconds_since(self, earlier: "Reading") -> float:
        """Time on a CPU, and time spent waiting for anything else, such as a loader's workers.

        What is waited for suffers from load too, so waiting is scaled by our own share of a CPU.
        """
        wall, running = self.wall - earlier.wall, self.running - earlier.running
        if self.queued is None or earlier.queued is None:
            return max(running, wall / max(1.0, os.getloadavg()[0] / (os.cpu_count() or 1)))
        queued = self.queued - earlier.queued
        # A thread that hardly ran says little about the load, so it is credited with a little more.
        credited = running + wall / 20
        share = credited / (credited + queued) if queued > 0 else 1.0
        return running + max(0.0, wall - running - queued) * share


class Pace:
    """The last two windows of a loop. Its first pass, which is often slow, is in neither."""

    def __init__(self, first_pass_seconds: float) -> None:
        self.elapsed = 0.0
        self._first_pass_seconds = first_pass_seconds
        self._readings: list[Reading] = []
        self._modules: set[int] = set()
        self._repeats_module = False

    def add(self, reading: Reading) -> None:
        if self._readings:
            self.elapsed += reading.seconds_since(self._readings[-1])
        self._repeats_module = reading.last_module in self._modules
        self._modules.add(reading.last_module)
        self._readings = [*self._readings[-2:], reading]

    def seconds_per_pass(self) -> float | None:
        """The faster of the windows, so that one hiccup counts for nothing."""
        rates = [
            later.seconds_since(earlier) / (later.passes - earlier.passes)
            for earlier, later in zip(self._readings, self._readings[1:], strict=False)
        ]
        if len(rates) == 1 and min(rates[0], self._first_pass_seconds) >= SLOW_SECONDS:
            # Too slow to wait for a second window. The first pass shows that this one was no hiccup.
            rates.append(self._first_pass_seconds)
        return min(rates) if len(rates) == 2 else None

    def repeats_itself(self) -> bool:
        """Whether the passes train, or call the same model again, and show nothing new."""
        oldest, (previous, latest) = self._readings[0], self._readings[-2:]
        quiet_since = previous if latest.seconds_since(previous) >= SLOW_SECONDS else oldest
        if latest.novelty != quiet_since.novelty:
            return False
        return latest.updates > previous.updates or (latest.calls > previous.calls and self._repeats_module)


def _queued() -> float | None:
    """How long this thread has waited for a CPU, where the system says."""
    try:
        descriptor = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
    except OSError:
        return None
    try:
        return int(os.read(descriptor, 100).split()[1]) / 1e9
    except (OSError, ValueError, IndexError):
        return None
    finally:
        os.close(descriptor)
