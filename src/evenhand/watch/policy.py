"""A fairness policy: which columns, which criteria, which limits, and why."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple, Self

from evenhand import storage
from evenhand.audits.tree import Choice
from evenhand.errors import InputError, quote, unknown
from evenhand.measure.criteria import DEFAULT_CONFIDENCE, Limits
from evenhand.measure.options import require_number, require_threshold
from evenhand.tables.files import read_text
from evenhand.tables.names import letters

FORMAT = 1


class _Kind(NamedTuple):
    types: tuple[type, ...]
    words: str


_TEXT = _Kind((str,), 'text in quotes, like "race"')
_TEXTS = _Kind((str, list), 'text or a list, like ["race", "sex"]')
_NUMBER = _Kind((int, float), "a number without quotes, like 0.05")
_FLAG = _Kind((bool,), "true or false, without quotes")
_TABLE = _Kind((dict,), "a section, like [require.equalized_odds]")
_BY_COLUMN = _Kind((str, int, float, bool, list, dict), "a value")

_COLUMNS = {
    "groups": _TEXTS,
    **dict.fromkeys(("label", "decision", "score", "value", "weight", "count", "task"), _TEXT),
    "threshold": _NUMBER,
    "positive": _BY_COLUMN,
    "bins": _BY_COLUMN,
    "unknown": _Kind((str, int, float, list), 'a value or a list, like ["Declined", 999]'),
}
_LIMITS = {"tolerance": _NUMBER, "min_ratio": _NUMBER}
_READING = {"sheet": _TEXT, "decimal": _TEXT}
_SECTIONS = {
    "rationale": {"why": _TEXT, "agreed_with": _TEXTS, "date": _Kind((str, date), "a date")},
    "baseline": {"tolerance": _NUMBER},
    "monitor": {
        **dict.fromkeys(("time", "every", "date_order", "id"), _TEXT),
        "drift_tolerance": _NUMBER,
    },
}
_TOP = {
    **_COLUMNS,
    **_LIMITS,
    **_READING,
    "confidence": _NUMBER,
    "reference": _BY_COLUMN,
    "punitive": _FLAG,
    "intersection": _FLAG,
    "criterion": _TEXT,
    "format": _Kind((int,), "a whole number"),
    **dict.fromkeys(("require", *_SECTIONS), _TABLE),
}


@dataclass(frozen=True)
class Policy:
    """What a model must meet. `check` and `Monitor` take one, or the path of its TOML file."""

    #: The options that say what to count.
    columns: Mapping[str, Any]
    #: The limits of each criterion, by name.
    require: Mapping[str, Limits]
    reading: Mapping[str, Any] = field(default_factory=dict)
    reference: Any = None
    punitive: bool = False
    #: Whether the intersection of several attributes must meet the limits too.
    intersection: bool = True
    rationale: Mapping[str, Any] = field(default_factory=dict)
    #: How much a difference may grow beyond a baseline's before that is a regression.
    baseline_tolerance: float = 0.0
    monitor: Mapping[str, Any] = field(default_factory=dict)
    files: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        policy: "Policy | storage.PathLike | Mapping[str, Any] | None",
        options: Mapping[str, Any],
    ) -> "Policy":
        """A policy as a caller gave it: whole, as a file, or as options."""
        given = {name: value for name, value in options.items() if value is not None}
        if policy is None:
            return cls.from_dict(given, "The policy", typed=False)
        if given:
            raise InputError(f"Give a policy or options such as {next(iter(given))}, not both.")
        if isinstance(policy, Mapping):
            return cls.from_dict(policy, "The policy", typed=False)
        return policy if isinstance(policy, Policy) else cls.load(policy)

    @classmethod
    def load(cls, path: storage.PathLike) -> Self:
        """Read a TOML file. A key that is not known is an error, and never a skipped rule."""
        name = str(path)
        text = read_text(path)
        try:
            content = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            at = re.search(r"at line (\d+)", str(error))
            line = text.rstrip().split("\n")[int(at[1]) - 1 if at else -1 :][:1]
            raise InputError(
                f"{name} is not valid TOML: {error}.\n    {''.join(line)[:100]}\n"
                'Write text in straight quotes, as in label = "repaid"; numbers like 0.05, and not '
                "5%; true or false in lower case; and plain spaces."
            ) from error
        return cls.from_dict(content, name, files=(name,))

    @classmethod
    def from_dict(
        cls, content: Mapping[str, Any], name: str, typed: bool = True, files: tuple[str, ...] = ()
    ) -> Self:
        """`typed` insists that columns be named; without it they may be arrays."""
        top = _checked(content, _TOP, name, loose=() if typed else tuple(_COLUMNS))
        if top.get("format", FORMAT) != FORMAT:
            raise InputError(
                f"{name} has format {top['format']}, and this version of Evenhand reads format "
                f"{FORMAT}. {'Upgrade Evenhand' if top['format'] > FORMAT else 'Write format = 1'}."
            )
        sections = {
            key: _checked(top.get(key, {}), kinds, f"[{key}] in {name}")
            for key, kinds in _SECTIONS.items()
        }
        rules = dict(top.get("require", {}))
        if "criterion" in top:
            rules.setdefault(top["criterion"], {})
        if len(set(map(letters, map(str, rules)))) < len(rules):
            raise InputError(f"{name} requires one criterion twice. Keep one.")
        if not rules:
            raise InputError(
                f"{name} requires nothing. Name a criterion, as in [require.equalized_odds]."
            )
        require = {}
        for criterion, rule in rules.items():
            where = f"[require.{criterion}] in {name}"
            if not isinstance(rule, Mapping):
                raise InputError(
                    f"{quote(criterion)} in {name} must be a section like "
                    "[require.equalized_odds], with its limits below it."
                )
            own = _checked(rule, _LIMITS, where) or top
            require[criterion] = Limits.given(
                own.get("tolerance"),
                own.get("min_ratio"),
                top.get("confidence", DEFAULT_CONFIDENCE),
            )
        growth, drift = (
            sections["baseline"].get("tolerance", 0),
            sections["monitor"].get("drift_tolerance", 0),
        )
        require_number("tolerance in [baseline]", growth, 0, 1e300, "of 0 or more")
        require_number("drift_tolerance in [monitor]", drift, 0, 1, "from 0 to 1, like 0.05")
        return cls(
            {key: top[key] for key in _COLUMNS if key in top},
            require,
            {key: top.get(key) for key in _READING},
            top.get("reference"),
            top.get("punitive", False),
            top.get("intersection", True),
            sections["rationale"],
            float(growth),
            sections["monitor"],
            files,
        )

    @property
    def confidence(self) -> float:
        return next(iter(self.require.values())).confidence

    def reasons(self) -> dict[str, str]:
        """The rationale, for a report."""
        return {
            key.replace("_", " ").capitalize(): ", ".join(map(str, value))
            if isinstance(value, list)
            else str(value)
            for key, value in self.rationale.items()
        }


def _key(typed: str) -> str:
    key = re.sub(r"[ -]", "_", typed.strip().lower())
    return "groups" if key == "group" else key


def key_for(flag: str) -> str | None:
    """The key at the top of a policy that stands for a command's option, if there is one."""
    key = _key(flag.removeprefix("--"))
    return key if key in _TOP and key not in _SECTIONS else None


