"""Bytes to lines: the one way in for every command's text."""

import bz2
import codecs
import gzip
import io
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from tfnmt.errors import TfnmtError
from tfnmt.files import reading

MAX_LINE_BYTES = 1_000_000

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def _check_first_line(raw: bytes, name: str) -> None:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise TfnmtError(f"{name}, line 1: the file is UTF-16. Save it as UTF-8.")
    returns = raw.rstrip(b"\r\n").count(b"\r")
    if returns > 2 or (returns and not raw.endswith(b"\n")):
        raise TfnmtError(
            f"{name}: its lines end at CR alone, as on old Macs. Save it with LF or CRLF line ends."
        )


def decode_lines(stream: IO[bytes], name: str) -> Iterator[str]:
    """The lines of UTF-8 text, without their ends. A line ends at LF and nowhere else."""
    for number, raw in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 2), b""), 1):
        if number == 1:
            _check_first_line(raw, name)
        raw = raw.removesuffix(b"\n").removesuffix(b"\r")
        if len(raw) > MAX_LINE_BYTES:
            raise TfnmtError(
                f"{name}, line {number}: longer than 1 MB. Put a sentence on each line."
            )
        try:
            line = raw.removeprefix(codecs.BOM_UTF8).decode()
        except UnicodeDecodeError:
            raise TfnmtError(f"{name}, line {number}: not UTF-8. Save it as UTF-8.") from None
        if "\0" in line:
            raise TfnmtError(
                f"{name}, line {number}: holds a NUL, as UTF-16 does. Save it as UTF-8."
            )
        yield line


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, decompressing it if its name says so."""
    try:
        with COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise TfnmtError(f"Cannot read {path}: {reason}.") from None


def read_bytes(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read()


def stream_lines(path: Path) -> Generator[str, None, None]:
    """Of UTF-8, or of UTF-16 with its mark, as Excel saves "Unicode text"."""
    with open_bytes(path) as stream:
        is_wide = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # type: ignore[attr-defined]
        if not is_wide:
            yield from decode_lines(stream, str(path))
            return
        with reading(path), tempfile.TemporaryFile() as narrow:
            narrow.writelines(map(str.encode, io.TextIOWrapper(stream, "utf-16", newline="")))
            narrow.seek(0)
            yield from decode_lines(narrow, str(path))


def read_lines(path: Path) -> list[str]:
    return list(stream_lines(path))


def require_aligned(counts: dict[str, int], unit: str = "lines") -> None:
    """`counts` gives the length of each file, by name."""
    if len(set(counts.values())) > 1:
        sides = ", ".join(f"{name} has {count} {unit}" for name, count in counts.items())
        raise TfnmtError(f"These files must be aligned one to one, but {sides}.")
