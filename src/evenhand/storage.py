"""Writing files safely, and reading the versioned JSON documents that Evenhand writes."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evenhand.errors import InputError

PathLike = str | os.PathLike[str]


def located(path: PathLike) -> Path:
    """The path with its ~ expanded. A name like Excel's ~$book.xlsx stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises for such a name


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse a path that cannot be written, or is one of the `inputs`. Returns it in full."""
    if os.fspath(path) == "-":
        raise InputError("Cannot write this to standard output. Give a file name in place of -.")
    target = Path(os.path.realpath(located(path)))
    with _writing(path):
        if target.exists():
            sources = filter(os.path.exists, map(located, inputs))
            if any(map(target.samefile, sources)):
                raise InputError(f"{path} is the input. Choose another name for the output.")
            if not target.is_file():
                raise InputError(f"Cannot write {path}: it is not a file. Give a file name.")
            if not os.access(target, os.W_OK):
                raise InputError(f"Cannot write {path}: it is read-only. Choose another name.")
        if not target.parent.is_dir():
            raise InputError(
                f"Cannot write {path}: there is no folder {Path(path).parent}. Make it first."
            )
        if not os.access(target.parent, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write {path}: its folder is read-only. Choose another.")
    return target


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes.

    `inputs` are the files that the output was made from, which it may never replace.
    """
    target = check_writable(path, inputs)
    scratch = target.with_name(f".{secrets.token_hex(6)}.part")
    with _writing(path):
        try:
            scratch.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, scratch)
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def write(path: PathLike, content: str | bytes, inputs: Iterable[PathLike] = ()) -> None:
    """Write the whole of `content` to `path`, or leave `path` as it was."""
    with replacing(path, inputs) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def read_document(path: PathLike, kind: str, newest: int, *also: str) -> dict[str, Any]:
    """Read a JSON document of ours, checking its `format` and that it is of `kind`, or `also`."""
    try:
        document = json.loads(located(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not text in UTF-8 or UTF-16. Give an Evenhand {kind} file, saved as UTF-8."
        ) from error
    except (ValueError, RecursionError) as error:
        blank = isinstance(error, json.JSONDecodeError) and not error.doc.strip()
        cause = "is empty. Give" if blank else f"is not valid JSON ({error}).\nCorrect it, or give"
        raise InputError(f"{path} {cause} the {kind} file that Evenhand wrote.") from error
    if not isinstance(document, dict) or document.get("kind") not in (kind, *also):
        raise InputError(f'{path} is not an Evenhand {kind} file: its "kind" is not "{kind}".')
    version = document.get("format")
    if not isinstance(version, int | float) or version < 1:
        raise InputError(f'"format" in {path} must be a number without quotes, like {newest}.')
    if version > newest:
        raise InputError(
            f"{path} has format {version}, and this version of Evenhand reads "
            f"{kind} files up to format {newest}. Upgrade Evenhand."
        )
    return document
