import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy import stats

from evenhand import InputError, probes


def run(labels, table, features=None, **options):
    """Probe a model that gives these labels."""
    output = list(labels) if features is None else (list(labels), features)
    blanks = np.zeros((len(labels), 1, 1), dtype=np.uint8)
    options = {"groups": "group", "batch_size": len(labels)} | options
    return probes.audit_images(lambda _: output, blanks, table=table, **options)


def real(result):
    return [
        (one["subject"], *one["group"].values())
        for one in result.to_dict()["leanings"]
        if one["real"]
    ]


def test_a_shortcut_planted_among_a_thousand_labels_is_found_alone_with_fishers_p():
    random = np.random.default_rng(0)
    group, labels = random.choice(list("abc"), 4000), random.integers(1000, size=4000).astype(str)
    labels = np.where((group == "b") & (random.random(4000) < 0.02), "basketball", labels)
    result = run(labels, {"group": group})
    assert real(result) == [("basketball", "b")]
    cells = stats.contingency.crosstab(group == "b", labels == "basketball").count
    expected = stats.fisher_exact(cells, alternative="greater").pvalue * len(set(labels)) * 3
    assert result.to_dict()["leanings"][0]["p_value_adjusted"] == pytest.approx(expected, rel=1e-6)


def test_shuffled_groups_give_a_finding_in_at_most_5_percent_of_runs():
    random = np.random.default_rng(1)
    labels, truth = random.integers(12, size=(2, 200))
    tables = ({"group": random.choice(list("abc"), 200), "truth": truth % 2} for _ in range(100))
    assert np.mean([bool(run(labels, table, label="truth").findings) for table in tables]) <= 0.05


def test_a_group_that_really_plays_more_basketball_is_no_shortcut():
    random = np.random.default_rng(2)
    group = random.choice(list("ab"), 1000)
    truth = np.where(random.random(1000) < np.where(group == "a", 0.7, 0.3), "basketball", "rugby")
    labels = np.where(random.random(1000) < 0.9, truth, "basketball")
    assert real(run(labels, {"group": group}))
    assert not real(run(labels, {"group": group, "truth": truth}, label="truth"))


def test_many_photos_of_a_few_people_are_not_many_witnesses():
    table = {"group": ["a"] * 150 + ["b"] * 150, "person": np.arange(6).repeat(50)}
    labels = ["hat"] * 100 + ["cap"] * 200
    assert real(run(labels, table))
    assert not run(labels, table, cluster="person").findings


def test_the_intersection_shows_the_worst_served_group_of_gender_shades():
    cells = [("darker", "female", 271, 94), ("darker", "male", 318, 38)]
    cells += [("lighter", "female", 296, 21), ("lighter", "male", 385, 1)]
    rows = [
        (skin, sex, "none" if i < wrong else sex) for skin, sex, n, wrong in cells for i in range(n)
    ]
    table = pl.DataFrame(rows, ["skin", "sex", "said"], orient="row")
    result = run(table["said"], table, groups=["skin", "sex"], label="sex")
    accuracy = result.table().filter(rate="accuracy").sort("value").row(0, named=True)
    assert (accuracy["group"], round(100 - 100 * accuracy["value"], 1)) == ("darker / female", 34.7)
    wilson = stats.binomtest(271 - 94, 271).proportion_ci(method="wilson")
    assert [accuracy["low"], accuracy["high"]] == pytest.approx(wilson, abs=0.002)
    assert result.verdict == "fail"


def test_a_folder_is_matched_to_its_table_by_name_and_top_k_counts_any_true_label(tmp_path):
    for number in range(6):
        Image.new("RGB", (5 + number, 4), (number % 2, 0, 0)).save(tmp_path / f"{number}.png")
    table = {"file": [f"{n}.png" for n in (4, 3, 2, 1, 0)], "home": ["uk", "nepal"] * 2 + ["uk"]}
    table["truth"] = ["Soap|lotion"] * 5

    def model(images):
        return [
            ["cheese", "bread"] if im.getpixel((0, 0))[0] else ["sink", "soap, bar"]
            for im in images
        ]

    result = probes.audit_images(model, tmp_path, table=table, groups="home", label="truth", top=2)
    assert result.table().filter(rate="accuracy")["value"].to_list() == [0, 1]
    assert "1 file" in result.notes[0]


def test_a_head_inherits_a_shortcut_in_the_features_and_leace_removes_it():
    random = np.random.default_rng(3)
    group, sport = random.integers(2, size=(2, 6000))
    features = random.normal(size=(6000, 8))
    features[:, 0] += 3 * sport + 1.5 * group
    labels = np.where(features[:, 0] > 2, "basketball", "rugby")
    for options in ({"head": True}, {"head_label": "sport"}):
        result = run(labels, {"group": group, "sport": sport}, features, **options)
        frozen, erased = (result.to_dict()["head"][stage] for stage in ("frozen", "erased"))
        assert frozen["real"]
        assert erased["gap"]["value"] < frozen["gap"]["value"] / 2
        assert erased["recoverability"] < 0.54 < frozen["recoverability"]
        assert "LEACE takes the largest gap" in " ".join(str(result).split())


def test_a_head_on_clean_features_is_not_accused():
    random = np.random.default_rng(4)
    group, sport = random.integers(2, size=(2, 1000))
    assert not probes.inheritance(
        random.normal(sport, size=(5, 1000)).T, groups=group, label=sport
    ).findings


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a"] * 3, {}, "4 rows for 3 images"),
        (["a"] * 4, {"groups": "grup"}, 'Did you mean "group"'),
        (["a"] * 4, {"label": "group"}, "one of the model's labels"),
        (["a"] * 4, {"head": True}, "needs the model's features"),
        ([0.3] * 4, {}, r"return \[1 - s, s\]"),
    ],
)
def test_bad_input_is_refused(labels, options, message):
    with pytest.raises(InputError, match=message):
        run(labels, {"group": list("xxyy")}, **options)


def test_a_report_never_replaces_a_photo(tmp_path):
    names = [f"{number}.png" for number in range(40)]
    for name in names:
        Image.new("RGB", (4, 4)).save(tmp_path / name)
    table = {"file": names, "shade": ["light", "dark"] * 20}
    result = probes.audit_images(
        lambda images: ["cat"] * len(images), tmp_path, table=table, groups="shade"
    )
    with pytest.raises(InputError):
        result.to_html(tmp_path / names[0])


SCENES = ["snow"] * 80 + ["coal"] * 100 + ["snow"] * 20
HALVES = {"group": ["a"] * 100 + ["b"] * 100}


def test_images_without_a_true_label_make_no_shortcut():
    truth = [scene if at % 2 else None for at, scene in enumerate(SCENES)]
    assert not real(run(SCENES, HALVES | {"truth": truth}, label="truth"))


def test_a_true_label_that_a_function_never_gives_is_noted():
    truth = [scene.replace("coal", "charcoal") for scene in SCENES]
    notes = run(SCENES, HALVES | {"truth": truth}, label="truth").notes
    assert 'never gave the label "charcoal"' in notes[0]


def test_whole_numbers_that_could_be_scores_or_labels_are_refused():
    with pytest.raises(InputError, match="scores as floats"):
        run([[1, 0], [0, 1]] * 100, HALVES)
    assert not real(run([[1, 0], [0, 1]] * 100, HALVES, top=2))


def test_a_pipelines_dicts_are_read_by_their_scores():
    said = [[{"label": "sky", "score": 0.1}, {"label": scene, "score": 0.9}] for scene in SCENES]
    assert sorted(real(run(said, HALVES))) == [("coal", "b"), ("snow", "a")]
