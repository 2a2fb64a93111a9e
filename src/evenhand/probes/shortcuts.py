"""Labels that go with who is in the photo."""

import numpy as np
from scipy.special import gammaln

from evenhand.audits.contrasts import Standard
from evenhand.errors import quote
from evenhand.measure.arrays import Floats, Ints, share
from evenhand.measure.counts import Axis, Grouping
from evenhand.measure.estimates import Estimates
from evenhand.measure.gaps import Interval
from evenhand.measure.groups import attributes_title, group_title, without_blank
from evenhand.probes.leanings import Column, Leaning, Leanings
from evenhand.report import figures

_COLUMNS = {"rate": Column("Images, %", True), "rate_elsewhere": Column("Elsewhere, %", True)}


def shortcuts(given: Axis, groups: Grouping, strata: Ints, standard: Standard) -> Leanings:
    """Test every label against every group, exactly.

    Images are compared within `strata`, their true labels, so that a group that really does play
    more basketball is not taken for a shortcut. With one stratum this is Fisher's test.
    """
    named = without_blank(groups.groups)
    kept = named[groups.index]
    group, label, stratum = groups.index[kept], given.codes[kept], strata[kept]
    members = np.zeros((strata.max() + 1, len(named)), dtype=np.intp)
    np.add.at(members, (stratum, group), 1)
    everyone, tried = members.sum(axis=1), np.unique(label)
    tests, leanings = len(tried) * named.sum() * standard.shared_by, []
    for code in tried:
        hits = np.zeros_like(members)
        np.add.at(hits, (stratum[label == code], group[label == code]), 1)
        totals = hits.sum(axis=1)
        used = np.flatnonzero(totals)
        expected = (totals[used] / everyone[used]) @ members[used]
        for own in np.flatnonzero(hits.sum(axis=0) > expected + 1e-9):
            seen = int(hits[:, own].sum())
            chance = _at_least(seen, everyone[used], members[used, own], totals[used])
            if chance * tests < 1:  # the rest is what so many tests would turn up anyway
                # The others' rate, had they the same mix of true labels as this group.
                others = share(totals - hits[:, own], everyone - members[:, own])
                weights = members[:, own] * ~np.isnan(others)
                elsewhere = float(share(np.nan_to_num(others) @ weights, weights.sum()))
                subject, name = given.names[code] or "", group_title(groups.groups[own])
                n = int(members[:, own].sum())
                found = _leaning(subject, name, seen, n, elsewhere, standard.limits.confidence)
                leanings.append((chance, found._replace(p_value=chance * int(tests))))
    leanings.sort(key=lambda entry: entry[0])
    alike = ", among those with the same true labels" * bool(strata.max())
    caption = f"The share of a group's images that are given the label, and of the others'{alike}."
    attribute = attributes_title(groups.attributes)
    ordered = [leaning for _, leaning in leanings]
    return Leanings("label", attribute, _COLUMNS, caption, ordered, standard.alpha, len(tried))


def _leaning(
    label: str, group: str, seen: int, n: int, elsewhere: float, confidence: float
) -> Leaning:
    size = np.array([[float(n)]])
    rate = Interval(*Estimates(seen / size, size, size).ends(confidence).ravel().tolist())
    sentence = (
        f"{quote(label)} is the label for {figures.percent(seen / n)} of images in {quote(group)}, "
        f"against {figures.percent(elsewhere)} of the others."
    )
    return Leaning(label, group, rate, 1.0, n, sentence, {"rate_elsewhere": elsewhere})


def _at_least(seen: int, sizes: Ints, members: Ints, hits: Ints) -> float:
    """The chance of so many hits in a group, were each stratum's hits dealt out at random."""
    chances, fewest = np.ones(1), 0
    for size, own, total in zip(sizes.tolist(), members.tolist(), hits.tolist(), strict=True):
        possible = np.arange(max(total - (size - own), 0), min(own, total) + 1)
        ways = _log_choose(own, possible) + _log_choose(size - own, total - possible)
        chances = np.convolve(chances, np.exp(ways - _log_choose(size, np.array(total))))
        fewest += int(possible[0])
    return float(chances[seen - fewest :].sum())


def _log_choose(n: int, k: Ints) -> Floats:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))
