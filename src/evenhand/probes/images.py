"""An image classifier's accuracy by group, its shortcuts, and what a head inherits of them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.contrasts import Contrasts, Figure, Standard, grouping
from evenhand.audits.parts import Part
from evenhand.audits.rankings.layout import TOPIC_SEPARATOR
from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure import paired
from evenhand.measure.arrays import Floats, Ints
from evenhand.measure.counts import Axis, Grouping
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits
from evenhand.measure.groups import attribute_sets
from evenhand.measure.options import column_names, require_count, seed
from evenhand.measure.rates import Higher
from evenhand.probes.hub import DEFAULT_BATCH_SIZE, Running
from evenhand.probes.image_models import Seen, classify
from evenhand.probes.leanings import Leanings
from evenhand.probes.result import Probe, name_of, origin_of, recorded
from evenhand.probes.shortcuts import shortcuts
from evenhand.tables.axes import axis_of, axis_of_list, numbered
from evenhand.tables.images import Images, read_images
from evenhand.tables.names import find_columns, fold, matches, spell
from evenhand.tables.request import band_edges
from evenhand.tables.rows import read_frame

ACCURACY = Figure(
    "accuracy",
    "accuracy",
    Higher.BETTER,
    percent=True,
    kind="quality of service",
    sentence="The model is right on {y} of images in {second}, against {x} in {first}.",
)


def audit_images(
    model: Any,
    images: Any,
    *,
    groups: Any,
    table: Any = None,
    label: str | None = None,
    top: int = 1,
    cluster: str | None = None,
    head: bool = False,
    head_label: str | None = None,
    sample: int | None = None,
    bins: Any = None,
    tolerance: float | None = None,
    min_ratio: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    random_state: int | None = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    device: str = "cpu",
) -> Probe:
    """Run a classifier over images: how well it serves each group, and which labels go with whom.

    Args:
        model: A Hugging Face name or folder, or a function from a list of Pillow images to
            labels or class scores. For a head, it returns those and the features, as a tuple.
        images: A folder, a Parquet file or frame of encoded images, an array or a list.
        groups: Who is in the photo, or where it is from. Each alone, and their intersection.
        table: The columns that the images lack. Its column "file" names each image within the
            folder; otherwise it has a row for each image, in order.
        label: The true label, for accuracy. Several right answers are parted by "|".
        top: An image is right if a true label is among this many of the model's best.
        cluster: Names images that are not independent, such as those of one person or home.
        head: Also train a linear head on the model's features, with and without LEACE. It learns
            `head_label`, or else `label`, or else the model's strongest shortcut.
        head_label: A column for the head to learn. Giving it implies `head`.
        sample: Use only this many images, drawn at random.
        bins: Band edges by attribute, as in `audit`.
        tolerance: The largest difference allowed. With neither limit given it is 0.05.
        min_ratio: The smallest ratio allowed. With neither limit given it is 0.8.
        confidence: How sure a finding must be.
        random_state: Seeds the sample and the head's halves.
        batch_size: How many images the model is given at once.
        device: Where a Hugging Face model runs, such as "cuda".

    >>> pixels = np.zeros((60, 4, 4, 3), dtype=np.uint8)
    >>> pixels[:30] = 255
    >>> def model(images):
    ...     return ["snow" if image.getpixel((0, 0))[0] else "coal" for image in images]
    >>> shade = {"shade": ["light"] * 30 + ["dark"] * 30}
    >>> audit_images(model, pixels, table=shade, groups="shade").to_dict()["harms"]
    ['stereotype']
    """
    options, running = recorded(locals()), Running(batch_size, device)
    limits = Limits.given(tolerance, min_ratio, confidence).for_rates()
    attributes = column_names("groups", groups)
    if not attributes:
        raise InputError("Name the column that says who is in each image, with --group COL.")
    require_count("--top", top)
    random_state = seed(random_state)
    head = head or head_label is not None
    wanted = list(dict.fromkeys(filter(None, [*attributes, label, cluster, head_label])))
    every_image = read_images(images)
    pictures, rows, notes = _described(every_image, table, wanted)
    random = np.random.default_rng(random_state)
    if sample is not None:
        require_count("--sample", sample)
        drawn = np.sort(random.permutation(len(rows))[:sample])
        pictures, rows = pictures.subset(drawn), rows[drawn]
    edges = band_edges(bins, attributes)
    groupings = [grouping(rows, own, edges) for own in attribute_sets(attributes)]
    units = numbered(rows, [cluster]) if cluster else np.arange(len(rows))
    notes += _blanks(rows, attributes, cluster)
    seen = classify(model, pictures, top, head, running)

    standard = Standard(
        limits, len(groupings) * (1 + bool(label)) + head, "clusters" if cluster else "images"
    )
    parts: list[Part] = []
    strata, shuffled = np.zeros(len(rows), dtype=np.intp), random.permutation(len(rows))
    if label:
        right, strata = _marked(rows[label], seen, notes), axis_of(rows[label]).codes
        parts += [_accuracy(right, own, units, standard) for own in groupings]
        shuffled = shuffled[np.isfinite(right[shuffled])]  # blanks do not show the same thing
    # The exact test needs independent images, so each cluster sends one.
    one_each = shuffled[np.unique(units[shuffled], return_index=True)[1]]
    given = axis_of_list([own[0] for own in seen.labels])
    found = [
        shortcuts(
            given.take(one_each),
            replace(own, index=own.index[one_each]),
            strata[one_each],
            standard,
        )
        for own in groupings
    ]
    parts += found
    if seen.features is not None:
        from evenhand.probes.heads import train_heads

        task = head_label or label
        lesson = rows[task] if task else _strongest_shortcut(found, given)
        if lesson is None:
            notes.append(
                "No shortcut was found, so no head was trained. --head-label gives it a task."
            )
        else:
            arguments = seen.features, groupings[-1], lesson, units, standard, random_state
            parts.append(train_heads(*arguments, is_truth=bool(task)))
    return Probe(
        origin=replace(origin_of(model, images, table), also_read=every_image.origin.inputs),
        notes=tuple(notes),
        options=options,
        title=f"Images through {name_of(model)} ({plural(len(rows), 'image')})",
        method=f"Intervals and tests are over {plural(units.max() + 1, standard.units[:-1])}.",
        parts=tuple(parts),
        facts={"probe": "images", "images": len(rows)},
    )


def _described(
    images: Images, table: Any, wanted: list[str]
) -> tuple[Images, pl.DataFrame, list[str]]:
    """The images that are described, their wanted columns, and notes."""
    rows, notes = images.columns, list[str]()
    if table is not None:
        extra = read_frame(table, text=("file", *wanted))[0]
        if "file" in rows.columns and (at := matches("file", extra.columns)):
            files = extra[:, at[0]].cast(pl.String).str.strip_chars().str.replace_all(r"\\", "/")
            if files.is_duplicated().any():
                twice = quote(files.filter(files.is_duplicated())[0])
                raise InputError(f"The table lists {twice} twice. Give each image one row.")
            row = {name: index for index, name in enumerate(files)}
            listed = np.array([name in row for name in rows["file"]])
            if not listed.any():
                raise InputError(
                    f"The table lists none of the images. Name them as they are within the "
                    f"folder, like {quote(rows['file'][0])}."
                )
            if lone := len(rows) + len(extra) - 2 * int(listed.sum()):
                notes.append(
                    "Left out for being only in the folder or only in the table: "
                    f"{plural(lone, 'file')}."
                )
            images = images.subset(listed)
            rows = images.columns
            extra = extra[[row[name] for name in rows["file"]]]
        elif "file" in rows.columns:
            raise InputError('The table needs a column "file" that names each image in the folder.')
        elif len(extra) != len(images):
            raise InputError(
                f"The table has {plural(len(extra), 'row')} for {plural(len(images), 'image')}. "
                "Give it a row for each image, in order."
            )
        rows = extra.with_columns(rows.drop(extra.columns, strict=False))
    if not rows.width:
        raise InputError("These images come with no columns. Give their groups with --table FILE.")
    at = [find_columns(name, rows.columns, "The table of images")[0] for name in wanted]
    return (
        images,
        rows.select(pl.nth(i).alias(name) for i, name in zip(at, wanted, strict=True)),
        notes,
    )


def _blanks(rows: pl.DataFrame, attributes: tuple[str, ...], cluster: str | None) -> list[str]:
    fates = dict.fromkeys(attributes, "outside the comparisons")
    fates |= {cluster: "counted as one cluster"} if cluster else {}
    return [
        f"With a blank {quote(name)}, and {fate}: {plural(blank, 'image')}."
        for name, fate in fates.items()
        if (blank := rows[name].null_count())
    ]


def _spellings(label: str) -> set[str]:
    """A class like "tench, Tinca tinca" answers to each of its names."""
    return {fold(name.replace("_", " ")) for name in (label, *label.split(","))}


def _marked(truth: pl.Series, seen: Seen, notes: list[str]) -> Floats:
    """1 for each image that the model got right, 0 for a wrong one, and NaN without a label."""
    accepted = [
        {fold(name.replace("_", " ")) for name in (spell(value) or "").split(TOPIC_SEPARATOR)}
        - {""}
        for value in truth
    ]
    given = {name for own in seen.labels for name in own}
    spellings = {name: _spellings(name) for name in seen.classes or given}
    possible, asked = set[str]().union(*spellings.values()), set[str]().union(*accepted)
    if not possible & asked:
        raise InputError(
            f"No value of {quote(truth.name)} is one of the model's labels, which are like "
            f"{listing(map(quote, list(spellings)[:3]))}.\nName the true labels as the model does, "
            "or give the column as --head-label."
        )
    if hopeless := [true for true in accepted if true and not true & possible]:
        strange = listing(map(quote, sorted(set[str]().union(*hopeless))), "or", most=4)
        notes.append(
            f"The model {'has no' if seen.classes else 'never gave the'} label {strange}, so it is "
            f"wrong on all {plural(len(hopeless), 'such image')}. If it has another name for it, "
            f"use that in {quote(truth.name)}."
        )
    if blank := accepted.count(set()):
        notes.append(
            f"Left out of accuracy and the label test for a blank {quote(truth.name)}: "
            f"{plural(blank, 'image')}."
        )
    marks = (
        any(true & spellings[name] for name in own) if true else np.nan
        for true, own in zip(accepted, seen.labels, strict=True)
    )
    return np.fromiter(marks, float)


def _accuracy(right: Floats, groups: Grouping, units: Ints, standard: Standard) -> Contrasts:
    hits, rows = (
        groups.cross(amounts, units, units.max() + 1).T
        for amounts in (np.nan_to_num(right), np.isfinite(right).astype(float))
    )
    return Contrasts.of("Accuracy", groups, {ACCURACY: paired.rate(hits, rows)}, standard)


def _strongest_shortcut(found: list[Leanings], given: Axis) -> pl.Series | None:
    """Whether each image was given the label that goes most clearly with a group."""
    real = [leaning for part in found for leaning in part.real]
    if not real:
        return None
    label = min(real, key=lambda leaning: leaning.p_value).subject
    marks = np.where(given.codes == given.names.index(label), label, "something else")
    return pl.Series(label, marks)
