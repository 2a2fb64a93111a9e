"""Images from arrays, folders or Parquet files, decoded only when a batch asks for them."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from evenhand.errors import InputError, listing, nearest, plural, quote, require, unknown
from evenhand.measure.arrays import Ints, off_device
from evenhand.progress import working
from evenhand.storage import located
from evenhand.tables import files
from evenhand.tables.frames import to_series
from evenhand.tables.sample import Sample
from evenhand.tables.sources import Origin

if TYPE_CHECKING:
    from PIL.Image import Image

Pixels = NDArray[np.uint8]

MOST_PIXELS = 80_000_000
_ENDINGS = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".ppm",
    ".pgm",
}
#: Photographs that cannot be decoded. To skip them would leave out the owners of some cameras.
_UNREADABLE = {".heic", ".heif", ".avif", ".jxl", ".jp2"}
# Pillow would hand some other formats, such as PostScript, to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
_KINDS = "an array (n, height, width, 3), a folder, a Parquet file, or a list of files or bytes"


@dataclass(frozen=True, eq=False, repr=False)
class Images:
    """Images in a fixed order. `read_images` makes them."""

    #: An array of pixels, or a sequence of paths, encoded bytes, arrays or Pillow images.
    items: Any
    #: Which of the items these are.
    rows: Ints
    #: The height and width that `take` gives. Other images are scaled, and cropped at the centre.
    size: tuple[int, int]
    #: What else is known of each image: a table's other columns, or its "file" and "folder".
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    origin: Origin = field(default_factory=Origin)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Images({len(self):,} of {self.size[0]} x {self.size[1]} pixels)"

    def subset(self, rows: ArrayLike) -> "Images":
        """Some of the images, by position or by a mask. Nothing is decoded or copied."""
        at = np.arange(len(self))[np.asarray(rows)]
        columns = self.columns[at] if self.columns.width else self.columns
        return replace(self, rows=self.rows[at], columns=columns)

    def labels(self, y: Any) -> Any:
        """The column that `y` names, or else `y` itself."""
        return self.column(y) if isinstance(y, str) else y

    def column(self, name: str) -> pl.Series:
        """One of `columns`."""
        if name not in self.columns.columns:
            raise unknown("The images have no column", name, self.columns.columns)
        return self.columns[name]

    def with_columns(self, **columns: Any) -> "Images":
        """The same images with more known of each, as in `with_columns(race=races)`."""
        for name, values in columns.items():
            if len(values) != len(self):
                raise InputError(f"{name} has {len(values):,} values for {len(self):,} images.")
        added = [to_series(values, name).alias(name) for name, values in columns.items()]
        kept = [series for series in self.columns if series.name not in columns]
        return replace(self, columns=pl.DataFrame([*kept, *added]))

    def open(self, position: int) -> "Image":
        """One image at its own size, upright and in RGB, as a Pillow image."""
        row = int(self.rows[position])
        return _decode(self.items[row], row)

    def take(self, positions: ArrayLike) -> Pixels:
        """Some images as one array of shape (n, height, width, 3)."""
        at = np.asarray(positions, dtype=np.intp)
        if self._ready:
            return _rgb(self.items[self.rows[at]])
        require("PIL", "torch", "pillow")
        from PIL import ImageOps

        batch = np.empty((len(at), *self.size, 3), dtype=np.uint8)
        for slot, position in enumerate(at):
            image, wanted = self.open(position), self.size[::-1]
            batch[slot] = np.asarray(image if image.size == wanted else ImageOps.fit(image, wanted))
        return batch

    def batches(self, size: int = 256) -> Iterator[Pixels]:
        """Every image, in order, so many at a time."""
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))

    def decoded(self) -> "Images":
        """The same images, decoded once into a scratch file, for work that reads them often."""
        if self._ready:
            return self
        with TemporaryFile() as file:
            with working("Reading images", -(-len(self) // 64)) as batch_done:
                for batch in self.batches(64):
                    file.write(batch.tobytes())
                    batch_done()
            file.flush()
            pixels = np.memmap(file, np.uint8, "r", shape=(len(self), *self.size, 3))
        # The file has no name, and its space is freed when the mapping is.
        return replace(self, items=np.asarray(pixels), rows=np.arange(len(self)))

    @property
    def _ready(self) -> bool:
        return isinstance(self.items, np.ndarray) and self.items.shape[1:3] == self.size


def read_images(
    source: Any, size: int | tuple[int, int] | None = None, column: str | None = None
) -> Images:
    """Open images without decoding them.

    `source` is an array (bytes, or floats from 0 to 1; colour or grey), a .npy file, a folder
    (searched at any depth, in order of name), a Parquet file or a frame with encoded images in
    `column` (by default, the only such column), or a list of paths, bytes or Pillow images.
    `size` is a side or (height, width); by default it is the first image's.

    >>> images = read_images(np.zeros((5, 8, 8), dtype=np.uint8))
    >>> [batch.shape for batch in images.batches(3)]
    [(3, 8, 8, 3), (2, 8, 8, 3)]
    """
    images = source if isinstance(source, Images) else _open(source, column)
    if size is None:
        return images
    sides = tuple(size) if isinstance(size, Sequence) else (size, size)
    whole = all(isinstance(side, int | np.integer) and side > 0 for side in sides)
    if len(sides) != 2 or not whole or sides[0] * sides[1] > MOST_PIXELS:
        raise InputError(f"size must be a side or (height, width), like 64; it is {quote(size)}.")
    return replace(images, size=(int(sides[0]), int(sides[1])))


def _open(source: Any, column: str | None) -> Images:
    columns, origin = pl.DataFrame(), Origin()
    if isinstance(source, str | os.PathLike):
        items, columns, origin = _from_path(located(source), column)
    elif Sample.is_frame(source):
        items, columns = _from_frame(Sample(source).polars(), column, "The frame")
    elif isinstance(source, pl.Series | list | tuple):
        items = source
    elif isinstance(source, bytes) or type(source).__module__.startswith("PIL."):
        items = [source]
    else:
        items = np.asarray(off_device(source))
        if items.ndim == 1 and items.dtype.kind in "OU":
            items = items.tolist()
        elif items.ndim == 3 and items.shape[2] in (3, 4) and items.shape[1] > 4:
            # One colour image is likelier than many grey slivers.
            items = items[None]
    if isinstance(items, np.ndarray):
        _check_shape(items.shape)
    if not len(items):
        raise InputError(f"There are no images. Give {_KINDS}.")
    shape = items.shape[1:3] if isinstance(items, np.ndarray) else _decode(items[0], 0).size[::-1]
    return Images(items, np.arange(len(items)), (shape[0], shape[1]), columns, origin)


def _from_path(path: Path, column: str | None) -> tuple[Any, pl.DataFrame, Origin]:
    if not path.exists():
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"There is no file or folder {path}.{nearest(path.name, beside[:5000])}")
    if path.is_dir():
        return _from_folder(path)
    origin = Origin.of_files(str(path), [path])
    try:
        if files.is_parquet(path):
            return *_from_frame(pl.read_parquet(path, glob=False), column, str(path)), origin
        if path.suffix.lower() == ".npy":
            return np.load(path, mmap_mode="r", allow_pickle=False), pl.DataFrame(), origin
    except InputError:
        raise
    except (OSError, ValueError, EOFError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    return [path], pl.DataFrame({"file": [path.name]}), origin


def _from_folder(folder: Path) -> tuple[list[Path], pl.DataFrame, Origin]:
    visible = sorted(file.relative_to(folder) for file in _walk(folder, ()))
    found = [file for file in visible if file.suffix.lower() in _ENDINGS]
    converted = {file.with_suffix("") for file in found}
    if others := [
        file
        for file in visible
        if file.suffix.lower() in _UNREADABLE and file.with_suffix("") not in converted
    ]:
        raise InputError(
            f"{folder} holds {plural(len(others), 'image')} in a format that cannot be read, such "
            f"as {others[0]}. Convert them to JPEG or PNG."
        )
    if not found:
        raise InputError(f"{folder} holds no images ({listing(sorted(_ENDINGS), 'or')}).")
    columns = {
        "file": [file.as_posix() for file in found],
        "folder": [file.parts[0] if len(file.parts) > 1 else None for file in found],
    }
    paths = [folder / file for file in found]
    return paths, pl.DataFrame(columns), Origin(str(folder), also_read=tuple(map(str, paths)))


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """The files that are not hidden. Links are followed, but not back to a folder above."""
    if (real := folder.resolve()) not in above:
        for entry in folder.glob("[!.]*"):
            if entry.is_dir():
                yield from _walk(entry, (*above, real))
            elif entry.is_file():
                yield entry


def _from_frame(frame: pl.DataFrame, column: str | None, name: str) -> tuple[Any, pl.DataFrame]:
    encoded = {}
    for series in frame.iter_columns():
        # Hugging Face's data sets keep each image as {"bytes": ..., "path": ...}.
        nested = series.dtype == pl.Struct and "bytes" in series.struct.fields
        if nested or series.dtype == pl.Binary:
            encoded[series.name] = series.struct.field("bytes") if nested else series
    if not encoded:
        raise InputError(f"{name} has no column of encoded images (bytes). Give {_KINDS}.")
    if column is None and len(encoded) > 1:
        raise InputError(
            f"{name} has images in {listing(map(quote, encoded))}. Name one with column=."
        )
    if column is not None and column not in encoded:
        raise unknown(f"{name} has no column of images called", column, encoded)
    return encoded[column or next(iter(encoded))], frame.drop(encoded)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) == 3 or (len(shape) == 4 and shape[3] in (1, 3, 4)):
        if 0 not in shape[1:]:
            return
    elif len(shape) == 4 and shape[1] in (1, 3):
        raise InputError(
            f"The images have shape {shape}, with the channels first. Put them last, as with "
            "images.transpose(0, 2, 3, 1)."
        )
    raise InputError(f"The images have shape {shape}. Give {_KINDS}.")


def _rgb(batch: NDArray[Any]) -> Pixels:
    """A batch of pixels as bytes in three channels."""
    if batch.dtype != np.uint8:
        kind = batch.dtype.kind
        top = 1 if kind in "fb" else 255
        if kind not in "fbiu" or not ((batch >= 0) & (batch <= top)).all():
            raise InputError(
                "Pixels must be whole numbers from 0 to 255, or floats from 0 to 1, and these "
                f"{batch.dtype} values are not. If they run to 255, use images.astype('uint8')."
            )
        batch = np.rint(batch * (255 / top)).astype(np.uint8)
    if batch.ndim == 3:
        batch = batch[..., None]
    return batch.repeat(3, axis=3) if batch.shape[3] == 1 else batch[..., :3]


def _decode(item: Any, row: int) -> "Image":
    require("PIL", "torch", "pillow")
    from PIL import Image, ImageOps, UnidentifiedImageError

    if isinstance(item, np.ndarray):
        _check_shape((1, *item.shape))
        return Image.fromarray(_rgb(item[None])[0])
    if isinstance(item, Image.Image):
        return _in_rgb(ImageOps.exif_transpose(item))
    if not isinstance(item, bytes | str | os.PathLike):
        held = "blank" if item is None else f"a {type(item).__name__}"
        raise InputError(f"Image {row:,} (counting from 0) is {held}. Give {_KINDS}.")
    name = f"image {row:,} (counting from 0)" if isinstance(item, bytes) else str(item)
    try:
        with Image.open(
            io.BytesIO(item) if isinstance(item, bytes) else item, "r", _FORMATS
        ) as raw:
            if raw.width * raw.height > MOST_PIXELS:
                raise ValueError(f"it has more than {MOST_PIXELS:,} pixels, which is the limit")
            image = ImageOps.exif_transpose(raw)
    except UnidentifiedImageError as error:
        raise InputError(f"Cannot read {name}: it is not an image. Remove it.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {name}: {error}. Replace or remove it.") from error
    return _in_rgb(image)


def _in_rgb(image: "Image") -> "Image":
    from PIL import Image

    if image.mode[0] in "IF":  # deep grey, which convert() would clip to white or black
        grey = np.asarray(image)
        deep = image.mode.startswith("I;16") or (image.mode == "I" and grey.max() > 255)
        return Image.fromarray(_rgb((grey >> 8 if deep else grey)[None])[0])
    return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
