"""Rows in the very form that a model was given before, with some columns replaced."""

from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from evenhand.tables.frames import as_kind
from evenhand.tables.models import Model
from evenhand.tables.names import spell
from evenhand.tables.sample import Sample

_ROWS_TO_TRY = 100


def with_columns(sample: Sample, columns: Mapping[str, pl.Series]) -> Sample:
    """A copy with new values. Each column keeps its type, unless whole numbers gain fractions."""
    named = {sample.name(name): values for name, values in columns.items()}
    if sample.kind == "numpy":
        types = [values.to_numpy().dtype for values in named.values()]
        edited = sample.native.astype(np.result_type(sample.native.dtype, *types))
        for name, values in named.items():
            edited[:, sample.position(name)] = values.to_numpy()
    elif sample.kind == "pandas":
        edited = sample.native.copy()
        for name, values in named.items():
            title = edited.columns[sample.position(name)]
            edited[title] = _for_pandas(values, edited[title])
    else:
        new = pl.DataFrame([values.alias(name) for name, values in named.items()])
        other = nw.from_native(new if sample.kind == "polars" else new.to_arrow(), eager_only=True)
        frame = nw.from_native(sample.native, eager_only=True)
        edited = frame.with_columns(*other.iter_columns()).to_native()
    result = Sample(edited)
    result.names = sample.names
    return result


def _for_pandas(values: pl.Series, old: Any) -> Any:
    pandas = import_module("pandas")
    if old.dtype.kind in "iufb":
        new = pandas.Series(values.to_numpy(), index=old.index)
        return new if values.dtype.is_float() else new.astype(old.dtype)
    # Categories and objects were read as text, so each is turned back into what it was.
    held = old.cat.categories if old.dtype == "category" else old.dropna().unique()
    originals = {spell(value): value for value in held}
    restored = [originals.get(spell(value), value) for value in values.to_list()]
    new = pandas.Series(restored, index=old.index, dtype=object)
    if old.dtype == "category":
        unseen = new[~new.isin(held)].dropna().unique()
        return new.astype(old.cat.add_categories(unseen).dtype if len(unseen) else old.dtype)
    return new.astype(old.dtype)


def as_model_takes(rows: Sample, model: Model) -> Sample:
    """Rows that Evenhand read itself, in the kind of frame that a model takes.

    Most take pandas, and LightGBM needs its text as categories. The rows stay in Polars if pandas
    is not installed, or the model fails on both.
    """
    for categorical in (False, True):
        with suppress(Exception):
            model.outputs(_in_pandas(rows.native.head(_ROWS_TO_TRY), categorical))
            return _in_pandas(rows.native, categorical)
    return rows


def _in_pandas(rows: pl.DataFrame, categorical: bool) -> Sample:
    text = rows.select(pl.col(pl.String)).columns if categorical else []
    return Sample(as_kind(rows, "pandas").astype(dict.fromkeys(text, "category")))
