"""What every probe returns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from evenhand import storage
from evenhand.audits.parts import Composite
from evenhand.tables.sources import Origin, is_path

_INPUTS = {"data", "images", "model", "vectors"}
_FILES = {"attributes", "occupations", "pairs", "sentences", "table", "templates", "terms", "tests"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Probe(Composite):
    """What a probe found. `findings` holds what was shown, each with its kind of harm."""

    kind: ClassVar[str] = "probe"


def name_of(model: Any) -> str:
    """What to call a model. A folder goes by its own name, without those above it."""
    if isinstance(model, str | os.PathLike):
        path = storage.located(model)
        return path.resolve().name if path.exists() else str(model)
    inner = model[0] if isinstance(model, tuple) else getattr(model, "model", model)
    name = getattr(inner, "name_or_path", None)
    own = getattr(model, "__name__", "<")
    return name_of(name) if name else "your model" if own.startswith("<") else own


def recorded(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The options that can be typed again. Data in memory cannot, and the input has its place."""
    kept = {}
    for name, value in arguments.items():
        if name == "classifier" or (name in _FILES and is_path([value])):
            kept[name] = name_of(value)
        elif name in ("groups", "bins") or isinstance(value, str | int | float):
            kept[name] = value
    return {
        name: value for name, value in kept.items() if name not in _INPUTS and value is not None
    }


def origin_of(model: Any, *inputs: Any) -> Origin:
    """The model's name, and the files that were read, which no output may replace."""
    named = (storage.located(one) for one in inputs if isinstance(one, str | os.PathLike))
    return Origin.of_files(name_of(model), [path for path in named if path.is_file()])
