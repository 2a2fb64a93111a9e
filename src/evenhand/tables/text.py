"""Any text file as a plain UTF-8 file, which Polars can stream."""

import gzip
import io
import shutil
import zlib
from pathlib import Path

from evenhand.errors import InputError

MOST_LINE_BYTES = 16 * 2**20
_CHUNK = 2**20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def as_utf8(path: Path, name: str, scratch: Path) -> Path:
    """Return `path` if it is plain UTF-8 already, and otherwise a converted copy in `scratch`."""
    with path.open("rb") as file:
        start = file.read(2**16)
    packed = start.startswith(b"\x1f\x8b")
    opener = gzip.open if packed else open
    try:
        with opener(path, "rb") as file:
            encoding = _encoding(file, name)
        lone_returns = start.rstrip(b"\r").count(b"\r") > start.count(b"\r\n")
        if encoding == "utf_8" and not (packed or lone_returns):
            return path
        copy = scratch / "utf8"
        with (
            opener(path, "rt", encoding=encoding) as lines,
            copy.open("w", encoding="utf-8", newline="") as out,
        ):
            shutil.copyfileobj(lines, out, _CHUNK)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Fetch it again.") from error
    except UnicodeError as error:
        raise not_text(name) from error
    return copy


def not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not text, all in one of UTF-8, UTF-16 and Windows-1252, nor a Parquet or "
        "Excel file.\n"
        "Save the table as CSV (UTF-8), or unpack it if it is an archive."
    )


def _encoding(file: io.BufferedIOBase, name: str) -> str:
    """The encoding of the first stretch that is not plain ASCII. Refuses overlong lines."""
    sample = b""
    while chunk := file.read(_CHUNK):
        rest = file.readline(MOST_LINE_BYTES)
        if len(rest) == MOST_LINE_BYTES and b"\r" not in rest:
            raise InputError(
                f"{name} has a line longer than {MOST_LINE_BYTES // 2**20} MB, which is the limit. "
                "Check that it is a table with one row on each line."
            )
        if not sample and not (chunk.isascii() and rest.isascii() and b"\0" not in chunk[:2]):
            sample = chunk + rest
    if not sample:
        return "utf_8"

    from charset_normalizer import from_bytes

    whole_characters = sample[:-1] if len(sample) % 2 and sample.endswith(b"\n") else sample
    best = from_bytes(whole_characters, cp_isolation=_ENCODINGS).best()
    if best is None:
        raise not_text(name)
    return best.encoding
