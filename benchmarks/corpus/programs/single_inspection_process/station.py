import multiprocessing
import os

from inferencer import Inferencer


def watch(name, frames, path, device, threshold, results):
    model = Inferencer(path, device)
    defects = [score > threshold for score in model.score(frames)]
    results.put((name, {"defects": defects, "device": model.bank.device.type, "pid": os.getpid()}))


def inspect_cameras(cameras, path, device, threshold):
    results = multiprocessing.Queue()
    workers = [
        multiprocessing.Process(target=watch, args=(name, frames, path, device, threshold, results))
        for name, frames in cameras.items()
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise SystemExit("a camera process failed")
    return dict(results.get() for _ in workers)
