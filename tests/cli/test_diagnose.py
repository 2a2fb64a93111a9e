from pathlib import Path

import pytest

from benchmarks.planted import lending, with_slice

ROLES = ("--group", "group", "--label", "repaid", "--decision", "approved")


@pytest.fixture
def files(cli):
    options = lending(2500, 0, "human")
    options["data"].write_csv("loans.csv")
    options["train"].write_csv("train.csv")
    Path("census.csv").write_text("group,people\na,200\nb,300\nc,500\n")


@pytest.mark.usefixtures("files")
class TestDiagnose:
    def test_it_runs_what_the_columns_allow(self, cli):
        more = ("--final", "granted", "--period", "year", "--train", "train.csv")
        found = cli.json("diagnose", "loans.csv", *ROLES, *more, "--population", "census.csv")
        assert found["found"] == ["representation", "evaluation", "human"]
        assert found["options"]["population"] == ["census.csv"]

    def test_shares_can_be_typed_and_the_rest_is_explained(self, cli):
        shares = [word for share in ("a=50%", "b=30%", "c=20%") for word in ("--population", share)]
        text = cli("diagnose", "loans.csv", "--group", "group", "--feature", "debt", *shares).stdout
        assert "PASS Representation bias" in text
        assert "Not checked. It needs the true outcome (--label COL)." in text

    def test_a_model_and_a_graph_can_be_named(self, cli):
        Path("lender_rules.py").write_text("def decide(X):\n    return X['group'] == 'a'\n")
        more = ("--model", "lender_rules:decide", "--graph", "debt=group,district")
        found = cli.json("diagnose", "loans.csv", "--group", "group", "--feature", "debt", *more)
        assert {look["kind"]: look["verdict"] for look in found["closer_looks"]} == {
            "flip_test": "fail",
            "counterfactual": "fail",
        }

    def test_the_page_never_replaces_the_population(self, cli):
        before = Path("census.csv").read_text()
        words = ("--feature", "debt", "--population", "census.csv", "--html", "census.csv")
        assert (
            "is the input"
            in cli("diagnose", "loans.csv", "--group", "group", *words, status=2).stderr
        )
        assert Path("census.csv").read_text() == before

    @pytest.mark.parametrize(
        ("words", "message"),
        [
            ((), "--group COL"),
            ((*ROLES, "--graph", "debt"), "income=sex,age"),
            ((*ROLES, "--population", "nowhere.csv"), "nowhere.csv"),
            ((*ROLES, "--final", "granetd"), 'Did you mean "granted"'),
        ],
    )
    def test_bad_input_gets_a_message(self, cli, words, message):
        assert message in cli("diagnose", "loans.csv", *words, status=2).stderr


def test_slices_are_found_in_a_file(cli):
    with_slice(20_000, error=0.7).write_csv("rows.csv")
    found = cli.json("slices", "rows.csv", "--label", "y", "--decision", "pred")
    assert found["slices"][0]["where"] == dict.fromkeys("abc", "x")
