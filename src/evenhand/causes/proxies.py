"""Measurement bias: features that give a protected attribute away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Unpack

import numpy as np

from evenhand.audits.evidence import Evidence
from evenhand.audits.people import Options, People
from evenhand.causes.levels import Levels
from evenhand.causes.probe import FEWEST_ROWS, Recoverability, recoverability
from evenhand.errors import InputError, listing, quote
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.measure.options import require_number
from evenhand.measure.sampling import even_sample
from evenhand.progress import working
from evenhand.report import charts
from evenhand.report.blocks import Block, Finding, Grid, Row, Table, Text, Value, ranked
from evenhand.report.result import as_columns
from evenhand.tables.features import Features

DEFAULT_LIMIT = 0.2
_MOST_GROUPS, _MOST_ROWS, _MOST_CATEGORIES = 12, 20_000, 1000
_TOGETHER = "All together"


class Proxy(NamedTuple):
    """How well some features tell one attribute's groups apart."""

    #: None for all the features together.
    feature: str | None
    #: The group that they most surely pick out.
    group: str
    #: The share of that group picked out, minus the share of others taken for it.
    strength: Interval
    #: The highest that any group's strength could be.
    ceiling: float
    probe: Recoverability

    def to_dict(self) -> dict[str, Any]:
        probe = self.probe
        return {
            "feature": self.feature,
            "group": self.group,
            "strength": self.strength.to_dict(),
            "balanced_accuracy": Interval(probe.value, probe.low, probe.high).to_dict(),
            "chance": probe.chance,
            "auc": probe.auc,
            "n": probe.n,
        }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Proxies(Evidence):
    """How well each feature, and all together, predict each protected attribute out of fold."""

    kind: ClassVar[str] = "proxies"
    title: ClassVar[str] = "Proxies"
    headlines: ClassVar[Mapping[Verdict, str]] = {
        Verdict.FAIL: "The features give a protected attribute away, so hiding it is not enough.",
        Verdict.INCONCLUSIVE: "This data cannot settle whether the features are strong proxies.",
        Verdict.PASS: "No probe recovered a protected attribute beyond the limit.",
    }
    caution: ClassVar[str] = (
        "A proxy lets a model treat groups differently. Whether it does so is a question for "
        "the counterfactual test, and a stronger probe might recover more."
    )

    #: By attribute: all features together, and then each alone, the strongest first.
    proxies: Mapping[str, tuple[Proxy, ...]]
    limit: float

    @property
    def findings(self) -> list[Finding]:
        return ranked([self._finding(name, found) for name, found in self.proxies.items()])

    def _finding(self, attribute: str, found: Sequence[Proxy]) -> Finding:
        together, *alone = found
        verdict = Verdict.INCONCLUSIVE
        if any(proxy.strength.low > self.limit for proxy in found):
            verdict = Verdict.FAIL
        elif all(proxy.ceiling <= self.limit for proxy in found):
            verdict = Verdict.PASS
        text = (
            f"From the features alone, a model picks out people with {attribute} = "
            f"{together.group} with a strength of {max(together.strength.value, 0):.2f}, where 0 "
            "is "
            "guessing and 1 is certainty."
        )
        telling = [proxy for proxy in alone if proxy.strength.low > 0][:3]
        if telling:
            named = listing(f"{p.feature} (strength {p.strength.value:.2f})" for p in telling)
            text += f" The most telling: {named}."
        aside = (
            f"The limit is {self.limit:g}, and the model is tested on rows that it has not seen."
        )
        return Finding(verdict, f"{self.title}, for {attribute}", text, aside)

    def details(self, full: bool) -> list[Block]:
        drawn, tables = list[Block](), list[Block]()
        for attribute, found in self.proxies.items():
            shown = found[: 21 if full else 6]
            dots = [
                charts.Dot(
                    p.feature or _TOGETHER,
                    p.strength,
                    "worse" if p.strength.low > self.limit else "plain",
                )
                for p in shown
            ]
            title = f"Strength as a proxy for {attribute}"
            drawn.append(charts.dots(f"proxies_{attribute}", title, {"": dots}, False))
            rows: list[Row] = [[p.feature or _TOGETHER, p.group, _brief(p.strength)] for p in shown]
            tables.append(Table([f"Proxy for {attribute}", "Picks out", "Strength"], rows, "", 2))
        key = (
            "Strength is the share of a group that is picked out, minus the share of others taken "
            "for it."
        )
        return [Grid(drawn), *tables, Text(key, "aside")]

    def entries(self) -> dict[str, Any]:
        listed = [
            {
                "attribute": name,
                "together": together.to_dict(),
                "features": [p.to_dict() for p in alone],
            }
            for name, (together, *alone) in self.proxies.items()
        ]
        return {"limit": self.limit, "proxies": listed}

    def columns(self) -> Mapping[str, Sequence[Any]]:
        """One row for each attribute and feature. A null feature is all of them together."""
        rows = [
            (attribute, p.feature, p.group, *p.strength, p.probe.value, p.probe.auc)
            for attribute, found in self.proxies.items()
            for p in found
        ]
        titles = ("attribute", "feature", "group", "strength", "low", "high", "accuracy", "auc")
        return as_columns(titles, rows)


