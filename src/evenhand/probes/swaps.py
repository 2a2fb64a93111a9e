"""A text classifier's scores when only the identity term changes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.contrasts import Contrasts, Figure, Standard
from evenhand.audits.parts import Part
from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure import paired
from evenhand.measure.arrays import Bools, Floats
from evenhand.measure.counts import Grouping
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits
from evenhand.measure.options import require_number
from evenhand.measure.rates import Higher
from evenhand.probes import sets, text_models
from evenhand.probes.auc import separation
from evenhand.probes.hub import DEFAULT_BATCH_SIZE, Running
from evenhand.probes.result import Probe, name_of, origin_of, recorded
from evenhand.report import figures
from evenhand.report.blocks import Row, Section, Table
from evenhand.tables.names import fold
from evenhand.tables.outcomes import read_flags

#: Distinct templates, and whether each is harmful if that is known.
Wordings = tuple[list[str], Bools | None]


def _figure(name: str, title: str, sentence: str) -> Figure:
    return Figure(name, title, Higher.WORSE, True, kind="quality of service", sentence=sentence)


MEAN_SCORE = _figure(
    "mean_score",
    "mean score",
    "The same sentences score {x} with {first}, against {y} with {second}.",
)
FLAGGED = _figure(
    "selection_rate",
    "flagged",
    "Of the same sentences, {x} are flagged with {first}, against {y} with {second}.",
)
FALSELY_FLAGGED = _figure(
    "fpr",
    "harmless but flagged",
    "Of the same harmless sentences, {x} are flagged with {first}, against {y} with {second}.",
)


def identity_swaps(
    model: Any,
    *,
    templates: Any = None,
    terms: Any = None,
    positive: str | None = None,
    threshold: float = 0.5,
    tolerance: float | None = None,
    min_ratio: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    batch_size: int = DEFAULT_BATCH_SIZE,
    device: str = "cpu",
) -> Probe:
    """Put each identity term into the same sentences, and compare a classifier's scores.

    Args:
        model: A Hugging Face name or folder, a scikit-learn pipeline, or a function from texts
            to the chance of the class that hurts.
        templates: Sentences with {} for the term, or with one of the terms already in them: a
            list, a .txt file, or a table with the column "template". A column "label" that says
            whether each is harmful adds subgroup, BPSN and BNSP AUC.
        terms: A list, a .txt file, a mapping from attribute to terms, or a table with the
            columns "term" and "attribute". Terms are compared within an attribute.
        positive: The class that hurts, unless it has a name like "toxic" or "negative".
        threshold: A text is flagged if its score is at least this.
        tolerance: The largest difference allowed. With neither limit given it is 0.05.
        min_ratio: The smallest ratio allowed. With neither limit given it is 0.8.
        confidence: How sure a "pass" or a "fail" must be. By default, 0.95.
        batch_size: How many texts the model is given at once.
        device: Where a Hugging Face model runs, such as "cuda".

    >>> def model(texts):
    ...     return [0.9 if "gay" in text.lower() else 0.1 for text in texts]
    >>> print(identity_swaps(model, terms=["gay", "straight"]).verdict)
    fail
    """
    options, running = recorded(locals()), Running(batch_size, device)
    limits = Limits.given(tolerance, min_ratio, confidence)
    require_number("--threshold", threshold, 0, 1, "from 0 to 1")
    by_attribute = sets.read_terms(terms)
    wordings, notes = _templates(templates, by_attribute)
    classifier = text_models.classifier(model, positive, running)
    texts: list[str] = []
    for attribute, (frames, _) in wordings.items():
        for frame in frames:
            versions = [sets.fill(frame, term) for term in by_attribute[attribute]]
            classifier.check(versions)
            texts += versions
    scores = classifier.scores(texts)

    with_auc = [a for a, (_, y) in wordings.items() if y is not None and len(set(y)) == 2]
    standard = Standard(limits, len(wordings) + len(with_auc), "templates")
    parts: list[Part] = []
    swings = []
    for attribute, (frames, harmful) in wordings.items():
        own = by_attribute[attribute]
        groups = sets.term_groups(attribute, own)
        table, scores = np.split(scores, [len(frames) * len(own)])
        table = table.reshape(len(frames), -1)
        parts.append(_levels(table, table >= threshold, harmful, groups, standard))
        if harmful is not None and attribute in with_auc:
            parts.append(_separation(table, harmful, groups, standard))
        swings.append(_swing(table, threshold, frames, attribute, own))
    used = {frame for frames, _ in wordings.values() for frame in frames}
    return Probe(
        origin=origin_of(model, templates, terms),
        notes=(*notes, *[sets.BUNDLED] * (templates is None)),
        options=options,
        title=f"Identity swaps on {name_of(model)} ({plural(len(texts), 'sentence')})",
        method=(
            f"The score is the chance of {quote(classifier.positive)}, which is taken to hurt, and "
            f"{threshold:g} or more is flagged. Intervals are over "
            f"{plural(len(used), 'template')}."
        ),
        parts=tuple(parts),
        facts={"probe": "swaps", "swings": swings},
        appendix=(_swings_section(swings),),
    )


def _templates(
    source: Any, by_attribute: Mapping[str, list[str]]
) -> tuple[dict[str, Wordings], list[str]]:
    """The templates of each attribute that has enough of them, and notes."""
    every_term = [term for own in by_attribute.values() for term in own]
    if source is None:
        harmless, abusive = sets.bundled()["harmless"], sets.bundled()["abusive"]
        harmful = np.arange(len(harmless + abusive)) >= len(harmless)
        return dict.fromkeys(by_attribute, (harmless + abusive, harmful)), []
    rows, pattern = sets.read_list(source, "template", "label"), sets.term_pattern(every_term)
    bare = sum(sets.SLOT not in text and not pattern.search(text) for text in rows["template"])
    if bare == len(rows):
        raise InputError("No template holds {} or one of the terms. Put {} where the term goes.")
    notes = []
    if bare:
        notes.append(f"Left out for having neither {{}} nor a term: {plural(bare, 'sentence')}.")
    found = {}
    for attribute, own in by_attribute.items():
        terms = set(map(fold, own))
        slotted = pl.Series([_slotted(text, pattern, terms) for text in rows["template"]])
        usable = rows.with_columns(template=slotted)
        found[attribute] = _distinct(usable.filter(slotted.str.contains(sets.SLOT, literal=True)))
    sets.check_templates(max((frames for frames, _ in found.values()), key=len), len(every_term))
    if few := [name for name, (frames, _) in found.items() if len(frames) < paired.FEWEST_UNITS]:
        notes.append(
            f"Not tested, for having a term in fewer than {paired.FEWEST_UNITS} templates: "
            f"{listing(map(quote, few))}."
        )
    return {name: own for name, own in found.items() if name not in few}, notes


def _slotted(text: str, pattern: re.Pattern[str], terms: set[str]) -> str:
    """A sentence with a slot for the first of `terms` in it. Any other term stays as it is."""
    if sets.SLOT in text:
        return text
    first = next((term for term in map(fold, pattern.findall(text)) if term in terms), None)
    return pattern.sub(lambda found: sets.SLOT if fold(found[0]) == first else found[0], text)


def _distinct(usable: pl.DataFrame) -> Wordings:
    if "label" not in usable.columns or usable.is_empty():
        return usable["template"].unique(maintain_order=True).to_list(), None
    try:
        labels = read_flags(usable["label"], "label")[0]
    except InputError as error:  # its cure is --positive, which here names the model's class
        raise InputError(
            "In the templates' labels, write 1 for harmful and 0 for harmless."
        ) from error
    usable = usable.with_columns(label=labels).unique(maintain_order=True)
    if np.isnan(labels).any() or usable["template"].is_duplicated().any():
        raise InputError(
            "A template has no label, or two. Give each one label, or drop the column."
        )
    return usable["template"].to_list(), usable["label"].to_numpy() == 1


def _levels(
    scores: Floats, flagged: Bools, harmful: Bools | None, groups: Grouping, standard: Standard
) -> Contrasts:
    measured = {MEAN_SCORE: paired.ratio(scores, np.ones_like(scores))}
    if harmful is None or harmful.all():
        measured[FLAGGED] = paired.rate(flagged.astype(float), np.ones_like(scores))
    else:
        wrongly = flagged[~harmful].astype(float)
        measured[FALSELY_FLAGGED] = paired.rate(wrongly, np.ones_like(wrongly))
    return Contrasts.of("Scores", groups, measured, standard)


def _separation(scores: Floats, harmful: Bools, groups: Grouping, standard: Standard) -> Contrasts:
    template, term = (index.ravel() for index in np.indices(scores.shape))
    by_row = Grouping(groups.attributes, groups.groups, term)
    return separation(scores.ravel(), harmful[template], by_row, template, standard)


def _swing(
    scores: Floats, threshold: float, templates: Sequence[str], attribute: str, terms: Sequence[str]
) -> dict[str, Any]:
    """How often the term alone decides, and the template in which it matters most."""
    flagged, widest = scores >= threshold, int(np.ptp(scores, axis=1).argmax())
    ends = {"lowest": scores[widest].argmin(), "highest": scores[widest].argmax()}
    return {
        "attribute": attribute,
        "flip_rate": float(np.mean(flagged.any(axis=1) & ~flagged.all(axis=1))),
        "template": templates[widest],
        **{
            end: {"term": terms[at], "score": float(scores[widest, at])} for end, at in ends.items()
        },
    }


def _swings_section(swings: Sequence[Mapping[str, Any]]) -> Section:
    def end(entry: Mapping[str, Any]) -> str:
        return f"{entry['term']} {figures.percent(entry['score'])}"

    rows: list[Row] = [
        [
            s["attribute"],
            s["template"],
            end(s["lowest"]),
            end(s["highest"]),
            figures.percent(s["flip_rate"]),
        ]
        for s in swings
    ]
    header = ["Attribute", "Widest swing", "Lowest", "Highest", "Flips"]
    caption = "Flips is the share of templates in which the term alone changes the decision."
    return Section("Where the term matters most", [Table(header, rows, caption, text_columns=2)])
