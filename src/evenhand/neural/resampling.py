"""Each row's chance of being drawn, and the pictures that show what that does to a batch."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from evenhand.errors import InputError, plural, require
from evenhand.measure.arrays import Floats, Ints
from evenhand.report import charts, figures
from evenhand.report.blocks import Chart, Grid, Picture, Report, Section, Text
from evenhand.report.result import Result
from evenhand.tables.axes import axis_of
from evenhand.tables.frames import to_series
from evenhand.tables.images import Images, read_images

#: An effective sample below this share of the rows has collapsed onto a few of them.
COLLAPSED = 0.01
_ACROSS, _DOWN, _SIDE = 6, 4, 64


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Resampling(Result):
    """The chances of drawing some rows. They sum to 1."""

    kind: ClassVar[str] = "resampling"
    probabilities: Floats
    #: Where each row stands in the data that was given.
    rows: Ints
    #: How many rows that data has. For a detector they include the other class.
    among: int
    #: The effective sample size of each epoch, if these chances come from training.
    history: Sequence[float] = ()
    pictures: Sequence[Picture] = ()
    #: Each row's file, where the images came from files.
    files: Sequence[str] = ()

    @classmethod
    def of(cls, probabilities: Floats) -> Self:
        """Chances for every row of the data."""
        count = len(probabilities)
        return cls(probabilities=probabilities, rows=np.arange(count), among=count)

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    @property
    def effective_size(self) -> float:
        """How many rows, drawn evenly, would give as varied a sample."""
        return effective_size(self.probabilities)

    @property
    def collapsed(self) -> bool:
        return self.effective_size < COLLAPSED * len(self.rows)

    def draw(self, count: int, random_state: int | np.random.Generator | None = None) -> Ints:
        """Draw rows in random order. Each comes as often as its chance says, to within one.

        Each call draws afresh, in a sequence that is the same in every run.
        """
        random = self._random if random_state is None else np.random.default_rng(random_state)
        marks = (np.arange(count) + random.random()) / count
        drawn = np.searchsorted(np.cumsum(self.probabilities)[:-1], marks, side="right")
        return random.permutation(self.rows[drawn])

    def shares(self, groups: Any) -> dict[str | None, tuple[float, float]]:
        """Each group's share of the rows, and of the draws, given a group for each row."""
        axis = axis_of(to_series(groups, "groups"))
        if len(axis.codes) == len(self.rows):
            codes = axis.codes
        elif len(axis.codes) == self.among:
            codes = axis.codes[self.rows]
        else:
            raise InputError(f"There are {len(self.rows):,} rows but {len(axis.codes):,} groups.")
        before, after = np.bincount(codes) / len(codes), np.bincount(codes, self.probabilities)
        return {axis.names[k]: (float(before[k]), float(after[k])) for k in np.unique(codes)}

    def with_pictures(self, images: Any, random_state: int | None = None) -> Self:
        """The same result, with sheets of the images in its report."""
        images = read_images(images, _SIDE)
        if len(images) != self.among:
            raise InputError(f"There are {self.among:,} rows but {len(images):,} images.")
        random, count = (
            np.random.default_rng(random_state or 0),
            min(_ACROSS * _DOWN, len(self.rows)),
        )
        ranked = self.rows[np.argsort(self.probabilities, kind="stable")]
        sheets = {
            "normal_batch": ("A normal batch", random.choice(self.rows, count, replace=False)),
            "debiased_batch": ("A debiased batch", self.draw(count, random)),
            "least_sampled": ("Drawn least often", ranked[:count]),
            "most_sampled": ("Drawn most often", ranked[::-1][:count]),
        }
        pictures = [Picture(n, title, _sheet(images, rows)) for n, (title, rows) in sheets.items()]
        files = images.columns["file"][self.rows].to_list() if "file" in images.columns else ()
        return replace(self, pictures=pictures, files=files)

    def content(self) -> dict[str, Any]:
        return {
            "n": len(self.rows),
            "effective_size": self.effective_size,
            "effective_size_by_epoch": list(self.history),
            "collapsed": self.collapsed,
            "lowest_probability": float(self.probabilities.min()),
            "highest_probability": float(self.probabilities.max()),
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        files = {"file": self.files} if self.files else {}
        return {"row": self.rows.tolist(), "probability": self.probabilities.tolist(), **files}

    def describe(self, full: bool) -> Report:
        count = len(self.rows)
        headline = (
            f"Drawing from these {plural(count, 'example')} is as varied as drawing evenly from "
            f"{self.effective_size:,.0f}. The sampling has "
            f"{'' if self.collapsed else 'not '}collapsed."
        )
        low, high = (figures.number(count * f(self.probabilities), 2) for f in (np.min, np.max))
        spread = f"Each is drawn from {low} to {high} times as often as in even sampling."
        if self.collapsed:
            spread += " A model would learn a few of them by heart."
        sections = [Section("Chances of being drawn", [Text(spread), *[self._histogram()] * full])]
        if full and self.pictures:
            advice = Text(
                "Rare and hard is not always a group: look for wrong labels too. The result's "
                "table gives each image's chance, with its file.",
                "aside",
            )
            sections += [
                Section("Batches", [Grid(self.pictures[:2])]),
                Section("The two ends", [Grid(self.pictures[2:]), advice]),
            ]
        return Report("Resampling", headline, None, sections)

    def _histogram(self) -> Chart:
        times = self.probabilities * len(self.rows)
        counts, edges = np.histogram(times, 30, (0, times.max()))
        bars = [
            {"from": low, "to": high, "rows": count}
            for low, high, count in zip(edges[:-1], edges[1:], counts.tolist(), strict=True)
        ]
        ticks = [0, *(10**power for power in range(len(str(counts.max()))))]
        encoding = {
            "x": charts.field("from", title="Times as often as in even sampling", bin="binned"),
            "x2": {"field": "to"},
            "y": charts.field(
                "rows", title="Rows", scale={"type": "symlog"}, axis={"values": ticks}
            ),
        }
        body = {"width": 360, "height": 200, **charts.mark("bar", encoding, color=charts.BLUE)}
        return charts.chart("probabilities", "Sampling probabilities", bars, body)


def effective_size(probabilities: Floats) -> float:
    return float(1 / np.square(probabilities).sum())


def _sheet(images: Images, rows: Ints) -> bytes:
    require("PIL", "torch", "pillow")
    from PIL import Image

    step = _SIDE + 2
    sheet = Image.new("RGB", (_ACROSS * step, math.ceil(len(rows) / _ACROSS) * step), "white")
    for slot, pixels in enumerate(images.take(rows)):
        sheet.paste(Image.fromarray(pixels), (slot % _ACROSS * step, slot // _ACROSS * step))
    sheet.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
