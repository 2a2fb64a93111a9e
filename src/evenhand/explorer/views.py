"""What the page can ask for. A view takes the page's state, and gives HTML and plain values."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError, plural, unknown
from evenhand.explorer import crowd, performance
from evenhand.explorer.person import Inspector, Setting
from evenhand.explorer.slicing import Slicing
from evenhand.explorer.world import World
from evenhand.measure.options import require_count, require_number
from evenhand.report.blocks import Block, Grid, Text
from evenhand.report.page import fragment
from evenhand.tables.features import without_ids

State = Mapping[str, Any]

_MOST_MATCHES, _MOST_EDITS, _MOST_CHOICES = 8, 30, 200
_RESULTS = ("true negative", "false positive", "false negative", "true positive")


class Views:
    """The page keeps all its own state, so several tabs can share these."""

    NAMES = (
        "start",
        "people",
        "person",
        "compare",
        "dependence",
        "slices",
        "performance",
        "preset",
        "rule",
    )

    def __init__(self, world: World) -> None:
        self.world, self._inspector = world, Inspector(world)
        self._slicing = lru_cache(maxsize=6)(lambda features: Slicing.by(world, features))
        self._audited = lru_cache(maxsize=12)(
            lambda slicing, model, at, cost: fragment(
                performance.blocks(performance.audited(slicing, model, np.array(at), cost))
            )
        )

    def _setting(self, state: State) -> Setting:
        slicing = self._slicing(tuple(dict.fromkeys(filter(None, state.get("slices", ())))))
        return Setting(
            slicing,
            [
                slicing.thresholds(m, state.get("thresholds"))
                for m in range(len(self.world.predictors))
            ],
        )

    def _row(self, state: State) -> tuple[int, list[dict[str, Any]]]:
        require_count("The row", state.get("row"), 0, max(len(self.world.frame) - 1, 1))
        return state["row"], list(state.get("edits", ()))[-_MOST_EDITS:]

    def _results(self, setting: Setting) -> dict[str, pl.Series]:
        """The label and each model's results, as further columns."""
        world, columns = self.world, {}
        if (outcome := world.outcome) is not None:
            is_number = outcome.dtype.is_numeric()
            columns[str(world.label)] = outcome if is_number else outcome.cast(pl.String)
        for model, answer in enumerate(world.answers):
            decided = setting.decisions(model, answer, setting.slicing.index)
            if world.task == "regression":
                own = {"prediction": pl.Series(decided)}
                if outcome is not None:
                    own["error"] = own["prediction"] - outcome.cast(pl.Float64)
            else:
                own = {"score": pl.Series(answer.number), "decision": pl.Series(decided)}
            if world.task == "binary":
                own["decision"] = pl.Series(["no", "yes"]).gather(decided.astype(int))
                if outcome is not None:
                    cell = 2 * np.nan_to_num(world.truth, nan=2).astype(int) + decided
                    own["result"] = pl.Series([*_RESULTS, None, None]).gather(cell)
            columns |= {f"{world.predictors[model].name} {name}": own[name] for name in own}
        return columns

    def start(self, state: State) -> dict[str, Any]:
        world = self.world
        features = [
            {
                "name": c.name,
                "choices": None
                if c.dtype.is_numeric()
                else c.drop_nulls().unique().sort()[:_MOST_CHOICES].to_list(),
            }
            for c in world.frame
        ]
        amounts = without_ids(c for c in world.frame if c.name in world.quantities)[0]
        return {
            "features": features,
            "amount": [*amounts, *world.frame.columns][0],
            "results": list(self._results(self._setting({}))),
            "models": [predictor.name for predictor in world.predictors],
            "groups": world.groups,
            "live": world.live,
            "binary": world.task == "binary",
            "presets": list(performance.PRESETS) if world.task == "binary" and world.label else [],
        }

    def people(self, state: State) -> dict[str, Any]:
        setting = self._setting(state)
        table = self.world.frame.with_columns(**self._results(setting))
        axes = {channel: state.get(channel, "") for channel in ("x", "y", "color")}
        for name in axes.values():
            if name not in table.columns:
                raise unknown("There is no column", str(name), table.columns)
        found = crowd.search(table, str(state.get("search", "")))
        rows = crowd.thinned(found, crowd.MOST_DOTS)
        text = (
            f"{plural(len(found), 'person', 'people')}"
            + f", of whom a random {len(rows):,} are drawn" * (len(rows) < len(found))
        )
        chosen = state.get("row")
        rows = rows if chosen is None else np.union1d(rows, [self._row(state)[0]])
        blocks: list[Block] = [crowd.scatter(table, rows, axes, chosen)] if len(rows) else []
        blocks.append(Text(" ".join([f"{text}.", *self.world.notes]), "aside"))
        first = found[:_MOST_MATCHES]
        numbers = self.world.numbers[first].tolist()
        return {"html": fragment(blocks), "matches": first.tolist(), "numbers": numbers}

    def person(self, state: State) -> dict[str, Any]:
        row, edits = self._row(state)
        return {
            "html": fragment([self._inspector.history(self._setting(state), row, edits)]),
            "values": self.world.as_text(row),
        }

    def compare(self, state: State) -> dict[str, Any]:
        (row, edits), setting = self._row(state), self._setting(state)
        person = self._inspector.current(row, edits[-1] if edits else {})
        nearest, found = self._inspector.nearest(setting, row, person)
        return {
            "nearest": fragment(nearest),
            "row": found,
            "groups": fragment(self._inspector.in_other_groups(setting, person)),
        }

    def dependence(self, state: State) -> dict[str, Any]:
        world, feature = self.world, state.get("feature", "")
        if not world.live:
            raise InputError("Partial dependence needs a model. Start the page with --model.")
        drawn = [
            crowd.dependence(
                world, feature, np.arange(len(world.frame)), {}, "the average of everyone"
            )
        ]
        if state.get("row") is not None:
            row, edits = self._row(state)
            drawn.insert(
                0,
                crowd.dependence(
                    world, feature, np.array([row]), edits[-1] if edits else {}, "this person"
                ),
            )
        return {"html": fragment([Grid(drawn)])}

    def slices(self, state: State) -> dict[str, Any]:
        slicing, world = self._setting({"slices": state.get("slices", ())}).slicing, self.world
        models = range(len(world.predictors))
        binary = world.task == "binary"
        return {
            "names": slicing.names,
            "ranges": [[float(a.number.min()), float(a.number.max())] for a in world.answers],
            "thresholds": [slicing.thresholds(model, None)[:-1].tolist() for model in models],
            "curves": [
                fragment(performance.curves(slicing, model)) if binary else "" for model in models
            ],
        }

    def performance(self, state: State) -> dict[str, Any]:
        setting = self._setting(state)
        return {
            "html": [
                self._audited(setting.slicing, model, tuple(at), _cost(state))
                for model, at in enumerate(setting.thresholds)
            ]
        }

    def preset(self, state: State) -> dict[str, Any]:
        slicing = self._setting(state).slicing
        found = [
            performance.preset(slicing, model, state.get("preset"), _cost(state))
            for model in range(len(self.world.predictors))
        ]
        return {
            "thresholds": [values for values, _ in found],
            "remark": max(remark for _, remark in found),
        }

    def rule(self, state: State) -> dict[str, Any]:
        setting, model = self._setting(state), state.get("model", 0)
        return performance.rule(setting.slicing, model, setting.thresholds[model].tolist())


def _cost(state: State) -> float:
    cost = state.get("cost", 1)
    require_number("The cost ratio", cost, 1e-6, 1e6, "above 0")
    return float(cost)
