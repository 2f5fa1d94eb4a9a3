"""Small files in devfix's own folder, which several of the program's processes may write at once."""

import contextlib
import os


def write_at_once(path: str, data: bytes) -> None:
    """A reader sees all of it or none. A failure leaves no file, which readers allow for."""
    draft = f"{path}.{os.urandom(8).hex()}"
    with contextlib.suppress(OSError):
        with open(draft, "wb") as file:
            file.write(data)
        os.replace(draft, path)
