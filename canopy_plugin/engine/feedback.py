"""How a running job reports to whoever started it."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from .errors import CancelledError

T = TypeVar("T")

SECONDS_BETWEEN_ESTIMATES = 5


class Feedback:
    """A silent listener. Subclasses relay to QGIS or to a terminal."""

    def progress(self, fraction: float) -> None:
        pass

    def status(self, text: str) -> None:
        """What the job is doing now, and how long it has left."""

    def info(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        pass

    def debug(self, text: str) -> None:
        """Detail for a bug report."""

    def scratch(self, path: Path) -> None:
        """The job is about to create a file that must not outlive it, even if it is killed."""

    def is_cancelled(self) -> bool:
        return False


def track(
    items: Iterable[T], total: int, feedback: Feedback, doing: str, span: tuple[float, float] = (0, 1)
) -> Iterator[T]:
    """Yield items, moving progress through `span`, estimating time left and obeying Cancel."""
    started = estimated = time.monotonic()
    for done, item in enumerate(items, start=1):
        stop_if_cancelled(feedback)
        yield item
        feedback.progress(span[0] + (span[1] - span[0]) * done / total)
        now = time.monotonic()
        # Estimates thin out on long jobs, because QGIS logs every one.
        if done < total and now - estimated >= max(SECONDS_BETWEEN_ESTIMATES, (now - started) / 10):
            estimated = now
            feedback.status(f"{doing}: about {duration((now - started) * (total - done) / done)} left")


def stop_if_cancelled(feedback: Feedback) -> None:
    if feedback.is_cancelled():
        raise CancelledError("Cancelled.")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
