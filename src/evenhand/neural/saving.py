"""A network's weights and settings in one safetensors file, which holds no code."""

import json
from typing import Any

from torch import Tensor, nn

from evenhand import storage
from evenhand.errors import InputError, require

_FORMAT = 1


def save(
    path: storage.PathLike,
    kind: str,
    network: nn.Module,
    settings: dict[str, Any],
    inputs: tuple[str, ...],
) -> None:
    require("safetensors", "torch")
    from safetensors.torch import save as encode

    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    metadata = {
        "kind": kind,
        "format": str(_FORMAT),
        "settings": json.dumps(settings, default=_plain),
    }
    storage.write(path, encode(weights, metadata), inputs)


def load(path: storage.PathLike, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    safetensors = require("safetensors", "torch")
    try:
        with safetensors.safe_open(storage.located(path), "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("kind") != kind:
                raise InputError(f"{path} is not an Evenhand {kind} file.")
            if metadata.get("format") != str(_FORMAT):
                raise InputError(
                    f"{path} has format {metadata.get('format')}, and this version of Evenhand "
                    f"reads {kind} files up to format {_FORMAT}. Upgrade Evenhand."
                )
            weights = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            return weights, json.loads(metadata.get("settings", ""))
    except (OSError, safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"Cannot read {path} as a safetensors file: {error}.") from error


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and anything else as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
