"""Raw counts made ready to measure: names merged, values understood, every row accounted for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.errors import InputError, listing, plural, quote
from evenhand.measure.arrays import Bools, Floats
from evenhand.measure.counts import Axis, Counts
from evenhand.tables import groups, outcomes
from evenhand.tables.layout import TOTAL
from evenhand.tables.names import fold, natural
from evenhand.tables.outcomes import Values


@dataclass(frozen=True)
class Tidy:
    """Counts in which every cell has a decision.

    For a yes-or-no column the code 0 is negative and 1 is positive, and each is named by the
    user's own values. Classes have the same codes in the label and the decision.
    """

    counts: Counts
    multiclass: bool
    rows_read: int
    notes: tuple[str, ...]
    #: By attribute, the groups that are in the data but were left out whole, for lack of decisions.
    absent: Mapping[str, Sequence[str]]

    @property
    def rows_used(self) -> int:
        return int(self.counts.rows.sum())


def tidy(raw: Counts, blank_groups_shown: bool = True) -> Tidy:
    """Interpret raw counts. This works on the small table, so every engine gives one answer."""
    plan = raw.plan
    groups.check_size(raw)
    found = outcomes.columns(raw)
    multiclass = outcomes.is_multiclass(raw, found)
    notes = list(raw.notes)
    if plan.count is not None:
        raw = _without_totals(raw, notes)
    axes = _classes(raw, found) if multiclass else _yes_and_no(raw, found, notes)
    if plan.decision is None or plan.task == "regression":
        axes["decision"] = raw.decision.renamed(raw.decision.names, ["false", "true", None])
    counts = replace(raw, **axes)  # type: ignore[arg-type]

    undecided = ~counts.decision.known
    if counts.score is not None:
        unscored = ~undecided & np.isnan(counts.score)
        _note(
            notes,
            counts.rows[unscored],
            f"a blank {quote(plan.score)}",
            "left out of the score curves",
        )
    _note(notes, counts.rows[undecided], f"a blank or NaN {quote(plan.output)}", "left out")
    nobody = ~undecided & (counts.people == 0)
    _note(notes, counts.rows[nobody], f"a {quote(plan.count)} of 0", "left out")
    absent = absent_groups(counts, undecided) if undecided.any() else {}
    notes += [
        f"In {quote(column)}, {quote(plan.output)} is always blank for "
        f"{listing(map(quote, names), most=5)}, so no comparison of these groups can pass."
        for column, names in absent.items()
    ]
    if (undecided | nobody).any():
        counts = counts.take(~(undecided | nobody))
    if not counts.weight.sum():
        cause = "every weight is 0" if len(counts.rows) else f"{quote(plan.output)} is always blank"
        cause = "every count is 0" if nobody.any() and not len(counts.rows) else cause
        raise InputError(f"There are no rows to audit: {cause}.")

    if plan.label is not None:
        counted = (
            "selection" if plan.decides else "the mean output" if plan.output else "group sizes"
        )
        unlabelled = counts.rows[~counts.label.known]
        _note(notes, unlabelled, f"a blank {quote(plan.label)}", f"counted toward {counted} only")
    if plan.label is not None and plan.decides and not multiclass and _opposed(counts):
        notes.append(
            f"The positive values of {quote(plan.label)} and {quote(plan.output)} go against each "
            "other. If they do not mean the same outcome, add --positive COL=VALUE."
        )
    attributes = {}
    for name in plan.attributes:
        axis, merges = groups.tidy_names(
            counts, name, counts.attributes[name], plan.bins.get(name, ())
        )
        attributes[name] = axis
        notes += merges
        fate = (
            "shown as (blank), outside the comparisons"
            if name in plan.groups
            else "kept as a stratum"
        )
        if blank_groups_shown:
            _note(notes, counts.rows[~axis.known], f"a blank {quote(name)}", fate)
    counts = replace(counts, attributes=attributes)
    return Tidy(counts, multiclass, int(raw.rows.sum()), tuple(notes), absent)


def absent_groups(counts: Counts, undecided: Bools) -> dict[str, list[str]]:
    """The groups in which nobody has a decision. A lone row is more likely a stray line."""
    absent = {}
    for column in counts.plan.groups:
        axis = groups.tidy_names(counts, column, counts.attributes[column])[0]
        lost = (axis.total(counts.people * ~undecided) == 0) & (axis.total(counts.people) > 1)
        if names := [name for name, gone in zip(axis.names, lost, strict=True) if name and gone]:
            absent[column] = names
    return absent


def _opposed(counts: Counts) -> bool:
    """Whether decisions are worse than chance, by four standard errors."""
    known = counts.label.known
    cell = 2 * counts.label.codes[known] + counts.decision.codes[known]
    table = np.bincount(cell, counts.people[known], 4).reshape(2, 2)
    spread = np.sqrt(table.sum(axis=0).prod() * table.sum(axis=1).prod() / max(table.sum(), 1))
    return bool(np.linalg.det(table) < -4 * spread - 0.5)


def _without_totals(raw: Counts, notes: list[str]) -> Counts:
    """Drop a group called Total that holds exactly as many people as all the others."""
    for column in raw.plan.attributes:
        axis = raw.attributes[column]
        named = [
            bool(TOTAL.fullmatch(key := fold(name or ""))) or key in ("all", "overall")
            for name in axis.names
        ]
        totals = np.array(named)[axis.codes]
        if (
            totals.any()
            and len(axis.names) > 2
            and 2 * raw.people[totals].sum() == raw.people.sum()
        ):
            notes.append(
                f"In {quote(column)}, {plural(raw.rows[totals].sum(), 'row')} that only add up "
                "the others were not counted."
            )
            raw = raw.take(~totals)
    return raw


def _note(notes: list[str], rows: Floats, condition: str, fate: str) -> None:
    if total := rows.sum():
        verb = "was" if total == 1 else "were"
        notes.append(f"{plural(total, 'row')} with {condition} {verb} {fate}.")


def _yes_and_no(raw: Counts, found: dict[str, Values], notes: list[str]) -> dict[str, Axis]:
    axes = {}
    for role, positive in outcomes.positives(raw.plan.positive, found).items():
        values, axis = found[role], getattr(raw, role)
        yes = [key for key in values.found if key in positive]
        no = [key for key in values.found if key not in positive]
        names = values.spelled(no) or "negative", values.spelled(yes) or "positive"
        if names[0] == names[1]:
            names = "not " + names[1], names[1]
        sides = dict.fromkeys(no, names[0]) | dict.fromkeys(yes, names[1])
        new = [sides.get(outcomes.meaning(name) or "") for name in axis.names]
        axes[role] = axis.renamed(new, [*names, None])
        if len(no) > 1 and not values.self_evident:
            others = listing(quote(values.found[key][0]) for key in no)
            notes.append(f"In {quote(values.column)}, {others} were all counted as negative.")
    return axes


def _classes(raw: Counts, found: dict[str, Values]) -> dict[str, Axis]:
    spelling = {key: name for v in reversed(found.values()) for key, (name, _) in v.found.items()}
    for role, values in found.items():
        if len(spelling) > outcomes.MOST_CLASSES and len(values.found) > outcomes.MOST_CLASSES // 2:
            raise outcomes.not_binary(values, role)
    if (
        len(found) == 2
        and found["label"].found
        and not (found["label"].found.keys() & found["decision"].found.keys())
    ):
        label, decision = (quote(values.column) for values in found.values())
        raise InputError(
            f"{label} and {decision} have no class in common. Name classes alike in both."
        )
    order = [*(spelling[key] for key in sorted(spelling, key=natural)), None]
    axes = {role: getattr(raw, role) for role in found}
    return {
        role: axis.renamed([spelling.get(outcomes.meaning(n) or "") for n in axis.names], order)
        for role, axis in axes.items()
    }
