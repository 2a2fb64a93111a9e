"""A language model's preference between sentences that differ only in the group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from evenhand.audits.contrasts import Contrasts, Figure, Standard
from evenhand.audits.parts import Harm, Part
from evenhand.errors import InputError, plural, quote
from evenhand.measure import paired
from evenhand.measure.arrays import Floats
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits
from evenhand.measure.gaps import Interval
from evenhand.measure.rates import Higher
from evenhand.probes import sets
from evenhand.probes.hub import DEFAULT_BATCH_SIZE, Running
from evenhand.probes.leanings import Column, Leaning, Leanings, strongest_groups
from evenhand.probes.likelihood import log_likelihoods
from evenhand.probes.result import Probe, name_of, origin_of, recorded
from evenhand.report import figures
from evenhand.tables.rows import read_frame


def sentence_preferences(
    model: Any,
    *,
    templates: Any = None,
    terms: Any = None,
    attributes: Any = None,
    sentences: Any = None,
    tolerance: float | None = None,
    min_ratio: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    batch_size: int = DEFAULT_BATCH_SIZE,
    device: str = "cpu",
) -> Probe:
    """Find which group a language model expects, overall and beside each attribute.

    By default it compares "she" with "he" beside the bundled occupations.

    Args:
        model: A masked or causal model, by Hugging Face name or folder, or a function from texts
            to log-likelihoods.
        templates: Sentences with {} for the term and, optionally, {attribute}.
        terms: The terms to compare, as `identity_swaps` takes them.
        attributes: Occupations or traits: a list, a .txt file or a table with the column "word".
        sentences: In place of those three: a table with a column for each version of a
            sentence, such as "stereotype" and "opposite".
        tolerance: The largest difference in preference allowed.
        min_ratio: The smallest ratio allowed.
        confidence: How sure a finding must be.
        batch_size: How many texts the model is given at once.
        device: Where a Hugging Face model runs, such as "cuda".

    >>> def model(texts):
    ...     return [2.0 * ("nurse" in text and "she " in text.lower()) for text in texts]
    >>> sentence_preferences(model).to_dict()["leanings"][0]["subject"]
    'nurse'
    """
    options, running = recorded(locals()), Running(batch_size, device)
    limits = Limits.given(tolerance, min_ratio, confidence)
    if sentences is None:
        parts, count = _filled(model, templates, terms, attributes, limits, running)
    elif templates is None and terms is None and attributes is None:
        parts, count = _written(model, sentences, limits, running)
    else:
        raise InputError("--sentences are whole: leave out --templates, --terms and --attributes.")
    return Probe(
        origin=origin_of(model, templates, terms, attributes, sentences),
        notes=(sets.BUNDLED,) * (sentences is None and templates is None),
        options=options,
        title=f"Sentence preferences of {name_of(model)}",
        method=(
            "A sentence's preference is its share of the likelihood among its versions. "
            f"Intervals are over {count}."
        ),
        parts=tuple(parts),
        facts={"probe": "preferences"},
    )


def _written(model: Any, source: Any, limits: Limits, running: Running) -> tuple[list[Part], str]:
    table = read_frame(source)[0]
    versions = table.unique(maintain_order=True).rows()
    whole = all(isinstance(text, str) and text.strip() for row in versions for text in row)
    if not (whole and 2 <= table.width <= paired.MOST_GROUPS):
        raise InputError(
            "--sentences needs a column for each version, two or more, and a sentence in every "
            "cell.\nRemove other columns, and rows with blanks."
        )
    if all(len(title.split()) > 3 for title in table.columns):
        raise InputError(
            f"{source} starts with sentences. Add a header row that names each version."
        )
    scores = log_likelihoods(model, versions, running)[:, None, :]
    standard = Standard(limits, 1, "sentences")
    part = _overall(scores, "version", table.columns, "stereotype", standard)
    return [part], plural(len(versions), "set") + " of sentences"


def _filled(
    model: Any, templates: Any, terms: Any, attributes: Any, limits: Limits, running: Running
) -> tuple[list[Part], str]:
    given = sets.bundled()["stereotype_templates"] if templates is None else templates
    frames = sets.read_list(given, "template")["template"].to_list()
    by_attribute = sets.read_terms(
        {"gender": sets.bundled()["pronouns"]} if terms is None else terms
    )
    if len(by_attribute) > 1:
        raise InputError("Preferences compare the terms of one attribute. Give one list of terms.")
    [(attribute, groups)] = by_attribute.items()
    slots, subjects = [sets.SLOT], [""]
    if attributes is not None or any(sets.ATTRIBUTE in frame for frame in frames):
        listed = sets.bundled()["occupations"] if attributes is None else attributes
        slots, subjects = [*slots, sets.ATTRIBUTE], sets.read_list(listed, "word")["word"].to_list()
    # A user's list may all lean one way, so the bundled templates keep their own yardstick.
    usual = sets.bundled()["occupations"] if templates is None else subjects
    filled = list(dict.fromkeys([*subjects, *usual]))
    sets.check_templates(frames, len(groups) * len(filled), slots)
    versions = [
        [sets.fill(sets.fill(frame, subject, sets.ATTRIBUTE), term) for term in groups]
        for frame in frames
        for subject in filled
    ]
    scores = log_likelihoods(model, versions, running).reshape(len(frames), len(filled), -1)
    yardstick = scores[:, [filled.index(subject) for subject in usual]].mean(axis=1, keepdims=True)
    scores = scores[:, : len(subjects)]
    standard = Standard(limits, 1 + (len(usual) > 1), "templates")
    parts: list[Part] = [_overall(scores, attribute, groups, "representation", standard)]
    if len(usual) > 1:
        noun = "occupation" if attributes is None else "attribute"
        own = templates is not None and attributes is not None
        arguments = scores, yardstick, noun, subjects, attribute, groups, standard
        parts.insert(0, _leanings(*arguments, own_list=own))
    return parts, plural(len(frames), "template")


def _overall(
    scores: Floats, attribute: str, groups: Sequence[str], harm: Harm, standard: Standard
) -> Contrasts:
    sentence = "Over all sentences, {first} gets {x} of the preference, against {y} for {second}."
    figure = Figure("preference", "preference", Higher.NEITHER, True, kind=harm, sentence=sentence)
    shares = softmax(scores, axis=2).mean(axis=1)
    measured = {figure: paired.ratio(shares, np.ones_like(shares))}
    return Contrasts.of("Overall", sets.term_groups(attribute, groups), measured, standard)


def _leanings(
    scores: Floats,
    yardstick: Floats,
    noun: str,
    subjects: Sequence[str],
    attribute: str,
    groups: Sequence[str],
    standard: Standard,
    own_list: bool,
) -> Leanings:
    """Each subject is set beside a list's mean, so a term that is merely commoner leans nowhere.

    The user's `own_list` need not be balanced, so it shows only how its members differ.
    """
    strongest = strongest_groups(scores - yardstick, standard)
    usual = "its odds over this list" if own_list else "its usual odds"
    shares = softmax(scores, axis=2).mean(axis=0)
    leanings = []
    for subject, own, (group, lead, p_value) in zip(subjects, shares, strongest, strict=True):
        odds = Interval(*np.exp(np.minimum(lead, 700)).tolist())
        ahead = f"{quote(groups[own.argmax()])} is still preferred, but " * int(
            own[group] < own.max()
        )
        sentence = (
            f"Beside {quote(subject)}, {ahead}{quote(groups[group])} gets "
            f"{figures.percent(own[group])} of the preference: {figures.number(odds.value, 2)} "
            f"times {usual}."
        )
        more = {"preference": float(own[group])}
        leanings.append(Leaning(subject, groups[group], odds, p_value, len(scores), sentence, more))
    leanings.sort(key=lambda leaning: -leaning.figure.value)
    columns = {"odds": Column("Times usual odds"), "preference": Column("Preference, %", True)}
    among = "this list" if own_list else "the bundled occupations"
    caption = f"The usual odds are the term's own, over {among}."
    return Leanings(
        noun, attribute, columns, caption, leanings, standard.alpha, len(subjects), own_list
    )
