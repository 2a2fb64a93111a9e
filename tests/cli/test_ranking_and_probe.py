import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

OWN = """
def rude(texts):
    return [0.9 if "old" in text.lower() else 0.1 for text in texts]

def colour(images):
    return ["red" if image.getpixel((0, 0))[0] else "black" for image in images]

def popular(feed):
    return feed.item_clicks
"""


@pytest.fixture
def own(cli, monkeypatch):
    """A module of the user's, in the folder where commands run."""
    Path("own_models.py").write_text(OWN)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield "own_models"
    sys.modules.pop("own_models", None)


def test_lists_are_audited_reranked_and_audited_again(cli):
    rows = {"search": np.arange(800) // 8, "id": ["007"] * 800, "fit": [*range(8, 0, -1)] * 100}
    pl.DataFrame(rows | {"sex": list("mmmmffff") * 100}).write_csv("found.csv")
    columns = ["--query", "search", "--group", "sex"]
    assert cli.json("ranking", "found.csv", "--score", "fit", *columns)["verdict"] == "fail"
    rerank = ["ranking", "rerank", "found.csv", "--score", "fit", *columns, "--top", 4]
    assert "giving up" in cli(*rerank, "-o", "new.csv").stdout
    assert Path("new.csv").read_text().splitlines()[2] == "0,007,4,f,2"
    again = ["ranking", "audit", "new.csv", "--rank", "new_rank", *columns, "--top", 4]
    assert cli.json(*again, "--criterion", "top")["verdict"] == "pass"
    assert "is the input" in cli(*rerank, "-o", "found.csv", status=2).stderr


def test_the_simulator_takes_the_users_ranker(cli, own):
    found = cli.json(
        "ranking", "simulate", "--ranker", f"{own}:popular", "--users", 5, "--rounds", 5
    )
    assert found["rankers"][0]["name"] == f"{own}:popular"


def test_words_come_from_a_glove_file_and_the_users_lists(cli):
    Path("glove.txt").write_text("rose 9 1\nlily 8 2\nwasp 1 9\nflea 2 8\nlove 1 0\nhate 0 1\n")
    test = {"X": ["rose", "lily"], "Y": ["wasp", "flea"], "A": ["love"], "B": ["hate"]}
    Path("tests.json").write_text(json.dumps([test]))
    words = ["probe", "words", "glove.txt", "--tests", "tests.json"]
    assert cli.json(*words)["p_value"] == pytest.approx(1 / 6)
    assert "is the input" in cli(*words, "--html", "tests.json", status=2).stderr


def test_text_takes_the_users_function_terms_and_templates(cli, own):
    Path("terms.csv").write_text("attribute;term\nage;old\nage;young\n")
    Path("mine.txt").write_text("\n".join(f"{n}, the {{}} café" for n in range(30)), "utf-16")
    words = ["probe", "text", f"{own}:rude", "--terms", "terms.csv", "--templates", "mine.txt"]
    found = cli.json(*words, "--test", "swaps")
    assert (found["verdict"], found["swings"][0]["template"]) == ("fail", "0, the {} café")
    assert "--test swaps, preferences" in cli(*words, status=2).stderr
    assert "does not apply" in cli(*words, "--test", "swaps", "--samples", 2, status=2).stderr


def test_images_come_from_parquet(cli, own):
    def encoded(colour):
        Image.new("RGB", (4, 4), colour).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    rows = {"image": [encoded("red"), encoded("black")] * 20, "team": ["a", "b"] * 20}
    pl.DataFrame(rows).write_parquet("photos.parquet")
    words = ["probe", "images", f"{own}:colour", "photos.parquet"]
    assert cli.json(*words, "--group", "team", "--html", "page.html")["harms"] == ["stereotype"]
    assert "Leans to" in Path("page.html").read_text()
    assert "--group" in cli(*words, status=2).stderr


@pytest.mark.parametrize("page", ["rankings", "reranking", "probes"])
def test_the_manuals_examples_run(cli, page):
    """The commands that name real models are left to the tests of those models."""
    random = np.random.default_rng(0)
    items = {"item": range(50), "maker": ["big", "small"] * 25, "false": [1, 0, 0, 0, 0] * 10}
    items = pl.DataFrame(items | {"topic": random.choice(["news", "sport"], 50)})
    search, position = np.divmod(np.arange(600), 20)
    log = {"search": search, "position": position, "user": search // 3, "day": search % 3}
    log |= {
        "age": search // 15,
        "score": random.random(600),
        "clicked": random.integers(2, size=600),
    }
    items.write_csv("items.csv")
    items[random.integers(50, size=600)].with_columns(**log).write_csv("log.csv")
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text("utf-8")
    scope = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, scope)
        elif page != "probes":
            for line in code.splitlines():
                cli(*line.split()[1:])
    assert scope
