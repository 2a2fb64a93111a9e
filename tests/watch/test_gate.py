import json
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import COLUMNS, LOAN_CELLS, from_cells, people

import evenhand as eh

FIXTURES = Path(__file__).parents[1] / "fixtures"
POLICY = """groups = ["g"]
label = "y"
decision = "pred"

[require.equalized_odds]
tolerance = 0.05
"""
CHECK = "check", "rows.csv", "--policy", "policy.toml"


@pytest.fixture
def files(cli):
    def write(rows, policy=POLICY):
        rows.write_csv("rows.csv")
        Path("policy.toml").write_bytes(policy if isinstance(policy, bytes) else policy.encode())

    return write


@pytest.mark.parametrize(
    ("rows", "status", "tags"),
    [
        (people(60_000, shift=0), 0, []),
        (from_cells(LOAN_CELLS), 1, ["failure"]),
        (people(300, shift=0), 3, ["error"]),
    ],
)
def test_the_exit_status_and_every_output_follow_the_verdict(cli, files, rows, status, tags):
    files(rows)
    result = cli.json(
        *CHECK, "--junit", "a.xml", "--markdown", "a.md", "--html", "a.html", status=status
    )
    verdict = {0: "pass", 1: "fail", 3: "inconclusive"}[status]
    assert [(c["name"], c["verdict"]) for c in result["criteria"]] == [("equalized_odds", verdict)]
    assert [child.tag for child in ET.parse("a.xml").find("testsuite/testcase")] == tags
    assert Path("a.md").read_text().startswith(f"## {verdict.upper()}")
    assert max(map(len, cli(*CHECK, status=status).stdout.splitlines())) <= 80


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("tolerance", "tolerence", 'Did you mean "tolerance"'),
        ("label", "lable", 'Did you mean "label"'),
        ("require.", "requires.", 'Did you mean "require"'),
        ("equalized_odds", "equalized_ods", 'Did you mean "equalized_odds"'),
        ("0.05", '"0.05"', "a number without quotes"),
        ("0.05", "5", "give 0.05"),
        ("0.05", "0,05", "line 6"),
        ('"y"', "“y”", "straight quotes"),
        ("0.05", '0.05\nweight = "w"', "above the first [section]"),
        ("[require.equalized_odds]", "", "requires nothing"),
        ("[require.equalized_odds]", "[require]", "must be a section"),
        ("groups", "format = 2\ngroups", "Upgrade Evenhand"),
    ],
)
def test_a_mistake_in_the_policy_is_an_error_and_never_a_skipped_rule(cli, files, old, new, cause):
    files(people(50), POLICY.replace(old, new))
    assert cause in cli(*CHECK, status=2).stderr


def test_a_policy_as_windows_saves_it_works_and_is_never_overwritten(cli, files):
    files(
        from_cells(LOAN_CELLS),
        POLICY.replace("\n", "\r\n").replace("label", "Label").encode("utf-16"),
    )
    cli(*CHECK, status=1)
    assert "is the input" in cli(*CHECK, "--junit", "policy.toml", status=2).stderr


def test_each_requirement_has_its_own_limits_and_the_report_says_why():
    result = eh.check(people(40_000, shift=0.2), FIXTURES / "policy-1.toml")
    assert result.table().select("attribute", "criterion", "verdict").rows() == [
        ("g", "demographic_parity", "pass"),
        ("sex", "demographic_parity", "pass"),
        ("g", "fpr_parity", "fail"),
        ("sex", "fpr_parity", "pass"),
    ]
    assert "The credit committee" in result.to_html()
    assert json.loads(json.dumps(result.to_dict()))["rationale"]["date"] == "2026-11-30"


def test_a_perfectly_fair_model_seldom_breaks_the_build():
    random, fails = np.random.default_rng(0), 0
    require = {name: {} for name in ("demographic_parity", "equalized_odds", "predictive_parity")}
    for seed in range(100):
        rows = people(1000, shift=0, seed=seed).with_columns(
            g=random.choice(6, 1000, p=[0.5, 0.25, 0.13, 0.07, 0.04, 0.01])
        )
        fails += eh.check(rows, COLUMNS | {"require": require}).verdict == "fail"
    assert fails <= 5


