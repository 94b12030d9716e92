"""Corrections that clients send: on disk before they are confirmed, and in the memory at once."""

import json
import os
import threading
from pathlib import Path

from tfnmt.errors import TfnmtError
from tfnmt.files import reading
from tfnmt.formats.text import read_text
from tfnmt.translation.memory import Memory


class Suggestions:
    """The file is JSON Lines, as a corpus may be. A line has the source first."""

    def __init__(self, path: Path, memory: Memory) -> None:
        self._memory, self._lock = memory, threading.Lock()
        with reading(path):
            self._file = path.open("a+b", buffering=0)
            self._file.seek(0)
            content = self._file.read()
        *lines, last = content.split(b"\n")
        for number, line in enumerate(lines, 1):
            if line.strip() and not self._remember(line):
                raise TfnmtError(f"{path}, line {number}: not a suggestion. Choose a new file.")
        if last.strip() and self._remember(last):
            self._file.write(b"\n")
        elif last.strip() and not (b'{"translation": {"'.startswith(last[:18])):
            raise TfnmtError(f"{path}, line {len(lines) + 1}: not a suggestion. Choose a new file.")
        else:  # what a crash has left of one was never confirmed
            self._file.truncate(len(content) - len(last))

    def _remember(self, line: bytes) -> bool:
        try:
            (source, text), (target, translation) = json.loads(line)["translation"].items()
            self._memory.correct(source, target, text, translation)
        except (ValueError, KeyError, TypeError, AttributeError):
            return False
        return True

    def add(self, source: str, target: str, text: str, translation: str) -> None:
        """Text is translated by the line, so lines are stored apart if both have equally many."""
        sides = [
            [one.render() for one in read_text(whole).segments if one.text.strip()]
            for whole in (text, translation)
        ]
        if len(sides[0]) == 1:
            sides[1] = [translation]
        if len(sides[0]) != len(sides[1]) or not sides[0] or not translation.strip():
            raise TfnmtError("A correction needs a line of translation for each line of the text.")
        lines = [
            json.dumps(
                {"translation": {source: given, target: written}}, ensure_ascii=False
            ).encode()
            for given, written in zip(*sides, strict=True)
        ]
        content = b"".join(line + b"\n" for line in lines)
        with self._lock:
            size = self._file.seek(0, os.SEEK_END)
            try:
                if self._file.write(content) != len(content):
                    raise OSError("The disk is full.")
                os.fsync(self._file.fileno())
            except OSError:
                self._file.truncate(size)
                raise
            for line in lines:
                self._remember(line)
