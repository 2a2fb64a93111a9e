"""`compare`: train every fix on the same rows, and recommend one."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import has_fit_parameter

from evenhand.errors import InputError, listing, quote
from evenhand.measure.arrays import Bools
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Criterion, Limits, find_criterion
from evenhand.measure.options import seed
from evenhand.mitigate import lottery
from evenhand.mitigate.base import Training
from evenhand.mitigate.comparing.methods import BASELINE, Method, Recipe, find_methods
from evenhand.mitigate.comparing.result import Comparisons
from evenhand.mitigate.comparing.rows import Dataset, Parts
from evenhand.mitigate.comparing.trials import Absence, Trial
from evenhand.mitigate.learner import seeded
from evenhand.mitigate.summary import Summary
from evenhand.mitigate.training.constraints import enough_people
from evenhand.progress import working

#: A baseline this accurate has more likely been given the answer than learned it.
_SUSPICIOUS = 0.95


def compare(
    data: Any,
    *,
    groups: Any = None,
    label: str | None = None,
    criterion: str = "equalized_odds",
    tolerance: float | None = None,
    min_ratio: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    features: Any = None,
    ignore: Any = None,
    model: Any = None,
    methods: Any = None,
    group_blind: bool = False,
    positive: Any = None,
    punitive: bool = False,
    weight: str | None = None,
    bins: Any = None,
    id: str | None = None,
    random_state: int | None = 0,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Comparisons:
    """Train a baseline and every fix on a raw table, and recommend one for the limits.

    Of the rows, 60% train every method, 20% choose among them, and 20% give the figures that are
    reported. The result's `model` is the recommended method, fitted, and `code` rebuilds it.

    Args:
        data: A path or a frame, with features, protected attributes and the outcome.
        groups: The protected column, or a list of them for their intersection.
        label: The outcome to predict.
        criterion: What must be alike across groups.
        tolerance: The largest difference allowed. With neither limit given it is 0.05.
        min_ratio: The smallest ratio allowed. With neither limit given it is 0.8.
        confidence: For the intervals and verdicts, and for the post-processors' margins.
        features: The columns to learn from; by default, all the others.
        ignore: Columns not to learn from, such as those recorded after the decision.
        model: The scikit-learn classifier for the methods that wrap one; by default, trees.
        methods: The names of the methods to try; by default, all.
        group_blind: Try only methods that do not need a person's group to decide.
        positive: The positive value of the label, where it is not plain.
        punitive: Whether a positive decision hurts the person.
        weight: A survey weight. Methods that take no weights are left out.
        bins: Band edges for a numeric attribute, like `{"age": [25, 45]}`.
        id: A column that tells people apart. It keys lotteries, and keeps a person in one part.
        random_state: Seeds the split and every method.
        sheet: The sheet of a workbook.
        decimal: "." or ",", for a file in which "1,234" could be read two ways.

    >>> import polars as pl
    >>> random = np.random.default_rng(0)
    >>> group, skill = random.integers(2, size=5000), random.normal(size=5000)
    >>> hired = skill + group + random.normal(size=5000) > 0.5
    >>> rows = pl.DataFrame({"sex": group, "skill": skill, "zone": group + skill, "hired": hired})
    >>> found = compare(rows, groups="sex", label="hired", tolerance=0.1, methods=["linear"])
    >>> found.recommended.method.name
    'linear'
    """
    given = dict(locals())
    wanted = find_criterion(criterion)
    limits = Limits.given(tolerance, min_ratio, confidence).for_rates()
    random_state = seed(random_state)
    tried = [m for m in find_methods(methods) if not (group_blind and m.needs_group)]
    if model is not None:
        seeded(model, random_state)  # refuses what is not a model, before any work is done
    columns = ("groups", "label", "features", "ignore", "positive", "weight", "bins", "id")
    rows = Dataset.read(
        data, {key: given[key] for key in columns}, {"sheet": sheet, "decimal": decimal}
    )
    grouper = rows.everyone.grouper
    shared = {
        "model": model,
        "groups": grouper.columns[0] if len(grouper.columns) == 1 else list(grouper.columns),
        "criterion": wanted.name,
        "tolerance": tolerance,
        "min_ratio": min_ratio,
        "confidence": None if confidence == DEFAULT_CONFIDENCE else confidence,
        "bins": {name: list(edges) or "none" for name, edges in grouper.bins.items()} or None,
        "positive": rows.positive,
        "punitive": punitive or None,
        "id": rows.id,
        "random_state": random_state or None,
    }
    bench = _Bench(rows, rows.dealt(random_state), shared, wanted, limits, punitive)
    with working("Training and testing each method", len(tried)) as advance:
        outcomes = []
        for method in tried:
            outcomes.append(bench.attempt(method))
            advance()

    trials = tuple(outcome for outcome in outcomes if isinstance(outcome, Trial))
    absent = tuple(outcome for outcome in outcomes if isinstance(outcome, Absence))
    if methods is not None and absent and len(trials) == 1:
        reasons = (f"{absence.method.title}: {absence.reason}" for absence in absent)
        raise InputError("\n".join(["None of the methods asked for could be run.", *reasons]))
    return Comparisons(
        trials=trials,
        absent=absent,
        sizes={name: len(part.y) for name, part in bench.parts._asdict().items()},
        origin=rows.origin,
        notes=(*rows.notes, *_cautions(trials[0], rows)),
        options=_options(given),
    )


@dataclass
class _Bench:
    """What every method is tried on. The baseline must come first."""

    rows: Dataset
    parts: Parts
    shared: Mapping[str, Any]
    criterion: Criterion
    limits: Limits
    punitive: bool
    #: The baseline's decisions on the choosing rows and on the test rows.
    plain: list[Bools] | None = None
    compared: Bools | None = None

    def attempt(self, method: Method) -> Trial | Absence:
        try:
            return self._trial(method)
        except Exception as error:
            if method.no_lottery and error.args == lottery.needs_id().args:
                options = {**method.options, **method.no_lottery}
                return self.attempt(replace(method, options=options, no_lottery=None))
            refused = isinstance(error, InputError)
            reason = str(error) if refused else f"{type(error).__name__}: {error}"
            if method is BASELINE:
                raise InputError(f"The baseline could not be trained. {reason}") from error
            return Absence(method, not refused, " ".join(reason.split()))

    def _trial(self, method: Method) -> Trial:
        recipe = method.recipe(self.shared)
        model, train = recipe.build(), self.parts.train
        weights = {} if train.weight is None else {"sample_weight": train.weight}
        if weights and not has_fit_parameter(model, "sample_weight"):
            raise InputError("It takes no weights.")
        unwanted = [] if "id" in recipe.calls[0].options else [self.rows.id]
        names = [name for name in train.X.names if name not in unwanted]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            start = time.perf_counter()
            model.fit(train.X.select(names), self.rows.classes[train.y], **weights)
            seconds = time.perf_counter() - start
            decisions = [
                model.predict(part.X.select(names)) == self.rows.classes[1]
                for part in self.parts[1:]
            ]
        self.plain = self.plain or decisions
        choosing, test = (
            self._summary(method, part, before, after, which)
            for part, before, after, which in zip(
                self.parts[1:], self.plain, decisions, ("choosing", "test"), strict=True
            )
        )
        said = tuple(dict.fromkeys(str(warning.message) for warning in caught))
        code = self._code(recipe, [name for name in unwanted if name])
        return Trial(method, model, code, seconds, choosing, test, said)

    def _summary(
        self, method: Method, part: Training, before: Bools, after: NDArray[Any], which: str
    ) -> Summary:
        facts = {"method": method.title, "rows": f"the {which} rows", "punitive": self.punitive}
        summary = Summary.of(part, before, after, self.criterion, self.limits, **facts)
        if self.compared is None:
            # Settled once, on the baseline, so that every method answers for the same groups.
            plain = summary.before
            people = plain.estimates.n[[plain.terms.rows[m.name] for m in self.criterion.measures]]
            self.compared = enough_people(people.min(axis=0) * plain.compared)
        return replace(
            summary,
            before=replace(summary.before, compared=self.compared),
            after=replace(summary.after, compared=self.compared),
        )

    def _code(self, recipe: Recipe, unwanted: list[str]) -> str:
        rows = self.rows
        weights = "" if rows.weight is None else ", sample_weight=weight"
        without = listing(map(ascii, [*rows.unused, *unwanted]), most=10_000)
        classes = listing(map(ascii, rows.classes.tolist()), "or")
        return "\n".join(
            [
                *(["# your_model is the model that you gave."] * ("your_model" in recipe.code())),
                recipe.code(),
                f"# X is your table without {without}.",
                f"# y is {rows.label!a}, as {classes}.",
                f"model.fit(X, y{weights})",
            ]
        )


def _cautions(baseline: Trial, rows: Dataset) -> list[str]:
    grouper, notes = rows.everyone.grouper, []
    if small := np.flatnonzero(grouper.compared & ~baseline.test.after.compared).tolist():
        notes.append(
            "Too few people were held out to judge, so the gaps leave them out and nothing can "
            f"pass: {listing((quote(grouper.name(group)) for group in small), most=6)}."
        )
    commoner = max(rows.everyone.y.mean(), 1 - rows.everyone.y.mean())
    if baseline.accuracy.value > max(_SUSPICIOUS, (3 + commoner) / 4):
        notes.append(
            "The baseline is suspiciously accurate. If a column was recorded after the outcome, "
            "leave it out with --ignore COL."
        )
    return notes


def _options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options under their names on the command line."""
    singular = {"features": "feature", "methods": "method"}
    options = {singular.get(key, key): value for key, value in given.items() if key != "data"}
    if (model := options["model"]) is not None:
        options["model"] = " ".join(repr(model).split())
    return {key: value for key, value in options.items() if value is not None}
