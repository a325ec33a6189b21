"""Turn a file that a user wrote into text."""

from fileinput import hook_compressed
from pathlib import Path

lazy from bs4 import UnicodeDammit


def read_bytes(path: Path) -> bytes:
    """Give a file's content, unpacked if its name ends in .gz or .bz2."""
    with hook_compressed(path, "rb") as file:
        return bytes(file.read())


def read_text(path: Path) -> str:
    """Decode a file as its byte-order mark says, or else as UTF-8, or else as Windows-1252."""
    return UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
