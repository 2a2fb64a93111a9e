"""`flip_test` and `counterfactual`: would a model's answer change with a person's group?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from evenhand.audits.causal.model import CausalModel
from evenhand.audits.causal.moves import Moves, Reader
from evenhand.audits.causal.result import Counterfactual, Effect, Example, FlipTest
from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Floats
from evenhand.measure.criteria import (
    DEFAULT_CONFIDENCE,
    DEFAULT_TOLERANCE,
    Limits,
    Verdict,
    tolerance_for,
)
from evenhand.measure.estimates import Estimates
from evenhand.measure.gaps import Interval
from evenhand.measure.options import require_count, require_threshold, seed
from evenhand.measure.sampling import even_sample
from evenhand.progress import working
from evenhand.tables import sources
from evenhand.tables.edits import as_model_takes
from evenhand.tables.models import Model
from evenhand.tables.names import spell
from evenhand.tables.outcomes import guess_note
from evenhand.tables.request import band_edges, by_column
from evenhand.tables.rows import read_sample
from evenhand.tables.sample import Grouper, Sample
from evenhand.tables.sources import Origin

#: The causal model is fitted again this often, to see how much its own error matters.
REFITS = 20
_MOST_FITTED_ROWS = 50_000
#: A change this small, relative to the spread of the outputs, is rounding.
_ROUNDING = 1e-6


def flip_test(
    model: Any,
    data: Any,
    *,
    groups: Any,
    threshold: float | None = None,
    positive: Any = None,
    bins: Any = None,
    reference: Any = None,
    tolerance: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    examples: int = 0,
    id: str | None = None,
    most_rows: int = 500_000,
    random_state: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> FlipTest:
    """Change each person's protected attribute, and nothing else, and ask the model again.

    Args:
        model: A fitted estimator, or a function from a frame of rows to decisions or scores.
        data: The rows, as the model takes them, or a file.
        groups: The protected attributes. Each is changed on its own.
        threshold: Makes the decision `score >= threshold`.
        positive: The model's positive class, where that is not plain.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.
        reference: Move people only to and from this group, like `{"race": "White"}`.
        tolerance: The share of decisions that may change or, for a model that gives only scores,
            their mean change. By default any change at all fails.
        confidence: How sure the intervals are. By default, 0.95.
        examples: How many of the people with the largest changes to list.
        id: The column that names people in that list, in place of row numbers.
        most_rows: How many moves to try for an attribute. Only large groups are sampled.
        random_state: Seeds that sample.
        sheet: The sheet of a workbook.
        decimal: "." or ",", for a file in which "1,234" could be read two ways.

    >>> import polars as pl
    >>> people = pl.DataFrame({"sex": ["f", "m"] * 50, "years": range(100)})
    >>> def model(X):
    ...     return (X["years"] > 50) | ((X["years"] > 40) & (X["sex"] == "m"))
    >>> result = flip_test(model, people, groups="sex")
    >>> result.effect("f", "m").changed.value
    0.1
    """
    return FlipTest(**_Trial.of(locals()).run(()))


def counterfactual(
    model: Any,
    data: Any,
    *,
    groups: Any,
    graph: Mapping[Any, Any],
    categorical: Sequence[str] = (),
    regressor: Any = None,
    threshold: float | None = None,
    positive: Any = None,
    bins: Any = None,
    reference: Any = None,
    tolerance: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    examples: int = 0,
    id: str | None = None,
    most_rows: int = 20_000,
    random_state: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Counterfactual:
    """Change each person's protected attribute and all that it affects, and ask the model again.

    `graph`, `categorical` and `regressor` are those of `CausalModel.fit`, and the rest those of
    `flip_test`. The default `tolerance` is 0.05 or, for scores that are not from 0 to 1, a tenth
    of their standard deviation.

    >>> import polars as pl
    >>> people = pl.DataFrame({"sex": ["f", "m"] * 50, "pay": [10, 15, 20, 25] * 25})
    >>> graph = {"pay": ["sex"]}
    >>> result = counterfactual(lambda X: 2 * X["pay"], people, groups="sex", graph=graph)
    >>> effect = result.effect("f", "m")
    >>> effect.direct.value, round(effect.through_proxies.value, 6)
    (0.0, 10.0)
    """
    trial = _Trial.of(locals())
    sample, random = trial.sample, np.random.default_rng(seed(random_state))
    group = Grouper.fit(sample, trial.groups, bins)[1]
    fitted = sample.take(even_sample(group, _MOST_FITTED_ROWS, random))
    # Random weights stand in for resampling, which could lose a small group altogether.
    weights = [None, *random.exponential(size=(REFITS, len(fitted)))]
    settings = {"graph": graph, "categorical": categorical, "regressor": regressor}
    worlds = []
    with working("Fitting the causal model", len(weights)) as step:
        for weight in weights:
            worlds.append(CausalModel.fit(fitted, groups=trial.groups, weight=weight, **settings))
            step()
    if not worlds[0].mechanisms:
        raise InputError(
            f"In this graph {listing(map(quote, trial.groups))} affects no column. Name one, as "
            f'in graph={{"income": [{quote(trial.groups[0])}]}}, or use flip_test.'
        )
    return Counterfactual(**trial.run(worlds))


@dataclass(frozen=True, eq=False)
class _Trial:
    """A model, the rows to try it on, and the call's other arguments."""

    sample: Sample
    origin: Origin
    groups: list[str]
    reader: Reader
    given: Mapping[str, Any]

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "_Trial":
        Limits.given(given["tolerance"], None, given["confidence"])
        require_count("examples", given["examples"], 0, 1000)
        require_count("most_rows", given["most_rows"])
        require_threshold(given["threshold"])
        reading = {"sheet": given["sheet"], "decimal": given["decimal"]}
        sample, origin, _ = read_sample(given["data"], **reading)
        if not len(sample):
            raise InputError("The data has no rows.")
        groups = list(Grouper.fit(sample, given["groups"], given["bins"])[0].columns)
        if not groups:
            raise InputError("Name the protected attribute with --group COL.")
        model = Model(given["model"], groups, given["positive"])
        if sources.is_path(given["data"]):
            sample = as_model_takes(sample, model)
        return cls(
            sample, origin, groups, Reader.of(model, sample, given["threshold"]), dict(given)
        )

    def run(self, worlds: Sequence[CausalModel]) -> dict[str, Any]:
        """The fields of a result. The first of `worlds` is the estimate; the rest are refits."""
        given, state = self.given, seed(self.given["random_state"])
        bins = band_edges(given["bins"], self.groups)
        references = by_column(given["reference"], self.groups, "--reference", "VALUE")
        spread = self.reader.read(self.sample)
        tolerance, is_share = given["tolerance"], 0 <= spread[0].min() <= spread[0].max() <= 1
        if is_share:
            Limits.given(tolerance).for_rates()
        if tolerance is None:
            usual = DEFAULT_TOLERANCE if is_share else tolerance_for(spread[0].std())
            tolerance = usual if worlds else 0.0
        rounding = _ROUNDING * spread.std(axis=1, keepdims=True)

        effects, examples, notes = list[Effect](), list[Example](), list[str]()
        if given["positive"] is None and (doubt := guess_note(self.reader.model.classes)):
            notes.append(doubt)
        proxies = list(worlds[0].mechanisms) if worlds else []
        taken = self.reader.model.columns(self.sample)
        others = [name for name in taken if name not in (*self.groups, *proxies)]
        for attribute in self.groups:
            random, most = np.random.default_rng(state), given["most_rows"]
            moves = Moves.of(
                self.sample, attribute, bins, references.get(attribute), most, random, others
            )
            if moves.copies:
                copies = listing(map(quote, moves.copies))
                notes.append(f"Changed with {quote(attribute)}, for only restating it: {copies}.")
            elif attribute not in taken:
                notes.append(
                    f"The model does not take {quote(attribute)}, so changing that alone cannot "
                    "change an answer."
                )
            start = [self.reader.read(moves.actual), self.reader.read(moves.flipped)]
            stages = np.array(
                start + moves.follow(self.reader, worlds[0] if worlds else None, state)
            )
            refits = []
            with working(f"Changing {attribute}", len(worlds[1:])) as step:
                for world in worlds[1:]:
                    again = np.array(start + moves.follow(self.reader, world, state))
                    refits.append(moves.means(_parts(again, rounding)))
                    step()
            effects += self._effects(moves, _parts(stages, rounding), refits, proxies, tolerance)
            examples += self._examples(moves, stages[0, -1], stages[-1, -1])
            if len(moves.row) < moves.sizes.sum():
                notes.append(f"Large groups of {quote(attribute)} were sampled; n says how many.")
        examples.sort(key=lambda example: -abs(example.otherwise - example.actual))
        plain = {
            k: v for k, v in given.items() if isinstance(v, int | float | dict) and k != "data"
        }
        return {
            "effects": tuple(effects),
            "tolerance": float(tolerance),
            "examples": tuple(examples[: given["examples"]]),
            "origin": self.origin,
            "notes": tuple(notes),
            "options": {"groups": self.groups, **plain},
        }

    def _effects(
        self, moves: Moves, parts: Floats, refits: list[Floats], proxies: list[str], limit: float
    ) -> Iterator[Effect]:
        outputs, tail = self.reader.outputs, (1 - self.given["confidence"]) / 2
        value, low, high = _intervals(moves, parts, refits, outputs, tail)
        # Any of the moves could look large by luck, so a failure must allow for them all.
        tries = len(moves.pairs) * len(self.groups)
        floor = _intervals(moves, parts[:1], [r[:1] for r in refits], outputs, tail / tries)[1][0]
        exact = not limit and not refits
        counts = np.bincount(moves.pair).tolist()
        for o, output in enumerate(outputs):
            for p, pair in enumerate(moves.pairs):
                ends = np.array([value[:, o, p], low[:, o, p], high[:, o, p]])
                changed, total, direct, through, *via = (Interval(*e) for e in ends.T.tolist())
                verdict: Verdict | None = None
                if exact:
                    verdict = Verdict.FAIL if changed.value else Verdict.PASS
                elif o == 0:
                    unsure = Verdict.PASS if changed.high <= limit else Verdict.INCONCLUSIVE
                    verdict = Verdict.FAIL if floor[o, p] > limit else unsure
                by_column = dict(zip(proxies, via, strict=True))
                where = moves.attribute, pair[0], pair[1], output, counts[p]
                yield Effect(*where, changed, total, direct, through, by_column, verdict)

    def _examples(self, moves: Moves, actual: Floats, otherwise: Floats) -> Iterator[Example]:
        change, ids = np.abs(otherwise - actual), self.given["id"]
        for at in np.argsort(-change, kind="stable")[: self.given["examples"]].tolist():
            row = int(moves.row[at])
            who = f"row {row + 1}" if ids is None else str(spell(self.sample.series(ids)[row]))
            if change[at]:
                source, target = moves.pairs[moves.pair[at]]
                outputs = float(actual[at]), float(otherwise[at])
                yield Example(who, moves.attribute, source, target, *outputs)


