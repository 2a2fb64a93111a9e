"""People, counted or in memory, with the terms on which their groups are compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np

from evenhand.audits.audit import judge
from evenhand.audits.result import Audit
from evenhand.audits.subjects import Subject, View
from evenhand.audits.words import Words
from evenhand.errors import InputError, unknown
from evenhand.measure import means
from evenhand.measure.arrays import Floats
from evenhand.measure.counts import Counts, Grouping, moments
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Criterion, Limits
from evenhand.measure.estimates import Estimates
from evenhand.measure.options import column_names, listed, seed
from evenhand.measure.rates import Measure
from evenhand.tables import roles, sources
from evenhand.tables.amounts import as_amounts
from evenhand.tables.roles import Roles, Rows
from evenhand.tables.sample import Sample

_COLUMN_OPTIONS = ("final", "period", "id")
_CURES = {
    "groups": "--group COL",
    "label": "--label COL",
    "decision": "--decision COL, or --score COL --threshold T",
    "features": "--feature COL",
}


class Options(TypedDict, total=False):
    """The further options of `diagnose`, its checks and `find_slices`. See `audit` for each."""

    positive: Any
    punitive: bool
    weight: Any
    bins: Any
    unknown: Any
    reference: Any
    tolerance: float | None
    min_ratio: float | None
    confidence: float
    sheet: str | None
    decimal: str | None


@dataclass(frozen=True, eq=False)
class Counted:
    """Counts of people, and everything that a call said about them."""

    rows: Roles
    limits: Limits
    #: The call's arguments, without those that are None.
    given: Mapping[str, Any]
    notes: tuple[str, ...]
    #: How many checks share the chance of a false finding.
    shared_by: int = 1

    @staticmethod
    def count(arguments: Mapping[str, Any]) -> "Counted":
        """Count the `data` of a public function's `locals()`, which may hold further `options`."""
        given, limits = _given(arguments)
        counted = roles.count_roles(arguments["data"], given)
        return Counted(counted, limits, given, counted.tidy.notes)

    @property
    def counts(self) -> Counts:
        return self.rows.tidy.counts

    @property
    def groups(self) -> tuple[str, ...]:
        return self.rows.groups

    @property
    def words(self) -> Words:
        return Words.of(self.rows.tidy, bool(self.given.get("punitive")))

    def has(self, role: str) -> bool:
        """Whether there are "groups", a "label", a "decision" or another role."""
        plan = self.counts.plan
        derived = {"groups": self.groups, "decision": plan.decides or plan.decision is not None}
        return bool(derived.get(role, role in self.rows.roles))

    def lacks(self, *needed: str) -> list[str]:
        """The options that would supply those of the `needed` roles that are missing."""
        return [_CURES.get(role, f"--{role} COL") for role in needed if not self.has(role)]

    def need(self, *needed: str) -> None:
        """Refuse to go on without these roles, or with more classes than yes and no."""
        if missing := self.lacks(*needed):
            raise InputError(f"This needs more columns. Add {'; and '.join(missing)}.")
        if self.rows.tidy.multiclass and {"label", "decision"} & set(needed):
            raise InputError(
                "This needs yes-or-no outcomes, and these are several classes. Say which count "
                "as yes with --positive."
            )

    def values(self, role: str) -> Floats:
        """Each cell's "label" or "decision" as a code: 1 is yes. NaN is a blank."""
        axis = getattr(self.counts, role)
        return np.where(axis.known, axis.codes, np.nan)

    def mean(self, grouping: Grouping, values: Floats, is_share: bool) -> Estimates:
        """Each group's mean of a figure that cells have. A share is a mean of ones and zeros."""
        counts = self.counts
        weights = {1: counts.weight, 2: counts.weight2}
        sums = {
            f"x{suffix}": weights[weight_power] * values**power
            for suffix, (weight_power, power) in moments(counts.plan).items()
        }
        found = means.mean(
            replace(counts, sums=counts.sums | sums), grouping, "x", values == values
        )
        return replace(found, spread=None) if is_share else found

    def judge(
        self,
        name: str,
        measures: Sequence[Measure],
        estimate: Callable[[View], Estimates],
        scales: Mapping[str, float] | None = None,
    ) -> Audit:
        """Compare the groups in some measures, with the intervals and verdicts of an audit."""
        criterion = Criterion(name, "", tuple(measures), main=True)
        audit = judge(
            self.rows.tidy,
            [Subject(measures, [criterion], estimate, scales or {})],
            self.limits,
            self.rows.origin,
            punitive=self.words.punitive,
            reference=self.given.get("reference"),
        )
        terms = replace(audit.terms, shared_by=audit.terms.shared_by * self.shared_by)
        shared = tuple(replace(c, terms=terms, confusion=None) for c in audit.comparisons)
        return replace(audit, comparisons=shared)

    def provenance(self, *notes: str, files: Sequence[str] = ()) -> dict[str, Any]:
        """The fields that every result has. No output may replace `files`, the other inputs."""
        given, origin = self.given, replace(self.rows.origin, also_read=tuple(files))
        options: dict[str, Any] = {
            k: v for k, v in given.items() if isinstance(v, str | int | float)
        }
        options |= {
            k: given[k] for k in ("positive", "reference", "unknown", "features") if k in given
        }
        options |= {"groups": self.groups, "bins": self.counts.plan.bins, **self.rows.roles}
        for name in ("population", "train"):
            if name in given and sources.is_path(path := given[name]):
                options[name] = [Path(one).name for one in listed(path)]
        options = {name: value for name, value in options.items() if value or value == 0}
        return {"origin": origin, "notes": (*self.notes, *notes), "options": options}


