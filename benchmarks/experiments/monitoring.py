"""False alarms and delay of the monitor, over synthetic years of 365 daily batches of 500 people.

Run as `python -m benchmarks.experiments.monitoring`.
"""

import numpy as np

from evenhand.measure.criteria import Limits, find_criterion
from evenhand.watch.ledger import Book, Ledger, games_for
from evenhand.watch.watching import Tables, Watcher, what_is_new

SHARES = [0.45, 0.3, 0.15, 0.1]


def first_alarm(seed, rates, criterion="demographic_parity", limits=None, days=365):
    """The day of the first alarm, or None. `rates(day)` gives each group's chance of selection.

    It draws counts and hands them to the monitor's own arithmetic, which saves making rows.
    """
    random = np.random.default_rng(seed)
    require = [(find_criterion(criterion), limits or Limits.given(0.05))]
    watcher = Watcher(require, games_for(require), {}, 0.05)
    ledger = Ledger([Book.empty(("g",), len(watcher.games))])
    ledger.books[0].place([(name,) for name in "abcd"])
    for day in range(1, days + 1):
        people = random.multinomial(500, SHARES)
        positives = random.binomial(people, 0.5)
        tp, fp = (random.binomial(n, rates(day)) for n in (positives, people - positives))
        table = np.array([tp, fp, positives - tp, people - positives - fp, 0 * tp, 0 * tp], float).T
        watcher.step(
            ledger, *what_is_new(Tables([np.array([table] * 3)], np.zeros(0)), None, False), ""
        )
        if ledger.alarms:
            return day
    return None


def false_alarms(rates, years, **options):
    return np.mean([first_alarm(seed, rates, **options) is not None for seed in range(years)])


def delay(before, after, years, change=200, **options):
    """The median number of days with the gap, up to and including that of the alarm."""

    def rates(day):
        return after if day >= change else before

    found = (
        first_alarm(seed, rates, days=change + 165, **options) or np.inf for seed in range(years)
    )
    return np.median([day - change + 1 for day in found])


if __name__ == "__main__":
    even, apart = [0.5] * 4, [0.6, 0.4, 0.5, 0.5]
    edge = np.array([0.05, 0, 0.05, 0])
    print("Fair:", false_alarms(lambda day: even, 100))
    print("Exactly at the limit:", false_alarms(lambda day: 0.475 + edge, 200))
    print(
        "At the limit, all rates drifting:",
        false_alarms(lambda day: 0.5 + 0.3 * np.sin(day / 20) + edge, 100),
    )
    print(
        "Rare, at the ratio limit:",
        false_alarms(lambda day: [0.05, 0.04, 0.05, 0.04], 100, limits=Limits.given()),
    )
    print("Delay, parity:", delay(even, apart, 60))
    print("Delay, one group falls:", delay(even, [0.5, 0.3, 0.5, 0.5], 60))
    print("Delay, after ten years:", delay(even, apart, 7, change=3650))
    print("Delay, equalized odds:", delay(even, apart, 40, criterion="equalized_odds"))
    print(
        "Delay, 9% falls to 4.5%:",
        delay([0.09] * 4, [0.09, 0.045, 0.09, 0.09], 40, limits=Limits.given()),
    )
