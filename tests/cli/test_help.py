"""Each command's help, and the options that commands share."""

import json
import shlex
import sys
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import COMMANDS, OWN
from PIL import Image

import evenhand as eh
from evenhand.explorer.server import Explorer
from evenhand.tables import example

#: The pretrained models have tests of their own.
STAND_INS = {
    "distilbert/distilgpt2": "own:rude",
    "microsoft/resnet-50": "own:colour",
}


def write_files():
    """What the examples name."""
    loans = example.loans(1000)
    loans.write_csv("loans.csv")
    names = {"sex": "gender", "race": "ethnicity", "approved": "hired"}
    loans.rename(names).write_excel("applicants.xlsx")
    search, position = np.divmod(np.arange(len(loans)), 20)
    for name in ("log.csv", "found.csv"):
        loans.select("sex", fit="score").with_columns(search=search, position=position).write_csv(
            name
        )
    columns = {"groups": "race", "label": "repaid", "score": "score", "id": "applicant"}
    eh.thresholds(loans, **columns).rule.save("rule.json")
    Path("fairness.toml").write_text(
        'groups = "sex"\ndecision = "approved"\n[require.demographic_parity]\ntolerance = 0.5'
    )
    Path("own.py").write_text(OWN)
    Path("credit").mkdir()
    Path("credit/model.py").write_text("def pipeline(rows): return rows['income'] > 60_000")
    bundled = json.dumps(json.loads((files("evenhand") / "data/probe-sets.json").read_bytes()))
    words = {word for word in bundled.split('"') if word.isalpha()}
    random = np.random.default_rng(0)
    lines = (f"{word} {' '.join(map(str, random.random(4)))}\n" for word in sorted(words))
    Path("glove.txt").write_text("".join(lines))
    Path("photos").mkdir()
    photos = pl.DataFrame({"file": [f"{n}.png" for n in range(24)], "race": ["a", "b"] * 12})
    photos.write_csv("people.csv")
    for file in photos["file"]:
        Image.new("RGB", (4, 4)).save(Path("photos", file))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("examples"))
        write_files()
    return folder


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_example_works(name, cli, folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(Explorer, "wait", Explorer.stop)
    shown = cli(*name.split(), "--help").stdout
    typed = shown.partition("Example:")[2].strip()
    assert typed.startswith(f"evenhand {name}")
    assert "<str>" not in shown
    for model, own in STAND_INS.items():
        typed = typed.replace(model, own)
    smaller = {"compare": " --method reweighing", "ranking simulate": " --users 9 --rounds 5"}
    try:
        assert cli(*shlex.split(typed + smaller.get(name, ""))[1:]).output
    finally:
        for module in ("own", "credit", "credit.model"):
            sys.modules.pop(module, None)


def test_an_option_has_one_name_in_every_command():
    """Its Python name, too, is its flag: in the plural if it gives a list."""
    flags = defaultdict(set)
    for name, command in COMMANDS.items():
        for option in command.params:
            if option.param_type_name == "option" and (name, option.name) != ("choose", "output"):
                flags[option.name].add(option.opts[0])
    for name, (flag, *others) in flags.items():
        assert not others
        assert name.removeprefix("as_") in (plain := flag[2:].replace("-", "_"), f"{plain}s")
