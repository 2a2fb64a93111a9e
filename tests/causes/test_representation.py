import polars as pl
import pytest

import evenhand as eh
from evenhand.causes.countries import code_of

SEXES = {"sex": ["F"] * 300 + ["M"] * 700 + [None] * 50}


def shares(result, at=0):
    groups = result.to_dict()["shares"][at]["groups"]
    return {
        "/".join(g["group"].values()): (g["share"]["value"], g["reference_share"]) for g in groups
    }


@pytest.mark.parametrize(
    "population",
    [
        {"f": 0.5, "m": 0.5},
        {"sex": {"F": 40, "M": 40}},
        pl.DataFrame({"Sex": ["f", "m", "Total"], "residents": [7, 7, 14]}),
        pl.DataFrame({"who": ["f", "m"] * 2, "year": [1990, 1990, 2020, 2020], "n": [1, 9, 5, 5]}),
        pl.DataFrame({"sex": ["f", "m"] * 2, "town": list("aabb"), "count": [1, 3, 4, 2]}),
        {"sex": ["f", "m"] * 500, "age": range(1000)},
    ],
)
def test_a_population_may_come_in_any_usual_form(population):
    result = eh.representation(SEXES, groups="sex", population=population)
    assert shares(result) == {"F": (0.3, 0.5), "M": (0.7, 0.5)}
    assert result.verdict == "fail"


def test_absent_groups_are_named_and_unlisted_ones_noted():
    result = eh.representation(groups=list("aabbc") * 100, population={"a": 45, "b": 45, "d": 10})
    assert result.to_dict()["shares"][0]["absent"] == [{"group": "d"}]
    assert "Absent from the data: d, who are 10.0% of the population" in result.findings[0].text
    assert 'left out of the shares: "c"' in result.notes[0]


def test_a_small_sample_is_unsettled_and_oversampling_a_small_group_is_no_fault():
    population = {"a": 98, "b": 2}
    assert eh.representation(groups=["a"] * 30, population=population).verdict == "inconclusive"
    oversampled = ["a"] * 9600 + ["b"] * 400
    assert eh.representation(groups=oversampled, population=population).verdict == "pass"
    assert eh.evaluation_shift(groups=oversampled, population=population).verdict == "fail"


def test_intersections_bands_and_weights_are_compared():
    rows = {"sex": list("ffmm") * 200, "age": [20, 60] * 400, "w": [3, 1, 1, 3] * 200}
    table = pl.DataFrame({"sex": list("fffmmm"), "age": [19, 30, 70] * 2, "people": [1, 1, 2] * 2})
    result = eh.representation(
        rows, groups=["sex", "age"], bins={"age": [40]}, weight="w", population=table
    )
    assert [mix["verdict"] for mix in result.to_dict()["shares"]] == ["pass", "pass", "fail"]
    assert shares(result, 2)["f/40 and over"] == (0.125, 0.25)


@pytest.mark.parametrize(
    "names",
    [
        ["Côte d'Ivoire", "Cote d’Ivoire", "Ivory Coast", "CI", "civ", "384"],
        ["South Korea", "Korea, Rep.", "KR"],
        ["St. Lucia", "Saint Lucia"],
        ["The Gambia", "Gambia, The", "GMB"],
        ["United-States", "USA", "U.S.", "United States of America"],
    ],
)
def test_a_country_is_known_by_any_usual_name(names):
    (code,) = {code_of(name) for name in names}
    assert code is not None


def test_states_are_not_taken_for_countries():
    sizes = {"CA": 39, "GA": 11, "IL": 12}
    for column, mapped in (("state", False), ("country", True)):
        result = eh.representation({column: list(sizes) * 9}, groups=column, population=sizes)
        assert any(name.endswith("_map") for name in result.chart_names()) == mapped


def test_dollar_street_against_the_world_bank(data, open_page, tmp_path):
    photos, bank = (
        data / "geo/dollarstreet_clip_scores.parquet",
        data / "geo/population_worldbank.csv.gz",
    )
    by_name, by_code = (
        eh.representation(photos, groups=c, population=bank) for c in ("country", "country_iso2")
    )
    found = shares(by_name)
    assert sorted(found.values()) == sorted(shares(by_code).values())
    assert sum(ours > 0 for ours, _ in found.values()) == 63
    people = dict(
        pl.read_csv(bank, infer_schema_length=None)
        .filter(Year=2024)["Country Name", "Value"]
        .rows()
    )
    china = (
        (pl.read_parquet(photos)["country"] == "China").mean(),
        people["China"] / people["World"],
    )
    assert found["China"] == pytest.approx(china, rel=0.01)
    assert by_name.to_dict()["shares"][0]["absent"][0] == {"country": "Japan"}
    assert open_page(by_name).locator("figure").first.locator("path").count() > 170
    assert (tmp_path / "page.html").stat().st_size < 2_000_000


def test_rates_are_reweighted_to_the_training_sets_mix():
    right = [1] * 810 + [0] * 90 + [1] * 50 + [0] * 50
    test = {"skin": ["light"] * 900 + ["dark"] * 100, "y": [1] * 1000, "pred": right}
    train = {"skin": ["light", "dark"] * 500}
    result = eh.evaluation_shift(test, groups="skin", label="y", decision="pred", train=train)
    accuracy = next(r for r in result.to_dict()["rates"] if r["rate"] == "accuracy")
    assert (accuracy["measured"]["value"], accuracy["reweighted"]["value"]) == pytest.approx(
        (0.86, 0.7)
    )
    # Half of the figure now rests on the hundred dark faces.
    assert accuracy["reweighted"]["high"] - accuracy["reweighted"]["low"] > 0.1
    assert result.verdict == "fail"


@pytest.mark.parametrize(
    ("population", "message"),
    [
        ({}, "is empty"),
        ({"f": None, "m": 2}, "is blank in 1 row"),
        ({"f": -1, "m": 2}, "0 or more"),
        ({"f": "many", "m": 2}, "many"),
        ({"sex": {"woman": 1, "man": 1}}, "Spell the groups alike"),
        (pl.DataFrame({"sex": ["f", "m"], "2010": [1, 2], "2020": [2, 3]}), "--population-size"),
    ],
)
def test_a_population_that_cannot_be_used_is_refused(population, message):
    with pytest.raises(eh.InputError, match=message):
        eh.representation(SEXES, groups="sex", population=population)
