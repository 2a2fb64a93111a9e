"""A gate for builds: does this data meet the policy?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from evenhand import storage
from evenhand.audits import displays, method, sections
from evenhand.audits.audit import judge
from evenhand.audits.result import Audit
from evenhand.audits.subjects import subjects_for
from evenhand.audits.words import group_name
from evenhand.errors import InputError, listing
from evenhand.measure.comparison import Comparison, Terms
from evenhand.measure.criteria import Criterion, Verdict
from evenhand.measure.rates import Measure
from evenhand.report import figures, junit, markdown
from evenhand.report.blocks import (
    Facts,
    Finding,
    Grid,
    Report,
    Row,
    Section,
    Table,
    Text,
    Value,
    ranked,
)
from evenhand.report.result import Result
from evenhand.tables.request import count_rows
from evenhand.tables.tidy import tidy
from evenhand.tables.unknowns import with_unknowns_blank
from evenhand.watch.baseline import Baseline, Change
from evenhand.watch.policy import Policy

EXIT_STATUS = {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCONCLUSIVE: 3}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Check(Result):
    """The verdict on each requirement of a policy."""

    kind: ClassVar[str] = "check"
    policy: Policy
    #: One audit for each required criterion, judged on that alone.
    audits: tuple[Audit, ...]
    #: With a baseline, how each required measure has moved.
    changes: tuple[Change, ...] = ()

    def requirements(self) -> Iterator[tuple[Audit, Criterion, Comparison]]:
        return ((audit, audit.deciding[0], c) for audit in self.audits for c in audit.comparisons)

    @property
    def verdict(self) -> Verdict:
        """The worst verdict of any requirement. A regression fails."""
        regressions = (Verdict.FAIL for change in self.changes if change.regressed)
        return Verdict.worst([*(audit.verdict for audit in self.audits), *regressions])

    @property
    def exit_status(self) -> int:
        """0 for a pass, 1 for a fail and 3 for inconclusive."""
        return EXIT_STATUS[self.verdict]

    def __bool__(self) -> bool:
        """True only for a pass, so that `assert check(...)` can fail."""
        return self.verdict is Verdict.PASS

    def content(self) -> dict[str, Any]:
        parts = [audit.judged(audit.comparisons) for audit in self.audits]
        groups = parts[0]["groups"]
        for part in parts[1:]:
            for entry, other in zip(groups, part["groups"], strict=True):
                entry["rates"] |= other["rates"]
        ready = self.audits[0].tidy
        return {
            "rows": {"read": ready.rows_read, "used": ready.rows_used},
            "verdict": self.verdict.value,
            "findings": [finding.text for finding in self._findings()],
            "groups": groups,
            "criteria": [entry for part in parts for entry in part["criteria"]],
            "baseline": [
                {
                    "rate": change.measure.name,
                    "higher": change.comparison.where(change.pair[0]),
                    "lower": change.comparison.where(change.pair[1]),
                    "before": change.before,
                    "now": change.now,
                    "growth": change.growth.to_dict(),
                    "regressed": change.regressed,
                }
                for change in self.changes
            ],
            "rationale": {
                key: v if isinstance(v, list) else str(v)
                for key, v in self.policy.rationale.items()
            },
        }

    def columns(self) -> Mapping[str, Sequence[Any]]:
        parts = [audit.verdict_columns() for audit in self.audits]
        return {name: [value for part in parts for value in part[name]] for name in parts[0]}

    def _findings(self) -> list[Finding]:
        found = [entry.finding for audit in self.audits for entry in audit.findings]
        found += [_regression(change) for change in self.changes if change.regressed]
        return ranked(found)

    def describe(self, full: bool) -> Report:
        first = self.audits[0]
        rows: list[Row] = []
        for _, criterion, c in self.requirements():
            gap, ratio = c.widest(criterion)
            measure = criterion.measures[0]
            cells = figures.cell(gap, measure.percent, not full), figures.cell(ratio, False).text
            rows.append(
                [
                    f"{criterion.title}, by {c.title}",
                    Value("", "", c.verdict(criterion)),
                    _limits(c.terms, measure),
                    *cells,
                ]
            )
        caption = f"Gaps in rates are in points, with {100 * self.policy.confidence:g}% intervals."
        if self.changes and not any(change.regressed for change in self.changes):
            known = " among the groups that it has" * any(c.new_groups for c in self.changes)
            caption += f" No difference is shown to have grown since the baseline{known}."
        definition = first.words.definition.replace("add --punitive", "set punitive = true")
        parts = [
            Section("", [Text(definition, "aside")]),
            Section(
                "Requirements",
                [Table(["Requirement", "Verdict", "Limits", "Gap", "Ratio"], rows, caption, 3)],
            ),
            Section("Findings", self._findings()[: 20 if full else 6]),
        ]
        if reasons := {name: text for name, text in self.policy.reasons().items() if text}:
            parts.append(Section("Why this policy", [Facts(reasons)]))
        if full:
            charts = {
                m.name: displays.dots(audit, m)
                for audit in self.audits
                for m in audit.deciding[0].measures[:4]
            }
            parts += [
                Section("By group", [Grid(list(charts.values()))]),
                method.accounting(first),
                method.method(first),
            ]
        return Report(sections.title(first, "Policy check"), self._headline(), self.verdict, parts)

    def _headline(self) -> str:
        names = listing(a.deciding[0].words for a in self.audits if a.verdict is self.verdict)
        alike = self.audits[0].words.constant(self.audits[0].comparisons[0])
        return {
            Verdict.PASS: f"The policy is met. {alike}".strip(),
            Verdict.INCONCLUSIVE: f"This data cannot settle whether the policy is met on {names}.",
            Verdict.FAIL: f"The policy is broken on {names}."
            if names
            else "Groups are further apart than in the baseline.",
        }[self.verdict]

    def to_markdown(self, path: storage.PathLike | None = None) -> str:
        """The brief report, for a pull request. It is also written to `path`, if one is given."""
        return self._written(markdown.render(self.report(full=False)), path)

    def to_junit(self, path: storage.PathLike | None = None) -> str:
        """JUnit XML, with a test for each requirement. An inconclusive one is an error."""
        cases = [
            (
                f"{criterion.name} by {c.title}",
                c.verdict(criterion),
                [f.finding for f in audit.findings if f.comparison is c],
            )
            for audit, criterion, c in self.requirements()
        ]
        cases += [
            (
                f"{ch.measure.name} by {ch.comparison.title} against the baseline",
                Verdict.FAIL if ch.regressed else Verdict.PASS,
                [_regression(ch)],
            )
            for ch in self.changes
        ]
        return self._written(junit.render(cases), path)


def _limits(terms: Terms, measure: Measure) -> str:
    tolerance, least = terms.tolerance(measure), terms.min_ratio(measure)
    limits = []
    if tolerance is not None:
        limits.append(
            f"gap \N{LESS-THAN OR EQUAL TO} {tolerance * (100 if measure.percent else 1):g}"
        )
    if least:
        limits.append(f"ratio \N{GREATER-THAN OR EQUAL TO} {least:g}")
    return ", ".join(limits)


def _regression(change: Change) -> Finding:
    measure = change.measure
    higher, lower = (group_name(change.comparison, group) for group in change.pair)
    now, before = (figures.distance(gap, measure.percent) for gap in (change.now, change.before))
    return Finding(
        Verdict.FAIL,
        f"Regression, by {change.comparison.title}",
        f"The {measure.title} is {now} higher in the {higher} group than in the {lower} group. In "
        f"the baseline they were {before} apart.",
    )


def check(data: Any = None, policy: Any = None, *, baseline: Any = None, **options: Any) -> Check:
    """Judge data against a policy: a TOML file's path, a mapping like it, or its keys as options.

    `data` is anything that `audit` takes.
    `baseline` is an earlier audit or check, or the file of its JSON. A difference that is shown to
    have grown since then fails, even if it is still within the limits.

    >>> result = check(
    ...     groups=list("aabb"), decision=[1, 0, 1, 0], count=[80, 20, 40, 60],
    ...     criterion="demographic_parity", tolerance=0.1,
    ... )
    >>> result.exit_status
    1
    """
    rules = Policy.of(policy, options)
    raw, origin = count_rows(data, rules.columns, **rules.reading)
    ready = tidy(with_unknowns_blank(raw))
    sets = [names for names in raw.plan.attribute_sets if rules.intersection or len(names) == 1]
    audits: dict[str, Audit] = {}
    for name, limits in rules.require.items():
        subjects, lead = subjects_for(ready, name, None, rules.punitive)
        alone = [replace(s, criteria=[c for c in s.criteria if c is lead]) for s in subjects]
        found = judge(
            ready,
            alone,
            limits,
            origin,
            lead=lead,
            punitive=rules.punitive,
            reference=rules.reference,
            attribute_sets=sets,
            shared_by=len(rules.require),
        )
        if audits.setdefault(found.deciding[0].name, found) is not found:
            raise InputError(f"The policy requires {found.deciding[0].words} twice. Keep one.")
    first = next(iter(audits.values()))
    changes: list[Change] = []
    files = list(rules.files)
    if baseline is not None:
        earlier = Baseline.of(baseline)
        files += [earlier.name]
        watched = {
            (c.attributes, m.name): (c, m)
            for a in audits.values()
            for c in a.comparisons
            for m in a.deciding[0].measures
        }
        changes = [
            earlier.change(c, m, rules.baseline_tolerance, len(watched))
            for c, m in watched.values()
        ]
    shown = {
        k: v for k, v in first.options.items() if k not in ("criterion", "tolerance", "min_ratio")
    }
    return Check(
        origin=replace(origin, also_read=tuple(files)),
        notes=(*first.notes, *_new_groups(changes)),
        options=shown,
        policy=rules,
        audits=tuple(audits.values()),
        changes=tuple(changes),
    )


def _new_groups(changes: Sequence[Change]) -> list[str]:
    names = {group_name(c.comparison, group): None for c in changes for group in c.new_groups}
    said = f"Not in the baseline, so only held to the limits: {listing(names, most=5)}."
    return [said] if names else []


def assert_fair(
    data: Any = None, policy: Any = None, *, allow_inconclusive: bool = False, **options: Any
) -> Check:
    """Fail a test, with the findings as its message, unless `check` passes.

    The arguments are those of `check`. With `allow_inconclusive`, too little data is no failure.

    >>> rows = {"sex": list("FFMM"), "hired": [1, 0, 1, 0], "n": [5000] * 4}
    >>> columns = {"groups": "sex", "decision": "hired", "count": "n"}
    >>> print(assert_fair(rows, **columns, criterion="demographic_parity", tolerance=0.1).verdict)
    pass
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    result = check(data, policy, **options)
    if result.verdict is Verdict.FAIL or (
        result.verdict is Verdict.INCONCLUSIVE and not allow_inconclusive
    ):
        raise AssertionError(str(result))
    return result
