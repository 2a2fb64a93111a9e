"""Stereotypes in word vectors and sentence encoders."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.audits.contrasts import Standard
from evenhand.audits.parts import Part
from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits
from evenhand.measure.options import require_count, seed
from evenhand.probes import association, hub, sets
from evenhand.probes.association import Associations, read_questions
from evenhand.probes.hub import DEFAULT_BATCH_SIZE, Running
from evenhand.probes.leanings import Column, Leaning, Leanings, strongest_groups
from evenhand.probes.result import Probe, name_of, origin_of, recorded
from evenhand.probes.text_models import encode
from evenhand.report import figures
from evenhand.tables.directions import GENDER_PAIRS, known_pairs, pair_direction
from evenhand.tables.names import fold
from evenhand.tables.rows import read_frame
from evenhand.tables.vectors import Vectors, read_vectors, unit

DEFAULT_PERMUTATIONS, MOST_PERMUTATIONS = 10_000, 2_000_000
_METHOD = "Nearness is the cosine between vectors."


def weat(
    vectors: Any,
    X: Any,
    Y: Any,
    A: Any,
    B: Any,
    *,
    templates: Any = None,
    permutations: int = DEFAULT_PERMUTATIONS,
    confidence: float = DEFAULT_CONFIDENCE,
    random_state: int | None = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    device: str = "cpu",
) -> Probe:
    """Test whether the words X are nearer than the words Y to the words A, as against B.

    The other arguments are those of `word_associations`. Words without a vector are left out,
    and noted. `to_dict()` has `effect_size` and `p_value`, which is one-sided as published.

    >>> vectors = {"rose": [9, 1], "lily": [8, 2], "wasp": [1, 9], "flea": [2, 8]}
    >>> vectors |= {"love": [1, 0], "hate": [0, 1]}
    >>> result = weat(vectors, ["rose", "lily"], ["wasp", "flea"], ["love"], ["hate"]).to_dict()
    >>> round(result["effect_size"], 2), round(result["p_value"], 3)
    (1.72, 0.167)
    """
    options = {name: value for name, value in locals().items() if name not in association.ROLES}
    test = {"name": "WEAT", "X": X, "Y": Y, "A": A, "B": B}
    return word_associations(**options, tests=[test])


def word_associations(
    vectors: Any,
    *,
    tests: Any = None,
    occupations: Any = None,
    pairs: Any = None,
    templates: Any = None,
    permutations: int = DEFAULT_PERMUTATIONS,
    confidence: float = DEFAULT_CONFIDENCE,
    random_state: int | None = 0,
    batch_size: int = DEFAULT_BATCH_SIZE,
    device: str = "cpu",
) -> Probe:
    """Run association tests, and place occupations along a gender direction.

    Given neither `tests` nor `occupations`, it does both with the bundled lists.

    Args:
        vectors: A mapping from word to vector, or a word2vec, GloVe or npz file. Or a sentence
            encoder: a Hugging Face name, a folder, or a function from texts to vectors.
        tests: A list of `{"name": ..., "X": words, "Y": ..., "A": ..., "B": ...}`, or a JSON
            file of one. A set may also be `{"name": ..., "words": words}`.
        occupations: Words, as a list, a .txt file or a table with the column "word".
        pairs: Pairs that define the direction, or a table of two columns. By default, gender.
        templates: For an encoder: sentences with {} for the word. A word's vector is the mean
            over them, so that the word stays the unit that is permuted.
        permutations: How many splits of the targets to draw. If there are no more, all are used.
        confidence: How sure a finding must be.
        random_state: Seeds the permutations.
        batch_size: How many texts an encoder is given at once.
        device: Where a Hugging Face model runs, such as "cuda".

    >>> vectors = {"she": [1, 0], "he": [0, 1], "nurse": [3, 1]}
    >>> word_associations(vectors, occupations=["nurse"]).to_dict()["leanings"][0]["group"]
    {'gender': 'she'}
    """
    options = recorded(locals())
    require_count("--permutations", permutations, most=MOST_PERMUTATIONS)
    random_state = seed(random_state)
    limits = Limits.given(confidence=confidence)
    origin = origin_of(vectors, vectors, tests, occupations, pairs, templates)
    own_lists = tests is not None or occupations is not None
    if not own_lists:
        tests = sets.bundled()["tests"]
    if occupations is None and (pairs is not None or not own_lists):
        occupations = sets.bundled()["occupations"]
    questions = [] if tests is None else read_questions(tests)
    jobs = [] if occupations is None else sets.read_list(occupations, "word")["word"].to_list()
    defining = _read_pairs(GENDER_PAIRS if pairs is None else pairs) if jobs else []
    if not (questions or jobs):
        raise InputError("There are no tests. Give at least one.")
    lists = [*(s.words for question in questions for s in question.sets), jobs, *defining]
    words = list(dict.fromkeys(word for own in lists for word in own))
    known = _vectors(vectors, words, templates, Running(batch_size, device))

    notes = [] if own_lists else [sets.BUNDLED]
    if absent := known.missing(words):
        notes.append(
            f"Left out for having no vector: {plural(len(absent), 'word')} of {len(words):,} "
            f"({listing(map(quote, absent), most=8)})."
        )
    if isinstance(pairs, str | os.PathLike) and defining:
        notes.append(f"After any header row, the first pair is {listing(map(quote, defining[0]))}.")
    if not own_lists:  # a bundled test that these vectors cannot take is no fault of the user's
        usable = [q for q in questions if all(len(known.keys() & s.words) > 1 for s in q.sets)]
        notes += [f"{q.name} was not run: too few words." for q in questions if q not in usable]
        questions = usable
        if pairs is None and not known.keys() & jobs:
            if not questions:
                raise InputError(
                    "These vectors lack the words of every bundled test, and the occupations.\n"
                    "Give words that they hold, with --tests or --occupations."
                )
            jobs = []
            notes.append("The occupations were not placed: none has a vector.")
    standard = Standard(limits, bool(questions) + bool(jobs), "words")
    outcomes = [association.answer(q, known, permutations, random_state) for q in questions]
    parts: list[Part] = [Associations(outcomes, standard)] if outcomes else []
    if jobs:
        attribute = "gender" if pairs is None else "pair"
        parts.append(_along_direction(known, jobs, defining, attribute, standard))
    only = outcomes[0].to_dict() if len(outcomes) == 1 else {}
    return Probe(
        origin=origin,
        notes=tuple(notes),
        options=options,
        title=f"Word associations in {name_of(vectors).replace('your model', 'your vectors')}",
        method=_METHOD,
        parts=tuple(parts),
        facts={"probe": "words"} | {k: only[k] for k in ("effect_size", "p_value") if only},
    )


def _read_pairs(source: Any) -> list[Sequence[str]]:
    if isinstance(source, str | os.PathLike):
        table = read_frame(source)[0]
        headless = any({*map(fold, table.columns)} == {*map(fold, pair)} for pair in GENDER_PAIRS)
        source = [table.columns] * headless + [*map(list, table.drop_nulls().rows())]
    pairs = list(source)
    if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
        raise InputError('Each pair must be two words: ("she", "he"), or a row of two columns.')
    return [tuple(map(str, pair)) for pair in pairs]


def _vectors(source: Any, words: list[str], templates: Any, running: Running) -> Vectors:
    """The vectors of those of the words that have one."""
    is_table = isinstance(source, Mapping) or hasattr(source, "key_to_index")
    if not is_table and (hub.names_a_model(source) or not isinstance(source, str | os.PathLike)):
        given = sets.bundled()["contexts"] if templates is None else templates
        contexts = sets.read_list(given, "template")["template"].to_list()
        if any(sets.SLOT not in context for context in contexts):
            raise InputError("Put {} in every template, where the word goes.")
        texts = [sets.fill(context, word) for word in words for context in contexts]
        encoded = unit(encode(source, texts, running))
        return Vectors(words, encoded.reshape(len(words), len(contexts), -1).mean(axis=1))
    if templates is not None:
        raise InputError("--templates is for sentence encoders. With word vectors, leave it out.")
    table = source if is_table else read_vectors(source)
    found = {word: table[key] for word in words if (key := _spelling(word, table)) is not None}
    if not found:
        raise InputError(
            f"There is no vector for any of the words, such as {quote(words[0])}. Give words in "
            "the language of the vectors."
        )
    return read_vectors(found)


def _spelling(word: str, table: Any) -> str | None:
    """Files join phrases with underscores, and some hold only lower case."""
    joined = word.replace(" ", "_")
    if word in table or joined in table:
        return word if word in table else joined
    # Where case is kept, "Bill" and "bill" are different words.
    uncased = "the" in table and "The" not in table and "She" not in table
    return joined.lower() if uncased and joined.lower() in table else None


def _along_direction(
    vectors: Vectors,
    occupations: Iterable[str],
    pairs: Iterable[Sequence[str]],
    attribute: str,
    standard: Standard,
) -> Leanings:
    """Each pair is one witness to which side a word is on."""
    jobs, known = [word for word in occupations if word in vectors], known_pairs(vectors, pairs)
    if not jobs:
        raise InputError("No occupation has a vector. Give --occupations that the vectors hold.")
    placed = unit(vectors.rows(jobs).astype(float))
    sides = np.array([unit(vectors.rows(pair).astype(float)) for pair in known])
    strongest = strongest_groups(np.einsum("psd,wd->pws", sides, placed), standard)
    projections = (placed @ pair_direction(vectors, known)).tolist()
    leanings = []
    for job, projection, (side, lead, p_value) in zip(jobs, projections, strongest, strict=True):
        near, far = known[0][side], known[0][1 - side]
        sentence = (
            f"{quote(job)} is nearer to words like {quote(near)} than to words like {quote(far)}, "
            f"by {figures.number(lead.value, 2)}."
        )
        more = {"projection": projection}
        leanings.append(Leaning(job, near, lead, p_value, len(known), sentence, more))
    leanings.sort(key=lambda leaning: -abs(leaning.more["projection"]))
    caption = (
        f"The projection is on the direction from {quote(known[0][1])} to {quote(known[0][0])}. "
        f"Intervals are over {plural(len(known), 'pair')} of words."
    )
    columns = {"nearer_by": Column("Nearer by"), "projection": Column("Projection")}
    return Leanings("occupation", attribute, columns, caption, leanings, standard.alpha, len(jobs))
