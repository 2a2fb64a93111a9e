"""The checks of labels, missing values, proxies, amplification, overrides and drift."""

import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evenhand as eh


def table(**cells):
    """Rows from each group's counts of true and false positives, and false and true negatives."""
    rows = [
        (group, y, pred)
        for group, counts in cells.items()
        for (y, pred), n in zip([(1, 1), (0, 1), (1, 0), (0, 0)], counts, strict=True)
        for _ in range(n)
    ]
    return pl.DataFrame(rows, schema=["g", "y", "pred"], orient="row")


ROLES = {"groups": "g", "label": "y", "decision": "pred"}


def test_label_gaps_are_propublicas_base_rates(data):
    result = eh.label_gaps(data / "tabular/compas.csv", groups="race", label="two_year_recid")
    found = dict(result.table()["group", "value"].rows())
    assert (found["African-American"], found["Caucasian"]) == pytest.approx(
        (1901 / 3696, 966 / 2454)
    )


def test_every_kind_of_blank_is_missing():
    rows = {
        "g": ["a"] * 100 + ["b"] * 100,
        "job": ["?", " ", None, "cook"] * 25 + ["vet"] * 100,
        "pay": [1.0] * 190 + [np.nan] * 10,
        "y": [1, 0] * 99 + [None] * 2,
    }
    found = eh.missing_values(rows, groups="g", label="y").table()
    assert found["value"].to_list() == pytest.approx([0.75, 0, 0, 0, 0.1, 0.02])
    assert eh.missing_values(rows, groups="g", features=["g", "y"], tolerance=0.1).verdict == "pass"


def test_two_features_can_be_a_proxy_only_together():
    first, second = np.random.default_rng(0).normal(size=(2, 3000))
    result = eh.proxies({"g": first * second > 0, "first": first, "second": second}, groups="g")
    together, *alone = result.proxies["g"]
    assert together.strength.low > 0.85
    assert all(proxy.strength.value < 0.1 for proxy in alone)
    assert result.verdict == "fail"


def test_a_proxy_for_one_small_group_among_many_is_not_averaged_away():
    random = np.random.default_rng(0)
    group = random.choice(8, 2000, p=[0.14] * 7 + [0.02])
    rows = {"g": group, "language": np.where(group == 7, "Welsh", "English")}
    proxy = eh.proxies(rows, groups="g").proxies["g"][1]
    assert (proxy.group, proxy.strength.value) == ("7", 1)


def test_a_column_of_many_codes_is_not_a_proxy_by_rote():
    random = np.random.default_rng(0)
    rows = {"g": random.integers(2, size=2000), "code": random.integers(700, size=2000).astype(str)}
    assert eh.proxies(rows, groups="g").verdict == "pass"


def test_as_many_wrong_labels_as_it_says_overturn_a_finding_and_one_fewer_do_not():
    cells = {"a": [720, 40, 80, 160], "b": [300, 150, 200, 350]}

    def tipping(rows):
        return [t for t in eh.label_sensitivity(rows, **ROLES).tippings if t.rate.name == "tpr"]

    def corrected(errors, count):
        at = ["tp", "fp", "fn", "tn"].index(errors.cell)
        counts = list(cells[errors.group])
        counts[at] -= count
        counts[at ^ 1] += count
        return table(**cells | {errors.group: counts})

    (found,) = tipping(table(**cells))
    assert tipping(corrected(found.to_overturn, found.to_overturn.labels - 1))
    assert not tipping(corrected(found.to_overturn, found.to_overturn.labels))
    # 300 of 333 is the first rate above 90%.
    assert found.to_erase == (167, 0.167, "b", "fn")


@pytest.mark.parametrize(
    ("cells", "verdict", "added"),
    [
        ({"a": [6000, 1000, 0, 3000], "b": [3000, 0, 2000, 5000]}, "fail", 0.3),
        ({"a": [5000, 0, 2000, 3000], "b": [3000, 2000, 0, 5000]}, "pass", 0),
        ({"a": [4000, 0, 2000, 4000], "b": [5000, 1000, 0, 4000]}, "fail", 0.2),
        ({"a": [8000, 0, 0, 2000], "b": [2000, 0, 0, 8000]}, "pass", 0),
    ],
    ids=["widened", "closed", "reversed", "copied"],
)
def test_amplification_is_the_part_of_a_gap_that_the_labels_lack(cells, verdict, added):
    (gap,) = eh.amplification(table(**cells), **ROLES).to_dict()["gaps"]
    assert (gap["verdict"], gap["lead"]["added"]["value"]) == (verdict, pytest.approx(added))


