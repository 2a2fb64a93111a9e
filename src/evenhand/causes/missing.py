"""Measurement bias: values that are missing more often for some groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Unpack

import numpy as np

from evenhand.audits.evidence import GroupGaps
from evenhand.audits.people import Options, People
from evenhand.audits.subjects import View
from evenhand.measure.criteria import Verdict
from evenhand.measure.estimates import Estimates
from evenhand.measure.rates import Higher, Measure
from evenhand.report.blocks import Block, Finding
from evenhand.tables.axes import blanks_in


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MissingValues(GroupGaps):
    """The share of each group that lacks each column."""

    kind: ClassVar[str] = "missing_values"
    title: ClassVar[str] = "Missing values"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "Values are missing more often for some groups, beyond the limits.",
        Verdict.INCONCLUSIVE: "This data cannot settle whether some groups lack more values.",
        Verdict.PASS: "No group lacks values more often than the limits allow.",
    }
    caution: ClassVar[str] = "A missing value that was filled in, or written as 0, is not seen."

    #: Whether no value is missing at all.
    complete: bool

    @property
    def findings(self) -> list[Finding]:
        if self.complete:
            return [Finding(Verdict.PASS, self.title, "No value is missing.")]
        return super().findings

    def details(self, full: bool) -> list[Block]:
        return [] if self.complete else super().details(full)


def missing_values(
    data: Any,
    *,
    groups: Any,
    features: Sequence[str] | None = None,
    label: Any = None,
    **options: Unpack[Options],
) -> MissingValues:
    """Compare how often each feature, and the label, is missing in each group.

    Blanks, NaN and marks such as "?" and "NA" count as missing. By default every column without
    another role is a feature.
    Other arguments, and the `Options`, are as in `audit`.

    >>> people = {"sex": ["f", "m"] * 100, "income": [None, 20, 30, 40] * 50}
    >>> print(missing_values(people, groups="sex").findings[0].text)
    The share with no income is 50.0% in the f group, against 0.0% in the m group.
    """
    return of_people(People.read(locals()))


def of_people(people: People) -> MissingValues:
    people.need("groups", *() if people.has("label") else ("features",))
    blank = {
        name: blanks_in(people.rows.frame[name]).astype(float) for name in people.other_features
    }
    if people.has("label"):
        blank[people.rows.roles["label"]] = np.isnan(people.values("label")).astype(float)
    gappy = sorted((name for name in blank if blank[name].any()), key=lambda n: -blank[n].sum())
    names = gappy or list(blank)[:1]
    # One in a thousand against two is no finding, so only the difference is judged.
    measures = [
        Measure(f"missing[{name}]", f"share with no {name}", Higher.WORSE, True, has_ratio=False)
        for name in names
    ]

    counted, flags = people.counted_by(*(blank[name] for name in names))

    def estimate(view: View) -> Estimates:
        return Estimates.stack([counted.mean(view.grouping, flag, True) for flag in flags])

    audit = counted.judge("missing_values", measures, estimate)
    return MissingValues(audit=audit, complete=not gappy, **people.provenance())
