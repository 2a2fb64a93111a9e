"""Human bias: the model's decisions that people overturned, by group and by direction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Unpack

import numpy as np

from evenhand.audits.evidence import GroupGaps
from evenhand.audits.people import Options, People
from evenhand.audits.subjects import View
from evenhand.errors import plural, quote
from evenhand.measure.arrays import Floats
from evenhand.measure.criteria import Verdict
from evenhand.measure.estimates import Estimates
from evenhand.measure.rates import Higher, Measure
from evenhand.tables.outcomes import read_flags


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Overrides(GroupGaps):
    """How often each group's yes was turned into a no, and its no into a yes."""

    kind: ClassVar[str] = "overrides"
    title: ClassVar[str] = "Overrides"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "The model is overruled more often for some groups, beyond the limits.",
        Verdict.INCONCLUSIVE: "This data cannot settle whether overrides differ by too much.",
        Verdict.PASS: "Differences in overrides are within the limits.",
    }
    caution: ClassVar[str] = (
        "Reviewers may know things that the model does not, or be correcting its bias. Read the "
        "reasons that they gave."
    )


def overrides(
    data: Any,
    *,
    groups: Any,
    final: str,
    decision: Any = None,
    score: Any = None,
    threshold: float | None = None,
    **options: Unpack[Options],
) -> Overrides:
    """Compare the model's decision with the `final` one, in the column of that name.

    Other arguments, and the `Options`, are as in `audit`. `positive` may name `final`'s values too.

    >>> loans = {"sex": ["f", "m"] * 100, "model": [1] * 200, "granted": [0, 1, 1, 1] * 50}
    >>> print(overrides(loans, groups="sex", decision="model", final="granted").verdict)
    fail
    """
    return of_people(People.read(locals()))


def of_people(everyone: People) -> Overrides:
    everyone.need("groups", "decision", "final")
    people, (final,) = everyone.counted_by(_final(everyone))
    decision, verb = people.values("decision"), people.words.verb
    changed = np.abs(final - decision)
    directions = {
        ("overridden_to_no", f"share of the {verb} who were overruled"): 1,
        ("overridden_to_yes", "share of the others who were overruled"): 0,
    }
    measures, rows = [], []
    for (name, title), side in directions.items():
        rows.append(np.where(decision == side, changed, np.nan))
        higher = Higher.FEWER_SELECTED if side else Higher.MORE_SELECTED
        measures.append(Measure(name, title, higher, True, has_ratio=bool((rows[-1] == 1).any())))

    def estimate(view: View) -> Estimates:
        return Estimates.stack([people.mean(view.grouping, values, True) for values in rows])

    notes = []
    if unknown := people.counts.rows[np.isnan(final)].sum():
        column = quote(people.rows.roles["final"])
        notes.append(f"Left out of the overrides for a blank {column}: {plural(unknown, 'row')}.")
    audit = people.judge("overrides", measures, estimate)
    return Overrides(audit=audit, **people.provenance(*notes))


def _final(people: People) -> Floats:
    """The final decision as 1, 0 or NaN. Unless told otherwise, it speaks as the model's does."""
    name = people.rows.roles["final"]
    own, like = people.counts.plan.positive.get(name), people.counts.decision.names[1]
    return read_flags(people.sample.series(name), name, own, like)[0]