def _brief(strength: Interval) -> Value:
    return Value(f"{strength.value:.2f}", f"{strength.low:.2f} to {strength.high:.2f}")


def proxies(
    data: Any,
    *,
    groups: Any,
    features: Sequence[str] | None = None,
    proxy_limit: float = DEFAULT_LIMIT,
    random_state: int | None = None,
    **options: Unpack[Options],
) -> Proxies:
    """Measure how well each feature, and all of them together, predict each protected attribute.

    Args:
        features: The columns that a model would see. By default, all the others.
        proxy_limit: The strength allowed, from 0 (guessing) to 1 (certainty).

    Other arguments, and the `Options`, are as in `audit`.

    >>> people = {"sex": ["f", "m"] * 100, "club": ["netball", "rugby"] * 100, "age": [30] * 200}
    >>> together, first, second = proxies(people, groups="sex").proxies["sex"]
    >>> first.feature, first.strength.value
    ('club', 1.0)
    """
    return of_people(People.read(locals()))


def of_people(people: People) -> Proxies:
    people.need("groups", "features")
    limit = people.given.get("proxy_limit", DEFAULT_LIMIT)
    require_number("--proxy-limit", limit, 0, 1, "from 0 to 1, like 0.2")
    notes = ["Proxies are measured without the weights."] if people.has("weight") else []
    found = {attribute: _probed(people, attribute, notes) for attribute in people.groups}
    return Proxies(proxies=found, limit=float(limit), **people.provenance(*notes))


def _probed(people: People, attribute: str, notes: list[str]) -> tuple[Proxy, ...]:
    axis, features = people.counts.attributes[attribute], people.other_features
    sizes = np.bincount(axis.codes[axis.known], minlength=len(axis.names))
    usable = [code for code in np.argsort(-sizes, kind="stable") if sizes[code] >= FEWEST_ROWS]
    if len(usable) < 2:
        raise InputError(f"{quote(attribute)} needs two groups of {FEWEST_ROWS} rows to be probed.")
    probed = usable[:_MOST_GROUPS]
    if len(probed) < np.count_nonzero(sizes):
        notes.append(f"Proxies for {quote(attribute)} are for its {len(probed)} largest groups.")
    codes = np.where(np.isin(axis.codes, probed), axis.codes, -1)
    rows = even_sample(codes, _MOST_ROWS, np.random.default_rng(people.random_state))
    sample = people.sample.only(features).take(rows)
    # Any of the features could look telling by luck, so each interval allows for them all.
    tries = people.shared_by * len(people.groups) * (len(features) + 1)
    settings: dict[str, Any] = {
        "confidence": 1 - (1 - people.limits.confidence) / tries,
        "random_state": people.random_state,
    }

    def proxy(feature: str | None, matrix: Any, **how: Any) -> Proxy:
        probe = recoverability(matrix, codes[rows], **how, **settings)
        code, strength = max(probe.separations.items(), key=lambda entry: entry[1].low)
        ceiling = max(separation.high for separation in probe.separations.values())
        return Proxy(feature, str(axis.names[code]), strength, ceiling, probe)

    with working(f"Probing for {attribute}", len(features) + 1) as step:
        encoding = Features.fit(sample)
        together = proxy(
            None, encoding.codes(sample), probe="trees", categorical=encoding.categorical
        )
        alone = []
        for name in features:
            step()
            alone.append(
                proxy(name, Levels.of(sample, name, _MOST_CATEGORIES).codes, probe="table")
            )
    return together, *sorted(alone, key=lambda found: -found.strength.value)
