"""Word vectors, from word2vec, GloVe and npz files or from any mapping. Never from a pickle."""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evenhand.errors import InputError, listing, nearest, plural, quote
from evenhand.measure.arrays import off_device
from evenhand.progress import working
from evenhand.storage import PathLike, located, replacing
from evenhand.tables import files, text
from evenhand.tables.sources import Origin

Matrix = NDArray[np.float32]

MOST_DIMENSIONS = 100_000
_FORMATS = "Give word2vec (text or binary), GloVe or npz vectors."
_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,12})\s*\n")
# Raw floats soon hold a control byte, and text has none but tabs and line ends.
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_NUMBER = re.compile(r"-?[\d.]{0,20}\d(e[-+]?\d+)?")
_LONGEST_WORD = 2**12
_LINES_AT_ONCE = 5_000


class Vectors(Mapping[str, Matrix]):
    """A mapping from word to vector, held as one matrix. Of a repeated word the first counts.

    >>> vectors = Vectors(["she", "he"], [[3, 4], [4, 3]])
    >>> vectors.unit().rows(["he"]).astype(float).round(1).tolist()
    [[0.8, 0.6]]
    """

    def __init__(self, words: Iterable[str], matrix: ArrayLike, origin: Origin | None = None):
        self.origin = origin or Origin()
        listed = list(words)
        try:
            with np.errstate(over="ignore"):
                numbers = np.asarray(matrix, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise InputError("Every word's vector must be numbers, all of one length.") from error
        if numbers.ndim != 2 or len(numbers) != len(listed) or not numbers.size:
            raise InputError(
                f"There are {plural(len(listed), 'word')}, and the vectors have shape "
                f"{numbers.shape}. Give at least one word, and a row of numbers for each."
            )
        broken = np.flatnonzero(~np.isfinite(numbers).all(axis=1))
        if len(broken):
            raise InputError(
                f"The vector of {quote(listed[broken[0]])} holds NaN or infinity. Remove that word."
            )
        first: dict[str, int] = {}
        for row, word in enumerate(listed):
            first.setdefault(word, row)
        self.words = tuple(first)
        self.matrix = numbers if len(first) == len(listed) else numbers[list(first.values())]

    @cached_property
    def index(self) -> dict[str, int]:
        """Each word's row in `matrix`."""
        return {word: row for row, word in enumerate(self.words)}

    def __getitem__(self, word: str) -> Matrix:
        vector: Matrix = self.matrix[self.index[word]]
        return vector

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"Vectors({plural(len(self), 'word')}, {plural(self.matrix.shape[1], 'dimension')})"

    def missing(self, words: Iterable[str]) -> list[str]:
        """Those of the words that have no vector. Case matters."""
        return [word for word in dict.fromkeys(words) if word not in self.index]

    def rows(self, words: Iterable[str]) -> Matrix:
        """The words' vectors, in order. A word that has none is an error."""
        wanted = list(words)
        if absent := self.missing(wanted):
            hint = nearest(str(absent[0]), self.words[:50_000]) or " Choose another word."
            raise InputError(f"There is no vector for {listing(map(quote, absent))}.{hint}")
        return self.matrix[[self.index[word] for word in wanted]]

    def unit(self) -> "Vectors":
        """The same words, with vectors of length 1. A vector of zeros stays as it is."""
        return Vectors(self.words, unit(self.matrix), self.origin)

    def save(self, path: PathLike) -> None:
        """Write an npz file that `read_vectors` reads."""
        with replacing(path, self.origin.inputs) as scratch, scratch.open("wb") as file:
            np.savez(file, format=1, words=np.array(self.words), vectors=self.matrix)


def unit(matrix: NDArray[Any]) -> NDArray[Any]:
    """Each row, scaled to length 1 unless it is all zeros."""
    length = np.linalg.norm(matrix, axis=-1, keepdims=True)
    scaled: NDArray[Any] = matrix / np.where(length > 0, length, 1)
    return scaled


def read_vectors(source: Any, limit: int | None = None) -> Vectors:
    """Read word vectors from a file, or take them from a mapping or gensim's KeyedVectors.

    A file is known by what it holds, and may be gzipped. `limit` keeps only the first so many
    words, which in published files are the commonest.

    >>> read_vectors({"she": [1, 0], "he": [0, 1]})
    Vectors(2 words, 2 dimensions)
    """
    if limit is not None and not (isinstance(limit, int | np.integer) and limit > 0):
        raise InputError(f"limit must be a whole number above 0; it is {quote(limit)}.")
    if isinstance(source, Vectors):
        if limit is None:
            return source
        return Vectors(source.words[:limit], source.matrix[:limit], source.origin)
    if isinstance(source, str | os.PathLike):
        return _read_file(source, limit)
    words = getattr(source, "key_to_index", source)
    if not isinstance(words, Mapping):
        raise InputError(
            "The vectors must be a path or a mapping from word to vector, and not "
            f"{type(source).__name__}."
        )
    kept = list(islice(words, limit))
    return Vectors(map(str, kept), [off_device(source[word]) for word in kept])


def _read_file(source: PathLike, limit: int | None) -> Vectors:
    if located(source).is_dir():
        raise InputError(f"{source} is a folder. Name the file of vectors in it.")
    with TemporaryDirectory() as scratch, working("Reading vectors"):
        try:
            (name, path), *others = files.expand(source, Path(scratch))
            if others:
                raise InputError(f"{source} matches several files. Name one of them.")
            words, matrix = _parse(path, name, limit, Path(scratch))
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
            raise InputError(f"{source} is damaged ({error}). Fetch it again.") from error
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error.strerror}.") from error
        return Vectors(words, matrix, Origin.of_files(name, [path]))