@dataclass(frozen=True, eq=False)
class People(Counted):
    """The rows themselves, with a cell of the counts for each."""

    rows: Rows
    features: tuple[str, ...] = field(kw_only=True)

    @classmethod
    def read(cls, arguments: Mapping[str, Any], **overrides: Any) -> Self:
        """As `count`. Columns without a role are read only if the function takes `features`."""
        given, limits = _given(arguments)
        others = {role: given[role] for role in _COLUMN_OPTIONS if role in given}
        for role, name in others.items():
            column_names(role, [name])
        seed(given.get("random_state"))
        # A model may need columns that are not among the features.
        everything = "features" in arguments and ("features" not in given or "model" in given)
        rows = roles.read_roles(arguments["data"], given | overrides, others, everything)
        features, notes = roles.feature_names(rows, given.get("features"), given.get("ignore"))
        given |= {"features": tuple(features)} if given.keys() & {"features", "ignore"} else {}
        return cls(rows, limits, given, (*rows.tidy.notes, *notes), features=tuple(features))

    def __len__(self) -> int:
        return len(self.rows.frame)

    @cached_property
    def sample(self) -> Sample:
        """The rows, with any features that spell amounts or dates read as those."""
        frame = self.rows.frame
        return Sample(frame.with_columns(as_amounts(frame[n])[0] for n in self.other_features))

    @property
    def random_state(self) -> int:
        return int(self.given.get("random_state", 0))

    @property
    def other_features(self) -> list[str]:
        """The features that are not themselves protected."""
        return [name for name in self.features if name not in self.groups]

    def counted_by(self, *flags: Floats) -> tuple[Counted, list[Floats]]:
        """The people counted by some figures that are 1, 0 or NaN, and each cell's figures."""
        counts, first = self.counts.merged(*(np.fmin(flag, 2).astype(np.intp) for flag in flags))
        own = self.rows
        rows = Roles(replace(own.tidy, counts=counts), own.groups, own.roles, own.origin)
        counted = Counted(rows, self.limits, self.given, self.notes, self.shared_by)
        return counted, [flag[first] for flag in flags]

    def has(self, role: str) -> bool:
        return bool(self.other_features) if role == "features" else super().has(role)

    def values(self, role: str) -> Floats:
        """Any role's amounts, or its classes as codes."""
        if role in ("label", "decision") and self.counts.plan.task != "regression":
            return super().values(role)
        return self.sample.finite_numbers(self.rows.roles[role])


def _given(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], Limits]:
    options = arguments.get("options", {})
    known = [*(name for name in arguments if name != "options"), *Options.__annotations__]
    for name in options.keys() - known:
        if name == "count":
            raise InputError("This needs a row for each person, so it takes no count.")
        raise unknown("There is no option", name, known)
    merged = {**arguments, **options}
    given = {k: v for k, v in merged.items() if v is not None and k not in ("data", "options")}
    confidence = given.get("confidence", DEFAULT_CONFIDENCE)
    return given, Limits.given(given.get("tolerance"), given.get("min_ratio"), confidence)
