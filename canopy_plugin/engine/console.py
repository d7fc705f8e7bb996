"""Feedback for a terminal."""

import sys

from .feedback import Feedback


class ConsoleFeedback(Feedback):
    def info(self, text: str) -> None:
        print(text, file=sys.stderr)

    def status(self, text: str) -> None:
        self.info(text)

    def warn(self, text: str) -> None:
        self.info(f"Warning: {text}")
