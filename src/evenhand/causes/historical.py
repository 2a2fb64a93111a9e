"""Historical bias: gaps in the labels themselves, before any model is trained."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Unpack

from evenhand.audits.evidence import GroupGaps
from evenhand.audits.people import Counted, Options
from evenhand.measure.criteria import Verdict
from evenhand.measure.rates import BASE_RATE

_POSITIVE = replace(BASE_RATE, title="rate of positive labels")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelGaps(GroupGaps):
    """Each group's share of positive labels."""

    kind: ClassVar[str] = "label_gaps"
    title: ClassVar[str] = "Gaps in the labels"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "The labels themselves differ by group, beyond the limits.",
        Verdict.INCONCLUSIVE: "This data cannot settle whether the labels differ by too much.",
        Verdict.PASS: "Differences in the labels are within the limits.",
    }
    caution: ClassVar[str] = (
        "A model that learns these labels learns any gap in them. The data cannot say whether a "
        "gap comes from past treatment, from how outcomes were recorded, or from something else."
    )


def label_gaps(
    data: Any = None, *, groups: Any, label: Any, count: Any = None, **options: Unpack[Options]
) -> LabelGaps:
    """Compare the groups' outcomes, with no model involved.

    Other arguments, and the `Options`, are as in `audit`.

    >>> result = label_gaps(groups=["a"] * 100 + ["b"] * 100, label=[1] * 130 + [0] * 70)
    >>> print(result.verdict)
    fail
    """
    return of_people(Counted.count(locals()))


def of_people(people: Counted) -> LabelGaps:
    people.need("groups", "label")
    audit = people.judge("outcomes", [_POSITIVE], lambda view: view.confusion.rates([_POSITIVE]))
    return LabelGaps(audit=audit, **people.provenance())
