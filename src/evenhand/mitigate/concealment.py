"""How well a fresh probe still recovers the group from a repaired representation."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from evenhand.causes.probe import FEWEST_ROWS, Probe, Recoverability, recoverability
from evenhand.errors import InputError
from evenhand.measure.arrays import Ints
from evenhand.measure.criteria import Verdict
from evenhand.measure.gaps import Interval
from evenhand.mitigate.base import Mitigator, Training
from evenhand.mitigate.later import Later
from evenhand.progress import working
from evenhand.report import charts, figures
from evenhand.report.blocks import Block, Report, Section, Table, Text
from evenhand.report.result import Result
from evenhand.tables.features import Features
from evenhand.tables.sample import Sample

#: Enough rows to measure a probe to about two points.
PROBED_ROWS = 5000
#: Beyond this many columns a matrix is taken for an embedding, which a network reads best.
_WIDE = 200


class Probed(NamedTuple):
    """Rows as a probe takes them."""

    matrix: NDArray[Any]
    categorical: Sequence[bool] | None = None

    @classmethod
    def of(cls, features: Features, sample: Sample) -> Self:
        return cls(features.codes(sample), features.categorical)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Concealment(Result):
    """Each probe's record before and after. There is none if there are not two groups to probe."""

    kind: ClassVar[str] = "concealment"
    method: str
    rows: str
    probes: Mapping[Probe, tuple[Recoverability, Recoverability]]

    @property
    def met(self) -> bool:
        """Whether probes were tried, and none was shown to do better than guessing."""
        return bool(self.probes) and not any(a.above_chance for _, a in self.probes.values())

    def content(self) -> dict[str, Any]:
        def record(found: Recoverability) -> dict[str, Any]:
            return {key: v for key, v in asdict(found).items() if key not in ("probe", "recalls")}

        probes = [
            {"probe": probe, "before": record(before), "after": record(after)}
            for probe, (before, after) in self.probes.items()
        ]
        return {"method": self.method, "met": self.met, "measured_on": self.rows, "probes": probes}

    def columns(self) -> Mapping[str, Sequence[Any]]:
        pairs = list(self.probes.values())
        return {
            "probe": list(self.probes),
            "before": [before.value for before, _ in pairs],
            "after": [after.value for _, after in pairs],
            "chance": [after.chance for _, after in pairs],
        }

    def describe(self, full: bool) -> Report:
        if not self.probes:
            headline = "There are no two groups large enough for a probe to tell apart."
            return Report(self.method, headline, Verdict.INCONCLUSIVE, [])
        was, now = (
            max(stage, key=lambda found: found.value)
            for stage in zip(*self.probes.values(), strict=True)
        )
        opening = "No probe is shown to recover" if self.met else "A fresh probe still recovers"
        headline = (
            f"{opening} the group: the best scores {figures.percent(now.value)}, against "
            f"{figures.percent(was.value)} before and {figures.percent(now.chance)} by guessing."
        )
        intervals = {
            probe: [Interval(found.value, found.low, found.high) for found in pair]
            for probe, pair in self.probes.items()
        }
        rows = [[probe, *(figures.cell(i, True) for i in two)] for probe, two in intervals.items()]
        blocks: list[Block] = [
            Table(["Probe", "Before", "After"], rows, "Balanced accuracy, in percent."),
            Text(f"Measured out of fold on {self.rows}. A stronger probe may find more.", "aside"),
        ]
        if full:
            panels = {
                probe.capitalize(): [charts.Dot("Before", was, "faint"), charts.Dot("After", now)]
                for probe, (was, now) in intervals.items()
            }
            blocks.append(charts.dots("probes", "Groups recovered by a probe", panels, True))
        verdict = Verdict.PASS if self.met else Verdict.FAIL
        return Report(self.method, headline, verdict, [Section("", blocks)])


class Conceals(Mitigator):
    """A mitigator that makes a new representation of the rows, in which groups should look alike.

    Probing takes far longer than fitting, so `fit` only copies a sample of rows, and `probe_`
    works on first use. The copy is then dropped, and it is never pickled.
    """

    title: ClassVar[str]

    def probe(self, X: Any) -> Concealment:
        """Train fresh probes on these rows, as they are and as transformed."""
        sample = self._sample(X)
        return self._probed(sample, self.grouper_.codes(sample, cure=None), "the rows given")

    @property
    def probe_(self) -> Concealment:
        """`probe`, on a sample of the fitting rows."""
        return self._probe.result

    def _keep_for_probe(self, training: Training) -> None:
        step = -(-len(training.group) // PROBED_ROWS)
        rows = step * np.arange(len(training.group) // step)
        rows += np.random.default_rng(0).integers(step, size=len(rows))
        kept = training.X.take(rows), training.group[rows], f"{len(rows):,} of the fitting rows"
        self._probe = Later(partial(self._probed, *kept))

    @abstractmethod
    def _views(self, sample: Sample) -> tuple[Probed, Probed]:
        """The rows before and after."""

    def _probed(self, sample: Sample, group: Ints, rows: str) -> Concealment:
        codes = np.where((group >= 0) & self.grouper_.compared[group], group, -1)
        probes = {}
        if (np.bincount(codes[codes >= 0]) >= FEWEST_ROWS).sum() >= 2:
            views = self._views(sample)
            stronger: Probe = "network" if views[0].matrix.shape[1] > _WIDE else "trees"
            kinds: tuple[Probe, Probe] = "linear", stronger
            with working("Probing for the group"):
                for probe in kinds:
                    before, after = (
                        recoverability(matrix, codes, probe=probe, categorical=categorical)
                        for matrix, categorical in views
                    )
                    probes[probe] = before, after
        return Concealment(method=self.title, rows=rows, probes=probes, origin=sample.origin)


class Repairer(TransformerMixin, Conceals):  # type: ignore[misc]
    """A mitigator that only transforms. It makes no decisions, so its probe is its summary."""

    @property
    def summary_(self) -> Concealment:
        """How well the groups can be guessed, before and after."""
        return self.probe_

    def _names_out(self, columns: Sequence[str], given: Any) -> NDArray[Any]:
        """Columns of X under scikit-learn's names for them, or under the names `given`."""
        fitted = vars(self).get("feature_names_in_")
        if given is not None and len(given) != self.n_features_in_:
            raise InputError("input_features should have length equal to the number of features.")
        if fitted is None:
            columns = [f"x{name}" if given is None else given[int(name)] for name in columns]
        elif given is not None and list(given) != list(fitted):
            raise InputError("input_features is not equal to feature_names_in_.")
        return np.array(columns, dtype=object)
