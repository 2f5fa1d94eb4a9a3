"""`--weightless`: where tensors lie does not depend on their values, so large ones need have none.

A valueless tensor has real memory that is never touched. Kernels that would read or write it are skipped.
"""

from devfix.runtime.record import Recorder
from devfix.runtime.weightless import checkpoints, storages, weights
from devfix.runtime.weightless.kernels import Skipper
from devfix.runtime.weightless.pages import Pages
from devfix.runtime.weightless.uncalled import Uncalled
from devfix.trace.records import MadeUp


def install(recorder: Recorder) -> None:
    uncalled = Uncalled()

    def start_making_up() -> None:
        recorder.emit(MadeUp())
        recorder.closers.append(lambda: recorder.emit(MadeUp(uncalled.summary())))
        if recorder.results:
            recorder.results.is_made_up = True

    pages = Pages(start_making_up)
    uncalled.install()
    weights.install(pages)
    storages.install()
    checkpoints.install(pages)
    Skipper(pages).install()
