"""Descriptors kept on disk, so that an image's plots are encoded once."""

import hashlib
import os
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..errors import OutputError
from ..feedback import Feedback
from ..files import staged, writing
from .describe import Described

MAX_BYTES = 2 * 10**9  # beyond this, those longest unused are deleted


def fingerprint(files: Iterable[str], *settings: object) -> str | None:
    """Changes whenever a file or a setting does. None if some file is not on a disk, and so might change unseen."""
    try:
        stamps = [(os.path.realpath(file), (stat := Path(file).stat()).st_size, stat.st_mtime_ns) for file in files]
    except OSError:
        return None
    return hashlib.sha256(repr((stamps, settings)).encode()).hexdigest()[:32] if stamps else None


def cached(folder: str | None, key: str | None, describe: Callable[[], Described], feedback: Feedback) -> Described:
    if not (folder and key):
        return describe()
    path = Path(folder, f"plots-{key}.npz")
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as arrays:
        path.touch()
        return Described(**arrays)
    described = describe()
    with suppress(OutputError, OSError):  # the cache only saves time
        with staged(path, feedback) as partial, writing(path), partial.open("wb") as file:
            np.savez(file, **vars(described))
        kept = 0
        for other in sorted(path.parent.glob("plots-*.npz"), key=lambda each: -each.stat().st_mtime):
            if (kept := kept + other.stat().st_size) > MAX_BYTES and other != path:
                other.unlink()
    return described
