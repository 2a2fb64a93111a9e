import json
import subprocess
import sys
from inspect import signature
from pathlib import Path

import pytest
from commands import COMMANDS
from samples import LOAN_CELLS, counts, from_cells, people

import evenhand as eh

ROOT = Path(__file__).parents[2]
AUDIT = "audit", "loans.csv", "--group", "g", "--label", "y", "--decision", "pred"


@pytest.fixture
def loans(cli):
    from_cells(LOAN_CELLS).write_csv("loans.csv")
    return Path("loans.csv")


def test_the_demo_has_the_lectures_counts_and_writes_its_report(cli):
    assert counts(cli.json("demo")) == {
        "A": {"tp": 72, "fp": 4, "fn": 8, "tn": 16},
        "B": {"tp": 30, "fp": 15, "fn": 20, "tn": 35},
    }
    assert "<svg" in Path("evenhand-demo.html").read_text()


def test_the_demo_leaves_a_users_loan_file_alone(cli, loans):
    before = loans.read_bytes()
    cli("demo", "--json")
    assert loans.read_bytes() == before


def test_findings_come_first_and_everything_fits_80_columns(cli, loans):
    text = cli(*AUDIT).stdout
    assert text.index("76.0% of people in the A group") < text.index("By group")
    assert max(map(len, text.splitlines())) <= 80


def test_a_missing_file_or_column_gets_the_nearest_name(cli, loans):
    assert 'Did you mean "loans.csv"?' in cli("audit", "laons.csv", *AUDIT[2:], status=2).stderr
    assert 'Did you mean "pred"?' in cli(*AUDIT[:-1], "perd", status=2).stderr
    assert "folder with no Parquet files" in cli("audit", ".", *AUDIT[2:], status=2).stderr


def test_an_output_never_replaces_the_input_and_a_failed_one_leaves_nothing(cli, loans):
    before = loans.read_bytes()
    Path("link.html").symlink_to(loans)
    for target in ("loans.csv", "link.html", "missing/report.html", "."):
        assert cli(*AUDIT, "--html", target, status=2).stdout == ""
    assert loans.read_bytes() == before
    assert {path.name for path in Path().iterdir()} == {"loans.csv", "link.html"}


def test_a_metric_is_loaded_by_name(cli, loans):
    result = cli.json(*AUDIT, "--metric", "numpy:dot")
    assert [group["rates"]["dot"]["value"] for group in result["groups"]] == [72, 30]
    assert "Cannot load --metric" in cli(*AUDIT, "--metric", "numpy:nothing", status=2).stderr


def test_a_comparison_records_its_model_as_it_was_typed(cli):
    people(400).write_csv("rows.csv")
    model = "sklearn.linear_model:LogisticRegression"
    columns = "--group", "g", "--label", "y", "--feature", "score", "--method", "reweighing"
    assert cli.json("compare", "rows.csv", *columns, "--model", model)["options"]["model"] == model


def test_every_option_of_audit_and_hiring_reaches_the_library():
    for name in ("audit", "hiring"):
        options = {option.name for option in COMMANDS[name].params} - {"as_json", "html"}
        assert options <= signature(getattr(eh, name)).parameters.keys()


def test_an_audit_imports_no_heavy_library(loans):
    run = f"from evenhand.cli import app; app({list(AUDIT)}, standalone_mode=False)"
    script = f"import sys, json; {run}; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]).splitlines()[-1])
    assert not {"sklearn", "scipy", "altair", "torch", "pandas", "vl_convert"} & set(loaded)


def test_the_built_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
    ]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True, capture_output=True)
    script = (
        "import sys; sys.path.insert(0, 'site'); import evenhand.cli as c; print(c.__file__); "
        "c.main()"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, "demo"], cwd=tmp_path, text=True
    )
    assert Path(output.splitlines()[0]).resolve().is_relative_to(tmp_path.resolve() / "site")
    assert "FAIL" in output
    assert (tmp_path / "evenhand-demo.html").exists()