def test_a_gap_that_grew_since_the_baseline_fails_even_within_the_limits(cli, files):
    wide = POLICY.replace("0.05", "0.5")
    files(people(20_000, shift=0.1), wide)
    Path("before.json").write_text(cli(*CHECK, "--json").stdout)
    for seed, shift, status in ((1, 0.1, 0), (2, 0, 0), (3, 0.6, 1)):
        files(people(20_000, seed=seed, shift=shift), wide)
        result = cli.json(*CHECK, "--baseline", "before.json", "--junit", "a.xml", status=status)
        assert any(change["regressed"] for change in result["baseline"]) == bool(status)
    assert "against the baseline" in Path("a.xml").read_text()


def test_a_saved_audit_of_format_1_serves_as_a_baseline():
    options = COLUMNS | {"criterion": "equal_opportunity", "baseline": FIXTURES / "audit-1.json"}
    (change,) = eh.check(from_cells(LOAN_CELLS), **options).changes
    assert (change.before, change.regressed) == (pytest.approx(0.3), False)
    with pytest.raises(eh.InputError, match="share no two groups"):
        eh.check(people(200, "xy"), **options)


def test_one_line_asserts_fairness_in_a_test():
    options = COLUMNS | {"criterion": "demographic_parity"}
    assert eh.assert_fair(people(40_000, shift=0), **options).verdict == "pass"
    assert eh.assert_fair(people(100, shift=0), allow_inconclusive=True, **options).exit_status == 3
    for rows, words in (
        (from_cells(LOAN_CELLS), "76.0% of people"),
        (people(100, shift=0), "cannot settle"),
    ):
        with pytest.raises(AssertionError, match=words):
            eh.assert_fair(rows, **options)


def test_names_stay_text_in_markdown_and_xml():
    rows = from_cells(LOAN_CELLS).with_columns(
        pl.col("g").replace({"A": "<b>|[x](y)\x00", "B": "@team"})
    )
    result = eh.check(rows, **COLUMNS, criterion="demographic_parity")
    assert not re.search(r"(?<!\\)[<\[]|@team", result.to_markdown())
    assert "<b>|[x](y)" in ET.fromstring(result.to_junit()).find(".//failure").text


def test_choose_writes_a_policy_that_check_takes(cli):
    from_cells(LOAN_CELLS).write_csv("rows.csv")
    words = (
        "choose",
        "--policy",
        "policy.toml",
        "--group",
        "g",
        "--label",
        "y",
        "--decision",
        "pred",
    )
    cli(*words, stdin="2\n1\n2\n1\n")
    result = cli.json(*CHECK, status=1)
    assert result["criteria"][0]["name"] == "equal_opportunity"
    assert result["rationale"]["why"].endswith("the same chance of help.")
    assert "Only a small share" in Path("policy.toml").read_text()
    assert "exists already" in cli(*words, stdin="1\n1\n", status=2).stderr


FAIR = people(60_000, shift=0)
PARITY = {"groups": "g", "decision": "pred", "criterion": "demographic_parity"}


def test_only_a_pass_is_true():
    assert eh.check(FAIR, **PARITY)
    assert not eh.check(FAIR[:50], **PARITY)
    assert not eh.check(people(5000, shift=1), **PARITY)


def test_a_group_with_no_decision_at_all_is_never_a_pass():
    result = eh.check(FAIR.with_columns(pl.when(pl.col("g") != "c").then("pred")), **PARITY)
    assert result.exit_status == 3
    assert '"pred" is always blank for "c"' in " ".join(result.notes)


def test_a_policy_can_leave_out_answers_that_name_no_group():
    rows = pl.concat([FAIR, FAIR[:3000].with_columns(g=pl.lit("Declined"), pred=pl.col("y") * 0)])
    assert eh.check(rows, **PARITY).exit_status == 1
    assert eh.check(rows, **PARITY, unknown="declined").exit_status == 0
    assert not eh.Monitor(**PARITY, unknown="declined").update(rows).alarm


def test_a_constant_decision_and_a_group_that_the_baseline_lacks_are_named():
    assert "Everyone was selected" in eh.check(FAIR.with_columns(pred=1), **PARITY)._headline()
    renamed = FAIR.with_columns(pl.col("g").replace("c", "d"))
    result = eh.check(renamed, **PARITY, baseline=eh.check(FAIR, **PARITY))
    assert result.notes == ("Not in the baseline, so only held to the limits: d.",)