def _parse(path: Path, name: str, limit: int | None, scratch: Path) -> tuple[list[str], Any]:
    with path.open("rb") as raw:
        opener = gzip.open if raw.read(2) == b"\x1f\x8b" else open
    with opener(path, "rb") as file:
        start = file.read(2**12)
        if start.startswith(b"PK"):
            return _npz(path, name, limit)
        if start.startswith(b"\x80"):
            raise InputError(
                f"{name} is a pickle, which can run code when it is opened. Export it, as with "
                "gensim's save_word2vec_format."
            )
        header = _HEADER.match(start)
        if header and _CONTROL.search(start):
            file.seek(start.index(b"\n", header.end(2)) + 1)
            return _binary(file, name, min(int(header[1]), limit or 2**62), int(header[2]))
    try:
        plain = text.as_utf8(path, name, scratch)
    except InputError as error:
        raise InputError(f"{name} is damaged, or holds no word vectors. {_FORMATS}") from error
    with plain.open(encoding="utf-8-sig", errors="replace") as lines:
        return _text(lines, name, limit)


def _npz(path: Path, name: str, limit: int | None) -> tuple[list[str], Any]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        if not {"words", "vectors"} <= set(arrays.files):
            raise InputError(
                f'{name} needs arrays called "words" and "vectors", and holds '
                f"{listing(map(quote, arrays.files)) or 'none'}. If it is a zip file, unpack it."
            )
        try:
            words, matrix = np.ravel(arrays["words"]), np.atleast_2d(arrays["vectors"])
        except ValueError as error:
            raise InputError(
                f"{name} holds pickled objects, which can run code when they are opened. Save "
                "the words as np.array(words, dtype=str)."
            ) from error
    if words.dtype.kind == "S":
        words = np.char.decode(words, "utf-8", "replace")
    return words[:limit].astype(str).tolist(), matrix[:limit]


def _binary(file: Any, name: str, count: int, width: int) -> tuple[list[str], Any]:
    """word2vec's binary form: each word, a space, and its numbers as 32-bit floats."""
    if not 0 < width <= MOST_DIMENSIONS:
        raise InputError(f"{name} claims {width:,} dimensions; the limit is {MOST_DIMENSIONS:,}.")
    words, numbers, size = list[str](), bytearray(), 4 * width
    held, at = b"", 0
    while len(words) < count:
        if len(held) - at < _LONGEST_WORD + size:
            held, at = held[at:] + file.read(2**22), 0
        space = held.find(b" ", at, at + _LONGEST_WORD)
        if space < 0 or space + size >= len(held):
            raise InputError(
                f"{name} breaks off after {len(words):,} of {count:,} words. Fetch it again."
            )
        words.append(held[at:space].lstrip(b"\n").decode(errors="replace"))
        at = space + 1 + size
        numbers += held[space + 1 : at]
    return words, np.frombuffer(numbers, dtype="<f4").reshape(count, width)


def _text(file: Iterable[str], name: str, limit: int | None) -> tuple[list[str], Any]:
    """A word and its numbers on each line, under a line of counts (word2vec) or none (GloVe)."""
    lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
    first = next(lines, None)
    if first is None:
        raise InputError(f"{name} is empty. {_FORMATS}")
    promised = None
    if header := _HEADER.fullmatch(first[1].encode()):
        promised, width = min(int(header[1]), limit or 2**62), int(header[2])
    else:
        width, lines = len(_fields(first[1])) - 1, chain([first], lines)  # type: ignore[assignment]
    if not width:
        raise InputError(f"Line {first[0]} of {name} is not a word and its numbers. {_FORMATS}")
    words, blocks, wanted = list[str](), [], islice(lines, limit)
    while block := list(islice(wanted, _LINES_AT_ONCE)):
        parsed = [_entry(number, line, width, name) for number, line in block]
        words += [word for word, _ in parsed]
        blocks.append(np.array([vector for _, vector in parsed]))
    if not words or len(words) < (promised or 0):
        raise InputError(
            f"{name} breaks off after {len(words):,} of {promised:,} words. Fetch it again."
        )
    return words, np.concatenate(blocks)


def _fields(line: str) -> list[str]:
    # Not str.split(): a word may be, or hold, a no-break space.
    return [field for field in line.rstrip("\n").replace("\t", " ").split(" ") if field]


def _entry(number: int, line: str, width: int, name: str) -> tuple[str, Matrix]:
    """One line. Some of GloVe's words hold spaces, so the numbers are counted from the end."""
    fields = _fields(line)
    word = fields[:-width]
    try:
        # What looks like a word that ends in a number is a line with a number too many.
        if word and not (len(word) > 1 and _NUMBER.fullmatch(word[-1])):
            with np.errstate(over="ignore"):
                return " ".join(word), np.array(fields[-width:], dtype=np.float32)
    except ValueError:
        pass
    raise InputError(
        f"Line {number:,} of {name} is not a word and {plural(width, 'number')}, with spaces "
        f"between them: {quote(line.strip())}.\n{_FORMATS}"
    )
