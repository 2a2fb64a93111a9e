"""Gauges in Prometheus's text format."""

from collections.abc import Mapping, Sequence

#: By each gauge's name and meaning, its values with their labels.
Gauges = Mapping[tuple[str, str], Sequence[tuple[Mapping[str, str], float]]]
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def render(gauges: Gauges) -> str:
    lines = []
    for (name, meaning), samples in gauges.items():
        lines += [f"# HELP evenhand_{name} {meaning}", f"# TYPE evenhand_{name} gauge"]
        for labels, value in samples:
            inside = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels.items())
            lines.append(f"evenhand_{name}{'{' + inside + '}' if labels else ''} {value}")
    return "\n".join(lines) + "\n"
