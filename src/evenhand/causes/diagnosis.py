"""`diagnose`: every check that the columns allow, in one report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from evenhand.audits.causal import effects
from evenhand.audits.evidence import Evidence
from evenhand.audits.individuals import consistency, lipschitz
from evenhand.audits.individuals.pairs import MOST_EXAMPLES
from evenhand.audits.people import Options, People
from evenhand.causes import breakdown, slices
from evenhand.causes.result import Diagnosis, Inquiry
from evenhand.causes.sources import SOURCES
from evenhand.errors import InputError
from evenhand.measure.options import require_count, require_number
from evenhand.progress import working
from evenhand.tables import sources
from evenhand.tables.edits import as_model_takes
from evenhand.tables.models import Model
from evenhand.tables.sample import Sample

#: Enough people to measure consistency to within a point or two.
_MEASURED = 3000


def diagnose(
    data: Any = None,
    *,
    groups: Any,
    label: Any = None,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    features: Sequence[str] | None = None,
    ignore: Any = None,
    population: Any = None,
    population_size: str | None = None,
    train: Any = None,
    final: str | None = None,
    period: str | None = None,
    since: Any = None,
    date_order: str | None = None,
    proxy_limit: float | None = None,
    model: Any = None,
    graph: Mapping[Any, Any] | None = None,
    examples: int = 0,
    id: str | None = None,
    random_state: int | None = None,
    **options: Unpack[Options],
) -> Diagnosis:
    """Look for each of the seven sources of bias, and say what any that is left out would need.

    Args:
        features: The columns that the model sees. By default, all without another role.
        ignore: Columns that are not among those.
        population: Each group's size among those whom the model will serve: see `representation`.
        population_size: That table's column of sizes, where it is not plain.
        train: The training set, if `data` is the test set. Only its groups are read.
        final: The column of the final decision, after people reviewed the model's.
        period: A column of dates or periods. The later period starts at `since`.
        date_order: "day-first" or "month-first", if the dates could be either.
        proxy_limit: How strong a proxy may be: see `proxies`.
        model: The fitted model or a function, for `flip_test`.
        graph: Each column's parents, for `counterfactual`.
        examples: How many individuals to list in each check of them. None are by default.
        id: The column that names those individuals, in place of row numbers.
        random_state: Seeds the samples, and the models that the checks train.

    Other arguments, and the `Options`, are as in `audit`.

    >>> loans = {"sex": ["f", "m"] * 200, "repaid": [0, 1, 1, 1] * 100}
    >>> diagnose(loans, groups="sex", label="repaid").found
    ['historical']
    """
    people = People.read(locals())
    people.need("groups", *filter(people.has, ("label", "decision")))
    _check_options(people)
    allowed = [check for source in SOURCES for check in source.checks if check.allowed(people)]
    # Of the closer looks, consistency too has a verdict on the groups.
    shared = replace(people, shared_by=len(allowed) + 1)
    looks = _closer_looks(shared)

    notes = list(people.notes)
    with working("Diagnosing", len(allowed) + len(looks)) as step:

        def attempt(name: str, run: Callable[[], Evidence], asked_for: bool) -> Evidence | None:
            """A check that the user did not ask for by name may not stop the others."""
            try:
                result = run()
            except InputError as error:
                if asked_for:
                    raise
                notes.append(f"The check of {name} was left out. {error}".replace("\n", " "))
                return None
            finally:
                step()
            notes.extend(result.notes)
            return result

        inquiries = []
        for source in SOURCES:
            made = [
                attempt(check.name, partial(check.run, shared), "features" not in check.needs)
                for check in source.checks
                if check in allowed
            ]
            inquiries.append(Inquiry(source, tuple(filter(None, made)), None in made))
        closer = [attempt(name, run, False) for name, run in looks.items()]
    for test in _causal_tests(people, data) if model is not None else ():
        closer.append(test)
        notes += test.notes

    read = {path for i in inquiries for check in i.checks for path in check.origin.also_read}
    provenance = people.provenance(files=sorted(read))
    provenance["notes"] = tuple(dict.fromkeys(notes))
    return Diagnosis(
        inquiries=tuple(inquiries), closer_looks=tuple(filter(None, closer)), **provenance
    )


def _check_options(people: People) -> None:
    """Refuse an option that is wrong, or that would silently do nothing."""
    companions = {
        "graph": "model",
        "since": "period",
        "date_order": "period",
        "population_size": "population",
    }
    for option, needed in companions.items():
        if option in people.given and needed not in people.given:
            raise InputError(f"--{option.replace('_', '-')} needs --{needed}. Add it.")
    require_count("--examples", people.given.get("examples", 0), 0, MOST_EXAMPLES)
    require_number("--proxy-limit", people.given.get("proxy_limit", 0), 0, 1, "from 0 to 1")
    if "train" in people.given and "population" not in people.given:
        people.need("decision")
    if people.has("final"):
        people.need("decision")


def _closer_looks(people: People) -> dict[str, Callable[[], Evidence]]:
    """The other analyses that the columns allow."""
    looks: dict[str, Callable[[], Evidence]] = {}
    if not people.has("features"):
        return looks
    has_output = people.has("decision") or people.has("score")
    sampled = replace(people, given={**people.given, "most_rows": _MEASURED})
    if has_output or people.has("label"):
        looks["the gap's breakdown"] = partial(breakdown.of_people, people)
    if has_output:
        searched = [*people.groups, *people.other_features]
        looks["slices"] = partial(slices.of_people, people, searched, people.counts.plan.bins)
        looks["consistency"] = partial(consistency.of_people, sampled)
    # The default constant means something only for chances.
    if people.has("score") and (abs(people.values("score") - 0.5) <= 0.5).all():
        looks["Lipschitz violations"] = partial(lipschitz.of_people, sampled)
    return looks


def _causal_tests(people: People, data: Any) -> list[Evidence]:
    given, model = people.given, people.given["model"]
    # The model gets the caller's own kind of frame, and so the types that it was fitted on.
    rows = data if Sample.holds(data) else Sample(people.rows.frame)
    shared = ("threshold", "bins", "reference", "confidence", "examples", "id", "random_state")
    settings = {name: given[name] for name in shared if name in given}
    settings["groups"] = list(people.groups)
    for positive in people.counts.plan.positive.get("", ()):
        if positive in map(str, getattr(model, "classes_", [positive])):
            settings["positive"] = positive
    if sources.is_path(data):
        rows = as_model_takes(rows, Model(model, people.groups))
    tests: list[Evidence] = [effects.flip_test(model, rows, **settings)]
    if "graph" in given:
        settings |= {name: given[name] for name in ("graph", "tolerance") if name in given}
        tests.append(effects.counterfactual(model, rows, **settings))
    return tests
