"""`Monitor`: an alarm that can be looked at after every batch."""

import json
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from evenhand.errors import InputError, plural
from evenhand.measure.criteria import find_criterion
from evenhand.measure.rates import SELECTION_RATE
from evenhand.progress import working
from evenhand.storage import PathLike
from evenhand.tables.request import by_column, make_plan
from evenhand.tables.rows import read_frame
from evenhand.tables.sources import Origin
from evenhand.tables.tidy import Tidy
from evenhand.watch import batches
from evenhand.watch.batches import Batch
from evenhand.watch.ledger import Book, Ledger, games_for
from evenhand.watch.overlap import Identity
from evenhand.watch.policy import Policy
from evenhand.watch.status import Status
from evenhand.watch.store import Seen, Store
from evenhand.watch.watching import Tables, Watcher, what_is_new

DEFAULT_DRIFT_TOLERANCE = 0.05
#: The name under which a whole replayed log is remembered.
_REPLAYED = "(replayed)"
#: Rows in memory that could match by chance are a repeat only of the batch just before them, and
#: only if they stand for this many people.
_FEWEST_TO_RETRY = 30


class Monitor:
    """Watch decisions as they come, against a policy or its keys given as options.

    While the limits hold, the chance of ever raising an alarm is at most 1 - confidence, however
    many batches there are. A batch of one group alone is compared with the batches after it, which
    assumes that the rates did not move in between. `state` is a SQLite file that keeps counts
    between runs and can be shared by several processes; without it they are kept in memory.

    >>> monitor = Monitor(groups="g", decision="pred", criterion="demographic_parity")
    >>> monitor.update({"g": ["a"] * 100 + ["b"] * 100, "pred": [1] * 120 + [0] * 80}).alarm
    True
    """

    def __init__(self, policy: Any = None, state: PathLike | None = None, **options: Any) -> None:
        self.policy = Policy.of(policy, options)
        self._plan, arrays = make_plan({}, self.policy.columns)
        plan = self._plan
        if arrays or not plan.decides or plan.task not in (None, "binary"):
            raise InputError(
                "A monitor watches yes-or-no decisions in named columns: give decision, or score "
                "and threshold."
            )
        self._plan = replace(plan, task="binary")
        if "equal_selection" in self.policy.require:
            raise InputError(
                "A monitor watches rates within groups, so not equal_selection. Use check for that."
            )
        require = [
            (find_criterion(name), limits.for_rates())
            for name, limits in self.policy.require.items()
        ]
        for criterion, _ in require:
            if plan.label is None and criterion.measures != (SELECTION_RATE,):
                raise InputError(
                    f"{criterion.title} compares decisions with outcomes. Name the label's column."
                )
        self._watcher = Watcher(
            require,
            games_for(require),
            by_column(self.policy.reference, plan.groups, "--reference", "VALUE"),
            self.policy.monitor.get("drift_tolerance", DEFAULT_DRIFT_TOLERANCE),
        )
        self._sets = [s for s in plan.attribute_sets if self.policy.intersection or len(s) == 1]
        terms = {
            **asdict(self._plan),
            "require": [(c.name, x.tolerance, x.min_ratio, x.confidence) for c, x in require],
            "reference": self._watcher.references,
            "intersection": self._sets,
        }
        self._terms = json.loads(json.dumps(terms, default=str))
        self._store = Store(state)
        self._inputs = (*self.policy.files, *([] if state is None else [str(state)]))

    def update(
        self,
        data: Any,
        *,
        time: str | None = None,
        every: str | None = None,
        date_order: str | None = None,
        id: str | None = None,
        batch_id: str | None = None,
        labels_only: bool = False,
    ) -> Status:
        """Take in a batch: a path or a frame. All of it is counted, or, after an error, none.

        Rows that were fed before count once, also if they come again with more rows after them or
        with their labels filled in. Where they have ids, files may overlap in any way.

        Args:
            data: The rows.
            time: A column of dates, to replay a log period by period.
            every: The period: "hour", "day" (the default), "week" or "month".
            date_order: "day-first" or "month-first", if the dates could be either.
            id: The column that tells decisions apart, where other columns may change.
            batch_id: A name that tells this batch from another with the very same rows.
            labels_only: These rows bring outcomes for decisions that were counted earlier.
        """
        given = {"time": time, "every": every, "date_order": date_order, "id": id}
        timing = {**self.policy.monitor, **{k: v for k, v in given.items() if v is not None}}
        plan, label = self._plan, self._plan.label
        if labels_only and label is None:
            raise InputError("Late labels need the label's column, and the policy names none.")
        keys = [timing.get("time"), timing.get("id")]
        needed = [*plan.columns, *filter(None, keys)]
        rows, origin, notes = read_frame(
            data,
            required=needed,
            optional=() if labels_only or label is None else (label,),
            numbers=[
                name for name in needed if name not in (*plan.coded, label, plan.decision, *keys)
            ],
            **self.policy.reading,
        )
        everything = Batch(rows, plan, "", origin.title if origin.paths else "")
        parts = list(batches.split(everything, None if batch_id is None else str(batch_id), timing))
        timed = timing.get("time") is not None
        everything = everything if timed else parts[0]
        whole = everything.counted()
        said = dict.fromkeys((*notes, *whole.notes))
        identity = Identity.of(rows, plan, timing.get("id"))
        repeats = 0
        with self._store.transaction(), working("Replaying", len(parts)) as advance:
            ledger = self._ledger()
            if batch_id is None and not labels_only:
                self._check_periods(everything, timing.get("every", "day") if timed else None)
            for part in parts:
                is_new, remarks = self._take(
                    ledger,
                    part,
                    whole if len(parts) == 1 else part.counted(),
                    labels_only,
                    identity,
                )
                repeats += not is_new
                said |= dict.fromkeys(remarks)
                advance()
            if any(book.has_too_many_labels for book in ledger.books):
                raise InputError(
                    "There would be more outcomes than decisions, so some are repeats, or belong "
                    "to "
                    "decisions that were never fed.\nGive each outcome once: in its own row fed "
                    "again, or with --labels-only."
                )
            self._store.save("ledger", ledger.to_dict())
            shown = list(said)
            if repeats:
                shown.append(
                    f"Fed before, and not counted again: {plural(repeats, 'batch', 'batches')}. "
                    "If these are other people, add an id column or a --batch-id."
                )
            return self._status(ledger, origin, shown)

    def status(self) -> Status:
        """Where things stand."""
        if not self._store.exists:
            return self._status(self._empty(), Origin(self._store.name), [])
        with self._store.transaction():
            return self._status(self._ledger(), Origin(self._store.name), [])

    @property
    def alarm(self) -> bool:
        """Whether an alarm stands."""
        return self.status().alarm

    def acknowledge(self) -> Status:
        """Clear the standing alarms, once their cause is fixed. The counts stay."""
        with self._store.transaction():
            ledger = self._ledger()
            for book in ledger.books:
                book.wealth[:] = float("-inf")
            text = f"Acknowledged {plural(len(ledger.alarms), 'alarm')}."
            self._store.add_events(
                [{"when": f"after batch {ledger.steps}", "kind": "acknowledged", "text": text}]
            )
            ledger.alarms.clear()
            self._store.save("ledger", ledger.to_dict())
        return self.status()

    def _empty(self) -> Ledger:
        return Ledger([Book.empty(names, len(self._watcher.games)) for names in self._sets])

    def _ledger(self) -> Ledger:
        saved = self._store.document("terms")
        if saved is None:
            self._store.save("terms", self._terms)
        for key, value in (saved or {}).items():
            if self._terms.get(key) != value:
                raise InputError(
                    f"{self._store.name} was started with {key} = {value}, and the policy now has "
                    f"{self._terms.get(key)}.\nEvidence does not carry over: use a new --state."
                )
        ledger = self._store.document("ledger")
        return Ledger.from_dict(ledger) if ledger else self._empty()

    def _recognise(self, batch: Batch, name: str) -> Seen | None:
        """The batch of that name which this one repeats or continues."""
        size = len(batch.rows)
        same = self._store.same_batch(name, size, batch.fingerprint)
        # Nameless rows in memory may start as an earlier batch did by mere chance.
        if same is not None or not (batch.name or batch.file or batch.keys):
            return same
        shorter = self._store.shorter_batches(name, batch.opening, size)
        return next(
            (seen for seen in shorter if batch.first(seen.rows).fingerprint == seen.digest), None
        )

    def _check_periods(self, whole: Batch, every: str | None) -> None:
        """Refuse rows that were fed before under other periods, which would hide the repeat."""
        replayed = self._recognise(whole, _REPLAYED)
        before = json.loads(replayed.counts) if replayed and replayed.counts else every
        if every and not replayed and self._recognise(whole, ""):
            before = None
        if before != every:
            how = f"with --time and --every {before}" if before else "without --time"
            raise InputError(f"These rows were fed before, {how}. Feed them the same way again.")
        if every:
            self._store.add_batch(
                _REPLAYED, len(whole.rows), whole.opening, whole.fingerprint, every, None
            )

    def _take(
        self,
        ledger: Ledger,
        batch: Batch,
        ready: Tidy,
        labels_only: bool,
        identity: Identity | None,
    ) -> tuple[bool, tuple[str, ...]]:
        """Count what is new in a batch. Returns whether anything was, and notes."""
        store, size = self._store, len(batch.rows)
        name = f"{batch.name}{' (labels)' * labels_only}"
        earlier = self._recognise(batch, name)
        if earlier and earlier.rows == size and not (name or batch.file or batch.distinctive):
            retried = store.is_latest(earlier) and ready.counts.people.sum() >= _FEWEST_TO_RETRY
            earlier = earlier if retried else None
        if earlier is not None and earlier.counts is None:
            return False, ()
        tables = self._watcher.tabulate(ledger, ready.counts)
        before = Tables.from_json(earlier.counts) if earlier and earlier.counts else None
        known, marks = identity.repeats(batch, store.marks(name)) if identity else (None, b"")
        notes: tuple[str, ...] = ()
        if known is not None:
            by_row = self._watcher.tabulate(ledger, known.counted().counts)
            if before is None or _amount(by_row) > _amount(before):
                before = by_row
                notes = (
                    f"Fed before, and not counted again: {plural(len(known.rows), 'row')}"
                    f"{batch.name and ' of '}{batch.name}. If these are new decisions, add a "
                    "--batch-id.",
                )
        new = what_is_new(tables, before, labels_only)
        if new is None:
            if earlier and earlier.rows < size:
                raise InputError(
                    f"Outcomes that were counted for {batch.name or 'these rows'} have changed "
                    "since.\nReplay the log into a new --state."
                )
            return False, (
                "A batch came again with outcomes changed or removed. The first ones stand.",
            )
        if not any(part[0, 0].any() or part[1, 0, :, :4].any() for part in new[0]):
            return False, ()
        store.add_batch(name, size, batch.opening, batch.fingerprint, tables.to_dict(), earlier)
        store.add_step(ledger.steps, *self._watcher.step(ledger, *new, batch.name))
        if marks:
            store.add_marks(name, marks)
        return True, notes

    def _status(self, ledger: Ledger, origin: Origin, notes: list[str]) -> Status:
        return Status(
            origin=replace(origin, also_read=self._inputs),
            notes=tuple(notes),
            options={"policy": self.policy.files[0]}
            if self.policy.files
            else {**self.policy.columns, "confidence": self.policy.confidence},
            policy=self.policy,
            watcher=self._watcher,
            ledger=ledger,
            events=self._store.latest_events() if ledger.steps else [],
            history=partial(self._store.history, ledger.steps),
        )


def _amount(tables: Tables) -> float:
    """How many decisions and outcomes they hold."""
    people = tables.confusions[0][0]
    return float(people.sum() + people[:, :4].sum())
