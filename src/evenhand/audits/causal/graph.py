"""The causal graph that the user states: which columns affect which."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from evenhand.errors import InputError, listing, quote
from evenhand.measure.options import listed
from evenhand.tables.names import find_columns
from evenhand.tables.sample import Sample

_EXAMPLE = 'graph={"income": ["sex", "age"]}, which says that sex and age affect income'


def descendants(graph: Any, sample: Sample, groups: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The columns that `groups` affect, each with its parents, and each after its parents."""
    parents = _read(graph, sample)
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        loop = " \N{RIGHTWARDS ARROW} ".join(map(quote, error.args[1]))
        raise InputError(
            f"The graph has a cycle: {loop}. Nothing can cause itself, so remove one of these "
            "arrows."
        ) from None
    if caused := [name for name in groups if parents.get(name)]:
        raise InputError(
            f"The graph gives {listing(map(quote, caused))} parents, but a protected attribute "
            f"must be a cause only. Each key is a child, as in {_EXAMPLE}."
        )
    affected: dict[str, tuple[str, ...]] = {}
    for name in order:
        if any(parent in groups or parent in affected for parent in parents.get(name, ())):
            affected[name] = parents[name]
    return affected


def _read(graph: Any, sample: Sample) -> dict[str, tuple[str, ...]]:
    if not isinstance(graph, Mapping):
        raise InputError(f"graph must map each column to its parents, as in {_EXAMPLE}.")

    def column(name: Any) -> str:
        if isinstance(name, str) and sample.named:
            find_columns(name, sample.names, "The graph names a column, but the data")
        elif not isinstance(name, str | int):
            raise InputError(f"The graph holds {quote(name)}, where a column's name belongs.")
        return sample.name(name)

    parents: dict[str, tuple[str, ...]] = {}
    for child, given in graph.items():
        causes = sorted(given, key=str) if isinstance(given, set) else listed(given)
        parents[column(child)] = tuple(dict.fromkeys(map(column, causes)))
    return parents
