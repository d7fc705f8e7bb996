"""Windows done by the workers of a Dask cluster, which must see the same files at the same paths."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError as LostError
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from .. import __version__
from .errors import CanopyError, InputError
from .feedback import Feedback, stop_if_cancelled
from .jobs import Dataset, Job
from .raster.windows import bounded_cache

A = TypeVar("A")
B = TypeVar("B")
J = TypeVar("J", bound=Job)
Opener = Callable[[], Callable[[A], B]]

SECONDS_TO_CONNECT, SECONDS_WITHOUT_WORKERS, POLL_SECONDS = 10, 120, 0.25
MOST_AHEAD = 256  # results wait in memory for their turn

_opened: dict[tuple[str, int], Callable[[Any], Any]] = {}  # on a worker, by job and thread


@contextmanager
def spread(
    scheduler: str, opener: Opener[A, B], items: Iterable[A], feedback: Feedback, most_ahead: int = MOST_AHEAD
) -> Iterator[Iterator[B]]:
    """As `ahead`. Each thread of each worker calls `opener` once, for the function that it then applies.

    Dask gives the items of a worker that dies to the others.
    """
    try:
        import distributed
    except ModuleNotFoundError as error:
        raise InputError(
            "SCHEDULER needs Dask. Run Set up engine with CLUSTER on, or install the extra “cluster”."
        ) from error
    try:
        client = distributed.Client(scheduler, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Give an address like tcp://host:8786.") from error
    token = secrets.token_hex(8)

    def threads() -> int:
        return sum(client.nthreads().values())

    def awaited(future: Any) -> B:
        manned = time.monotonic()
        while True:
            stop_if_cancelled(feedback)
            with suppress(distributed.TimeoutError):
                return future.result(POLL_SECONDS)
            if threads():
                manned = time.monotonic()
            elif time.monotonic() - manned > SECONDS_WITHOUT_WORKERS:
                raise CanopyError(f"The cluster at {scheduler} has no workers. Start some, and run this again.")

    def results() -> Iterator[B]:
        pending: deque[Any] = deque()
        try:
            feedback.info(f"The cluster at {scheduler} has {threads()} thread(s).")
            for item in items:
                pending.append(client.submit(_apply, __version__, token, opener, item, pure=False))
                while len(pending) > min(2 * threads(), most_ahead):
                    yield awaited(pending.popleft())
            while pending:
                yield awaited(pending.popleft())
        except (distributed.KilledWorker, distributed.client.ClosedClientError, LostError, OSError) as error:
            raise CanopyError(
                f"The cluster at {scheduler} stopped working ({error}). Check its logs and its workers' memory."
            ) from error

    with client:
        try:
            yield results()
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.run(_forget, token, on_error="ignore")


def anchored(job: J) -> J:
    """With whole paths to its inputs, since workers have another working folder."""

    def whole(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(whole, value))
        if isinstance(value, Dataset):
            return replace(value, path=_absolute(value.path))
        return value

    changes = {field.name: whole(getattr(job, field.name)) for field in fields(job)}
    changes |= {name: _absolute(changes[name]) for name in ("model_file", "encoder_folder") if changes.get(name)}
    return replace(job, **changes)


def _absolute(path: str) -> str:
    return str(Path(path).absolute()) if Path(path).exists() else path


def _apply(version: str, token: str, opener: Opener[A, B], item: A) -> B:
    if version != __version__:
        raise CanopyError(f"A worker has Canopy {__version__}, not {version}. Install the same on all.")
    with bounded_cache():
        if (key := (token, threading.get_ident())) not in _opened:
            _opened[key] = opener()
        return _opened[key](item)


def _forget(token: str) -> None:
    for key in [key for key in list(_opened) if key[0] == token]:
        del _opened[key]
