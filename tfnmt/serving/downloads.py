"""Translated files, kept in memory until they are fetched or too old."""

import secrets
import threading
import time
from typing import NamedTuple

LIFE = 600  # seconds
_MOST_BYTES = 2**27


class Download(NamedTuple):
    name: str
    content: bytes
    made: float


class Downloads:
    def __init__(self) -> None:
        self._files: dict[str, Download] = {}  # the oldest first
        self._lock = threading.Lock()

    def add(self, name: str, content: bytes) -> str:
        """Gives a token that cannot be guessed."""
        token = secrets.token_urlsafe(24)
        with self._lock:
            self._files[token] = Download(name, content, time.monotonic())
        self.forget_the_old()
        return token

    def get(self, token: str) -> Download | None:
        self.forget_the_old()
        return self._files.get(token)

    def forget_the_old(self) -> None:
        with self._lock:
            size = sum(len(one.content) for one in self._files.values())
            for token, one in list(self._files.items()):
                if time.monotonic() - one.made > LIFE or size > max(_MOST_BYTES, len(one.content)):
                    size -= len(self._files.pop(token).content)