def _parts(stages: Floats, rounding: Floats) -> Floats:
    """From the outputs at each stage, each move's figures in the order of `Effect`'s."""
    actual, flipped, last = stages[0], stages[1], stages[-1]
    via = np.diff(stages[1:], axis=0)
    parts = np.array([np.abs(last - actual), last - actual, flipped - actual, last - flipped, *via])
    return np.where(np.abs(parts) > rounding, parts, 0)


def _intervals(
    moves: Moves, parts: Floats, refits: list[Floats], outputs: Sequence[str], tail: float
) -> Floats:
    """Value, low and high, each as parts by outputs by pairs. Both kinds of error are in them."""
    value = moves.means(parts)
    n = np.broadcast_to(np.bincount(moves.pair).astype(float), value.shape)
    spread = np.sqrt(moves.means((parts - value[..., moves.pair]) ** 2) * n / np.maximum(n - 1, 1))
    if outputs[0] == "decision":
        spread[0, 0] = np.nan  # the share of decisions that change is a proportion
    flat = Estimates(value, n, n, spread).map(lambda array: array.reshape(1, -1))
    down, up = (margin.reshape(value.shape) for margin in flat.margins(np.array([tail])))
    fitting = -stdtrit(len(refits) - 1, tail) * np.std(refits, axis=0, ddof=1) if refits else 0
    ends = np.array([value, value - np.hypot(down, fitting), value + np.hypot(up, fitting)])
    ends[1, 0] = np.maximum(ends[1, 0], 0)
    return ends
