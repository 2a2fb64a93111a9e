"""A working call of every command, with every file that it can read or write."""

import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from samples import people
from typer.main import get_command

import evenhand as eh
from evenhand.cli import app

ROLES = "--group g --label y --decision pred"
SCORES = "--group g --label y --score score"
LISTS = "--query list --score score"
#: A file that is read starts with < and one that is written with >.
CALLS = [
    "demo --html >page.html",
    f"audit <rows.csv {ROLES} --html >page.html",
    "audit <counts.json --html >page.html",
    f"count <rows.csv {ROLES} -o >saved.json",
    "hiring <rows.csv --race g --decision pred --html >page.html",
    "choose --concern errors --labels trusted --punitive --focus innocent --policy >new.toml"
    " --html >page.html",
    "compare <rows.csv --group g --label y --feature score --method reweighing --html >page.html",
    f"diagnose <rows.csv {ROLES} --feature w --population <census.csv --train <train.csv"
    " --html >page.html",
    "slices <rows.csv --feature g --label y --decision pred --html >page.html",
    f"explore <rows.csv {SCORES}",
    f"thresholds <rows.csv {SCORES} --id id -o >saved.json --html >page.html",
    f"frontier <rows.csv {SCORES} --points 2 --html >page.html",
    "apply <rule.json <rows.csv -o >saved.csv --html >page.html",
    f"ranking audit <rows.csv {LISTS} --group g --item id --catalogue <train.csv --html >page.html",
    f"ranking rerank <rows.csv {LISTS} --group g -o >saved.csv --html >page.html",
    f"ranking rerank <rows.csv {LISTS} --method calibrated --topic g --history <train.csv",
    "ranking simulate --users 5 --items 20 --rounds 4 --runs 5 --html >page.html",
    "probe words <vectors.txt --tests <tests.json --occupations <jobs.txt --pairs <pairs.csv"
    " --html >page.html",
    "probe words own:encode --tests <tests.json --templates <templates.txt",
    "probe text own:rude --test swaps --terms <terms.csv --templates <templates.txt"
    " --html >page.html",
    "probe text own:rude --test preferences --sentences <sentences.csv",
    "probe text own:rude --test preferences --templates <frames.txt --attributes <jobs.txt",
    "probe images own:colour <photos --table <photos.csv --group g --html >page.html",
    "check <rows.csv --policy <policy.toml --baseline <baseline.json --junit >junit.xml"
    " --markdown >comment.md --html >page.html",
    "monitor <rows.csv --policy <policy.toml --state state.db --prometheus >gauges.prom"
    " --html >page.html",
]
POLICY = 'groups = "g"\ndecision = "pred"\n[require.demographic_parity]\ntolerance = 0.9\n'
OWN = """
def rude(texts):
    return [0.9 if "old" in text.lower() else 0.1 for text in texts]

def encode(texts):
    return [[len(text), sum(map(ord, text)) % 7, 1] for text in texts]

def colour(images):
    return ["red" if image.getpixel((0, 0))[0] else "black" for image in images]

def broken(*_, **__):
    raise KeyError("income")
"""


def _leaves(command, words=()):
    """Every command that does something, by its words."""
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    inner = (_leaves(one, (*words, name)) for name, one in command.commands.items())
    return {name: one for found in inner for name, one in found.items()}


PROGRAM = get_command(app)
COMMANDS = _leaves(PROGRAM)


def name_of(call):
    return next(name for name in COMMANDS if f"{call} ".startswith(f"{name} "))


def files(call, mark):
    return [word[1:] for word in call.split() if word[0] == mark]


def words(call, **instead):
    """The call as it is typed, with some of its files replaced."""
    typed = shlex.split(call)
    return [instead.get(word[1:], word[1:]) if word[0] in "<>" else word for word in typed]


def write_inputs(folder):
    """Small synthetic files for all of `CALLS`."""
    rows = people(400, "ab").with_columns(list=pl.col("id") // 10)
    rows.write_csv(folder / "rows.csv")
    rows.write_csv(folder / "train.csv")
    columns = {"groups": "g", "label": "y"}
    eh.count(rows, **columns, decision="pred").save(folder / "counts.json")
    eh.thresholds(rows, **columns, score="score", id="id").rule.save(folder / "rule.json")
    vocabulary = [
        "rose",
        "lily",
        "wasp",
        "flea",
        "love",
        "hate",
        "she",
        "he",
        "her",
        "his",
        "woman",
        "man",
        "nurse",
        "pilot",
    ]
    vectors = np.random.default_rng(0).normal(size=(len(vocabulary), 4)).round(3)
    lists = {"X": ["rose", "lily"], "Y": ["wasp", "flea"], "A": ["love"], "B": ["hate"]}
    texts = {
        "policy.toml": POLICY,
        "baseline.json": json.dumps(eh.audit(rows, groups="g", decision="pred").to_dict()),
        "census.csv": "g,people\na,5100\nb,4900\n",
        "own.py": OWN,
        "vectors.txt": "".join(
            f"{word} {' '.join(map(str, vector))}\n"
            for word, vector in zip(vocabulary, vectors, strict=True)
        ),
        "tests.json": json.dumps([lists]),
        "jobs.txt": "nurse\npilot\n",
        "pairs.csv": "female,male\nshe,he\nher,his\nwoman,man\n",
        "terms.csv": "attribute,term\nage,old\nage,young\n",
        "templates.txt": "".join(f"{n}, the {{}} café\n" for n in range(12)),
        "frames.txt": "".join(f"{n}, {{}} is a {{attribute}}\n" for n in range(12)),
        "sentences.csv": "one,other\n" + "".join(f"{n} are old,{n} are young\n" for n in range(12)),
        "photos.csv": "file,g\n" + "".join(f"{n}.png,{'ab'[n % 2]}\n" for n in range(24)),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    (folder / "photos").mkdir()
    for n in range(24):
        Image.new("RGB", (4, 4), (255 * (n % 2), 0, n)).save(folder / "photos" / f"{n}.png")


def contents(folder=Path()):
    return {
        path: path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
        if "__pycache__" not in path.parts
    }
