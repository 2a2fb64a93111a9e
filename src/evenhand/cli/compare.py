"""The command that tries every fix."""

from dataclasses import replace
from typing import Annotated

import evenhand
from evenhand.cli import options as o
from evenhand.cli.program import command, emit, library_options, load_object
from evenhand.errors import InputError


@command(
    "evenhand compare loans.csv --group race --label repaid --ignore approved --tolerance 0.05"
)
def compare(
    data: o.Files,
    groups: Annotated[
        list[str] | None,
        o.option("--group", "COL", "A protected attribute. Repeat it for their intersection."),
    ] = None,
    label: o.Label = None,
    criterion: Annotated[
        str | None, o.option("--criterion", "NAME", "The criterion (default equalized_odds).")
    ] = None,
    tolerance: o.Tolerance = None,
    min_ratio: o.MinRatio = None,
    confidence: o.Confidence = None,
    features: Annotated[
        list[str] | None,
        o.option("--feature", "COL", "A column to learn from (default: all). Repeatable."),
    ] = None,
    ignore: o.Ignore = None,
    model: Annotated[
        str | None,
        o.option("--model", "MODULE:NAME", "A scikit-learn classifier (default: boosted trees)."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        o.option("--method", "NAME", "Try only this, such as boosting or thresholds. Repeatable."),
    ] = None,
    group_blind: Annotated[
        bool, o.option("--group-blind", None, "Try only methods that need no group to decide.")
    ] = False,
    positive: o.Positive = None,
    punitive: o.Punitive = False,
    weight: o.Weight = None,
    bins: o.Bins = None,
    id: Annotated[
        str | None, o.option("--id", "COL", "The column that tells people apart.")
    ] = None,
    random_state: o.RandomState = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    as_json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Train a baseline and every fix on a table, and recommend one for your limits."""
    options = library_options(locals())
    if model is not None:
        found = load_object(model, "--model")
        try:
            options["model"] = found() if isinstance(found, type) else found
        except TypeError as error:
            raise InputError(f"Cannot build --model {model}: {error}. Name an instance.") from error
    result = evenhand.compare(**options)
    if model is not None:  # as it was typed, so that the report's command can be run again
        result = replace(result, options={**result.options, "model": model})
    emit(result, as_json, html)
