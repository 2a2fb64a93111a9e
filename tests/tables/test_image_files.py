import io

import numpy as np
import polars as pl
import pytest
from PIL import Image

from evenhand import InputError
from evenhand.tables.images import read_images

PIXELS = np.random.default_rng(0).integers(256, size=(4, 6, 8, 3), dtype=np.uint8)


def png(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def whole(images):
    return np.concatenate(list(images.batches(3)))


@pytest.fixture
def folder(tmp_path):
    for name, pixels in zip(["a/1.png", "a/2.PNG", "b/c/1.png", "z.png"], PIXELS, strict=True):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(png(pixels))
    (tmp_path / "a" / "._1.png").write_bytes(b"left by macOS")
    (tmp_path / "notes.txt").write_text("not an image")
    return tmp_path


def test_every_kind_of_source_gives_the_same_pixels(folder):
    encoded = [png(pixels) for pixels in PIXELS]
    pl.DataFrame({"image": encoded, "n": range(4)}).write_parquet(folder / "plain.parquet")
    nested = [{"bytes": item, "path": None} for item in encoded]
    np.save(folder / "pixels.npy", PIXELS)
    sources = [
        *(PIXELS, PIXELS / 255, PIXELS.astype(int), list(PIXELS), encoded, folder),
        *(folder / "plain.parquet", folder / "pixels.npy", pl.DataFrame({"image": nested})),
        [Image.fromarray(pixels) for pixels in PIXELS],
        [str(folder / name) for name in read_images(folder).column("file")],
    ]
    for source in sources:
        assert np.array_equal(whole(read_images(source)), PIXELS)


def test_a_subset_keeps_its_columns_in_step(folder):
    images = read_images(folder).with_columns(n=np.arange(4)).subset([3, 2, 0]).subset([1, 2])
    assert images.columns.rows() == [("b/c/1.png", "b", 2), ("a/1.png", "a", 0)]
    assert np.array_equal(whole(images), PIXELS[[2, 0]])


def test_a_file_is_read_only_when_its_batch_is(folder):
    (folder / "z.png").write_bytes(png(PIXELS[3])[:60])
    images = read_images(folder)
    assert np.array_equal(images.take([0, 1, 2]), PIXELS[:3])
    with pytest.raises(InputError, match=r"Cannot read .*z\.png"):
        images.take([3])


def test_other_sizes_are_cropped_at_the_centre_and_not_squeezed():
    wide = np.zeros((8, 40, 3), dtype=np.uint8)
    wide[:, 8:32] = 200
    assert (read_images([png(wide)], size=4).take([0]) == 200).all()


def test_photographs_are_turned_upright_and_deep_grey_is_not_clipped():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(
        whole(read_images([png(PIXELS[0], exif=exif)]))[0], np.rot90(PIXELS[0], -1)
    )
    assert (whole(read_images([png(np.full((2, 2), 100 * 256, dtype=np.uint16))])) == 100).all()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (PIXELS.transpose(0, 3, 1, 2), "channels first"),
        (PIXELS.astype(float), "floats from 0 to 1"),
        (np.zeros((3, 4)), r"shape \(3, 4\)"),
        ([], "no images"),
        ([png(PIXELS[0]), None], "Image 1 .* is blank"),
        ([b"text"], "not an image"),
        (pl.DataFrame({"a": [1]}), "no column of encoded images"),
        (pl.DataFrame({"a": [b""], "b": [b""]}), "Name one with column="),
        ("no/such/folder", "no file or folder"),
    ],
)
def test_what_is_not_images_is_refused_with_its_cause(source, message):
    with pytest.raises(InputError, match=message):
        whole(read_images(source))


def test_linked_folders_are_followed_but_not_in_a_circle(tmp_path):
    for folder in ("photos/face", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(tmp_path / folder / "one.png")
    (tmp_path / "photos/face/rare").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "photos")
    found = read_images(tmp_path / "photos").column("file").to_list()
    assert found == ["face/one.png", "face/rare/one.png"]


def test_one_image_is_one_image_at_any_depth_of_grey():
    grey = np.full((8, 8), 107)
    for one in (
        np.dstack([grey] * 3),
        Image.fromarray(np.float32(grey / 255)),
        Image.fromarray(np.int32(grey)),
        Image.fromarray(np.uint16(grey * 257)),
    ):
        images = read_images(one)
        assert (len(images), np.unique(images.take([0])).tolist()) == (1, [107])