def _checked(
    section: Mapping[str, Any], kinds: Mapping[str, _Kind], where: str, loose: tuple[str, ...] = ()
) -> dict[str, Any]:
    checked: dict[str, Any] = {}
    for typed, value in section.items():
        key = _key(typed)
        if key not in kinds:
            error = unknown(f"{where} has the unknown key", typed, kinds)
            if key in _TOP:
                error.args = (
                    f"{where} has the key {quote(typed)}, which belongs above the first [section].",
                )
            raise error
        types, words = kinds[key]
        mistyped = not isinstance(value, types) or (isinstance(value, bool) and bool not in types)
        if key == "groups" and isinstance(value, list):
            mistyped = not all(isinstance(item, str) for item in value)
        if mistyped and key not in loose:
            raise InputError(f"{key} in {where} must be {words}; it is {quote(value)}.")
        if isinstance(value, str) and not value.strip() and key not in _SECTIONS["rationale"]:
            raise InputError(f"{key} in {where} is blank. Fill it in, or leave it out.")
        if key in checked:
            raise InputError(f"{where} gives {key} twice. Keep one.")
        checked[key] = value
    return checked


def write_policy(choice: Choice, path: storage.PathLike, columns: Mapping[str, Any]) -> None:
    """Write a new policy that requires the chosen criterion, and records why."""
    if choice.leaf.criterion is None:
        raise InputError(
            "Counterfactual fairness needs the model itself, so a policy cannot require it."
        )
    if storage.located(path).exists():
        raise InputError(f"{path} exists already, and may hold your edits. Choose another name.")
    require_threshold(columns.get("threshold"))
    examples: dict[str, Any] = {"groups": ["race"], "label": "outcome", "decision": "decision"}
    if choice.options["concern"] != "errors":
        del examples["label"]
    if "score" in columns:
        del examples["decision"]

    def line(key: str, value: object) -> str:
        return f"{key} = {json.dumps(value, ensure_ascii=False)}"

    lines = [
        line("format", FORMAT),
        *(
            line(key, value) + " # change this to your column" * (key not in columns)
            for key, value in (examples | dict(columns)).items()
        ),
        line("punitive", choice.punitive),
        f"\n[require.{choice.criterion}]",
        "tolerance = 0.05\nmin_ratio = 0.8\n\n[rationale]",
        *(f"# {q.text} {q.answers[answer].text}." for q, answer in choice.path),
        line("why", choice.leaf.why),
        "agreed_with = [] # who took part in the choice",
    ]
    storage.write(path, "\n".join(lines) + "\n")
