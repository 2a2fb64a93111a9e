"""How the page reads predictions and typed values. No browser is needed."""

import numpy as np
import pandas as pd
import pytest

import evenhand as eh
from evenhand.explorer import server
from evenhand.explorer.views import Views

ROW = np.arange(400)
ROWS = pd.DataFrame(
    {
        "sex": np.array(["Male", "Female"])[ROW % 2],
        "owner": ROW % 4 == 1,
        "points": 300 + ROW,
        "y": (ROW >= 300) * 1,
    }
)
AXES = {"x": "sex", "y": "sex", "color": "sex"}


@pytest.fixture
def views(monkeypatch):
    monkeypatch.setattr(server, "Explorer", lambda world, port: Views(world))
    return lambda model=None, data=ROWS, **options: eh.explore(model, data, **options)


def selected(page, model=0):
    return page.world.answers[model].number >= page.world.predictors[model].threshold


def test_typed_values_reach_the_model_as_its_column_spells_them(views):
    page = views(lambda rows: 0.1 + 0.6 * rows["owner"] + 0.2 * (rows["sex"] == "Female"))

    def history(**edit):
        return page.person({"row": 0, "edits": [edit]})["html"]

    for typed in ("True", "TRUE", "yes", "1"):
        assert "0.9" in history(owner=typed, sex="female")
    assert "Femal (nobody has this value)" in history(sex="Femal")
    with pytest.raises(eh.InputError, match="true or false"):
        history(owner="maybe")
    assert page.people(AXES | {"search": "owner=yes"})["matches"][:2] == [1, 5]
    assert page.people(AXES | {"search": "owner!=yes"})["matches"][:2] == [0, 2]


def test_a_threshold_is_for_the_score_and_not_for_the_decision(views):
    page = views(score="points", decision="y", threshold=620)
    assert [selected(page, model).sum() for model in (0, 1)] == [80, 100]


@pytest.mark.parametrize("given", [{"score": "points"}, {"model": lambda rows: rows["points"]}])
def test_numbers_that_are_not_chances_need_a_threshold_or_a_task(views, given):
    with pytest.raises(eh.InputError, match=r"--threshold T.*--task regression"):
        views(**given)
    assert views(**given, task="regression").performance({})["html"]


@pytest.mark.parametrize(("shift", "kind"), [(0, int), (0, float), (1, int)])
def test_a_functions_labels_follow_the_positive_class(views, shift, kind):
    def model(rows):
        return (shift + (rows["points"] >= 600)).astype(kind)

    page = views(model, ROWS.assign(y=ROWS["y"] + shift), label="y", positive=shift)
    assert selected(page).tolist() == (ROW < 300).tolist()


def test_predictions_that_are_not_the_labels_classes_are_refused_at_the_start(views):
    stars = ROWS.assign(stars=ROW % 5 + 1, said=ROW / 99, tier=np.array(list("abc"))[ROW % 3])
    with pytest.raises(eh.InputError, match=r'"stars" is 1, .*\n.*add --task regression'):
        views(data=stars, decision="said", label="stars")
    for label, classes in (("tier", 3), ("stars", 5)):
        with pytest.raises(eh.InputError, match="give it classes_"):
            views(lambda rows, n=classes: np.eye(n)[rows["points"] % n], stars, label=label)
    assert views(data=stars, decision="said", label="stars", task="regression").performance({})


def test_a_row_without_a_score_is_left_out_and_the_others_keep_their_numbers(views):
    page = views(data=ROWS.assign(s=np.where(ROW == 1, np.nan, ROW / 400)), score="s", label="y")
    found = page.people(AXES)
    assert found["numbers"][:2] == [1, 3]
    assert "Left out for a blank" in found["html"]
    assert "Row 3" in page.person({"row": 1})["html"]


def test_a_threshold_that_nobody_reaches_is_a_short_number(views):
    page = views(data=ROWS.assign(s=10 - ROW // 40), score="s", label="y", threshold=5)
    for preset in ("Single threshold", "Best for each slice"):
        assert page.preset({"preset": preset})["thresholds"] == [[10.01]]


def test_partial_dependence_says_that_it_is_of_a_sample(views):
    page = views(lambda rows: rows["points"] / 1000)
    assert "a random 300" in page.dependence({"feature": "points"})["html"]
