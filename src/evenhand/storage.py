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


@contextmanager
def replacing(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes.

    `inputs` are the files that the output was made from, which it may never replace.
    """
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        if target.exists():
            if any(Path(source).exists() and target.samefile(source) for source in inputs):
                raise InputError(f"{path} is the input. Choose another name for the output.")
            if not target.is_file():
                raise InputError(f"Cannot write {path}: it is not a file. Give a file name.")
            if not os.access(target, os.W_OK):
                raise InputError(f"Cannot write {path}: it is read-only. Choose another name.")
        scratch.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, scratch)
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write(path: PathLike, content: str | bytes, inputs: Iterable[PathLike] = ()) -> None:
    """Write the whole of `content` to `path`, or leave `path` as it was."""
    with replacing(path, inputs) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def read_document(path: PathLike, kind: str, newest: int, *also: str) -> dict[str, Any]:
    """Read a JSON document of ours, checking its `format` and that it is of `kind`, or `also`."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}).") from error
    if not isinstance(document, dict) or document.get("kind") not in (kind, *also):
        raise InputError(f'{path} is not an Evenhand {kind} file: its "kind" is not "{kind}".')
    if document.get("format") not in range(1, newest + 1):
        raise InputError(
            f"{path} has format {document.get('format')}, and this version of Evenhand reads "
            f"{kind} files up to format {newest}. Upgrade Evenhand."
        )
    return document
