"""Every command that reads a table, given the wrong thing."""

import shlex
from pathlib import Path

import pytest
from samples import people

RULE = Path(__file__).parents[1] / "fixtures" / "rule-1.json"
COMMANDS = [
    "audit FILE --group g --decision pred --html OUT",
    "count FILE --group g --decision pred -o OUT",
    "hiring FILE --race g --decision pred --html OUT",
    "thresholds FILE --group g --label y --score score -o OUT",
    "frontier FILE --group g --label y --score score --points 2 --html OUT",
    f"apply {shlex.quote(str(RULE))} FILE -o OUT",
    "compare FILE --group g --label y --feature score --method reweighing --html OUT",
    "diagnose FILE --group g --label y --feature w --html OUT",
    "slices FILE --feature g --label y --decision pred --html OUT",
    "ranking FILE --query sex --score score --group g --html OUT",
    "ranking rerank FILE --query sex --score score --group g -o OUT",
    "check FILE --policy policy.toml --junit OUT",
    "monitor FILE --policy policy.toml --prometheus OUT",
]


@pytest.fixture(params=COMMANDS, ids=lambda command: command.split(" FILE")[0][:14])
def run(request, cli):
    rows = people(400, "ab")
    rows.write_csv("good.csv")
    rows.drop("g").write_csv("no-column.csv")
    rows.clear().write_csv("no-rows.csv")
    Path("empty.csv").touch()
    Path("binary.csv").write_bytes(bytes(range(256)) * 20)
    Path("folder").mkdir()
    Path("policy.toml").write_text(
        'groups = "g"\ndecision = "pred"\n[require.demographic_parity]\n'
    )

    def refused(file, output="out.csv"):
        before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}
        words = (({"FILE": file, "OUT": output}).get(w, w) for w in shlex.split(request.param))
        result = cli(*words, status=2)
        assert {path: path.is_file() and path.read_bytes() for path in Path().iterdir()} == before
        return result.stderr

    return refused


def test_a_wrong_file_is_refused_with_its_cause_and_nothing_is_written(run):
    causes = {
        "empty.csv": "is empty",
        "binary.csv": "is not text",
        "folder": "is a folder",
        "missing.csv": "There is no file",
        "no-column.csv": 'no column "g"',
        "no-rows.csv": "no rows",
    }
    for file, cause in causes.items():
        assert cause in run(file)


def test_an_output_cannot_replace_the_input(run):
    assert "is the input" in run("good.csv", "good.csv")