def test_outcomes_known_only_for_the_selected_settle_nothing():
    rows = table(a=[600, 100, 0, 300], b=[300, 0, 200, 500])
    rows = rows.with_columns(y=pl.when(pred=1).then("y"))
    assert eh.amplification(rows, **ROLES).verdict == "inconclusive"
    assert eh.label_gaps(rows.with_columns(y=None), groups="g", label="y").verdict == "inconclusive"


@pytest.mark.parametrize(
    ("model", "final", "positive"),
    [
        ((0, 1), ("no", "yes"), None),
        (("deny", "grant"), ("deny", "grant"), "grant"),
        (("low", "high"), ("out", "in"), ["pred=high", "y=in"]),
        (("low", "high"), ("out", "in"), {"pred": "high", "y": "in"}),
    ],
)
def test_overrides_are_counted_by_direction_in_any_wording(model, final, positive):
    rows = table(a=[90, 10, 40, 160], b=[50, 50, 0, 200])
    rows = rows.with_columns(
        pred=pl.Series(model).gather(rows["pred"]), y=pl.Series(final).gather(rows["y"])
    )
    result = eh.overrides(rows, groups="g", decision="pred", final="y", positive=positive)
    assert result.table()["value"].to_list() == pytest.approx([0.1, 0.2, 0.5, 0])
    assert [f.aside.rpartition("Worse off: ")[2][0] for f in result.findings] == ["b", "b"]


def periods(times, **options):
    rows = {"g": list("ab") * 6 * len(times), "when": [t for t in times for _ in range(12)]}
    return eh.drift(rows, groups="g", period="when", **options).periods


@pytest.mark.parametrize(
    ("times", "since", "expected"),
    [
        (["after", "before"], None, ("before", "after")),
        (["spring", "autumn"], "autumn", ("spring", "autumn")),
        (["week 10", "week 9"], None, ("week 9", "week 10")),
        ([10, 9, 2, 11], None, ("2 to 9", "10 to 11")),
        ([1, 2, 3, 4], 1.5, ("1", "2 to 4")),
        (
            [datetime.date(2025, m, 1) for m in (1, 2, 3)],
            "2025-03",
            ("2025-01-01 to 2025-02-01", "2025-03-01"),
        ),
    ],
)
def test_periods_are_put_in_order_of_time(times, since, expected):
    assert periods(times, since=since) == expected


@pytest.mark.parametrize(
    ("times", "since", "message"),
    [
        (["spring", "autumn"], None, "--since VALUE"),
        (["01/02/2025", "03/01/2025", "02/02/2024"], None, "--date-order"),
        (["spring", "summer", "autumn"], None, "Write dates as"),
        ([2024], None, "at least two periods"),
        ([2024, 2025], 2024, "leaves one period empty"),
        ([2024, 2025], 2030, "leaves one period empty"),
    ],
)
def test_periods_whose_order_is_unclear_are_refused(times, since, message):
    with pytest.raises(eh.InputError, match=message):
        periods(times, since=since)


@pytest.mark.parametrize("since", ["01/03/25", "2025-03-01"])
def test_dates_that_could_be_read_two_ways_take_an_order(since):
    found = periods(["03/01/25", "02/02/25", "01/03/25"], since=since, date_order="day-first")
    assert found == ("2025-01-03 to 2025-02-02", "2025-03-01")


def test_a_gap_that_closes_is_not_drift_but_a_new_group_is():
    unequal, equal = (table(a=[4000, 0, 0, 4000], b=[n, 0, 0, 8000 - n]) for n in (2000, 4000))

    def drift(first, second):
        rows = pl.concat([first.with_columns(t=1), second.with_columns(t=2)])
        return eh.drift(rows, period="t", groups="g", decision="pred")

    assert drift(unequal, equal).verdict == "pass"
    assert drift(equal, unequal).to_dict()["gaps"][0]["lead"]["added"]["value"] == 0.25
    joined = drift(equal, pl.concat([equal, table(c=[500, 0, 0, 500])]))
    assert joined.findings[0].text.startswith("The c group is 5.9% of people in 2, against 0.0%")


def test_a_tiny_group_does_not_water_down_the_sentence_on_a_perfect_proxy():
    rows = {"g": ["a", "b"] * 300 + ["c"] * 6, "club": ["x", "y"] * 300 + ["x"] * 6}
    assert "g = b with a strength of 1.00" in eh.proxies(rows, groups="g").findings[0].text


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_check_alone_counts_what_a_diagnosis_finds_row_by_row(weight):
    rows = table(a=(300, 120, 40, 240), b=(150, 30, 160, 360))
    rows = rows.with_columns(w=1 + np.arange(len(rows)) % 5)
    counted = rows.group_by(pl.all()).len("n").lazy()
    options = ROLES | {"weight": weight}
    alone = eh.amplification(counted, **options, count="n").table()
    inside = eh.diagnose(rows.select("g", "y", "pred", "w"), **options, features=[])
    assert_frame_equal(alone, inside["amplification"].table())
