import shlex

import numpy as np
import polars as pl
import pytest
from samples import COLUMNS, LOAN_CELLS, criterion, from_cells, people
from statsmodels.stats.contingency_tables import StratifiedTable

import evenhand as eh
from evenhand.audits.tree import TREE, Question

# Bickel, Hammel and O'Connell's Berkeley admissions: men admitted and refused, then women.
BERKELEY = [
    (512, 313, 89, 19),
    (353, 207, 17, 8),
    (120, 205, 202, 391),
    (138, 279, 131, 244),
    (53, 138, 94, 299),
    (22, 351, 24, 317),
]


def paths(node=TREE, answers=()):
    if not isinstance(node, Question):
        return [answers]
    return [
        p for key, a in node.answers.items() for p in paths(a.then, (*answers, (node.option, key)))
    ]


def test_the_tree_has_the_published_leaves():
    assert [eh.choose(**dict(path)).criterion for path in paths()] == [
        *("equal_selection", "demographic_parity"),
        *("fp_share_parity", "fdr_parity", "fpr_parity"),
        *("equal_opportunity", "fn_share_parity", "for_parity", "fnr_parity"),
        "counterfactual_fairness",
    ]


@pytest.mark.parametrize("path", paths()[:-1])
def test_each_leaf_prints_a_command_whose_audit_leads_with_it(path, cli):
    from_cells(LOAN_CELLS).write_csv("loans.csv")
    choice = cli.json("choose", *(word for option, key in path for word in (f"--{option}", key)))
    command = choice["command"].replace("FILE --group COL", "loans.csv --group g")
    words = shlex.split(command.replace("label COL", "label y").replace("COL", "pred"))[1:]
    result = cli.json(*words)
    assert result["criteria"][0]["name"] == choice["criterion"]
    assert result["verdict"] == result["criteria"][0]["verdict"]
    assert (
        choice["criterion"].split("_")[0]
        in cli(*words).stdout.split("Findings")[1].splitlines()[1].lower()
    )


def test_choose_asks_what_is_left_open_and_says_what_is_missing_if_nobody_answers(cli):
    assert "--criterion fpr_parity" in cli("choose", "--punitive", stdin="2\nwhat\n1\n3\n").stdout
    assert "--share equal" in cli("choose", "--concern", "selection", status=2).stderr
    with pytest.raises(eh.InputError, match="--reach has no bearing"):
        eh.choose(concern="selection", share="equal", reach="few")


def test_equal_selection_compares_numbers_and_not_rates():
    rows = from_cells({"a": {(1, 1): 2000, (0, 0): 2000}, "b": {(1, 1): 2000, (0, 0): 8000}})
    result = eh.audit(rows, **COLUMNS, criterion="equal_selection")
    assert (result.verdict, criterion(result, "demographic_parity")["verdict"]) == ("pass", "fail")


def test_different_base_rates_are_explained_with_the_users_numbers():
    (conflict,) = eh.audit(from_cells(LOAN_CELLS), **COLUMNS).to_dict()["conflicts"]
    assert conflict["with_equal_odds"]["ppv"] == pytest.approx([72 / 76, 0.45 / 0.55])
    assert "94.7% and 81.8%" in conflict["explanation"]
    assert eh.audit(people(shift=0), **COLUMNS).to_dict()["conflicts"] == []


def test_costs_are_split_by_group_and_by_kind_of_error():
    result = eh.audit(from_cells(LOAN_CELLS), **COLUMNS, cost_fp=5)
    a, b = result.to_dict()["costs"]
    assert (a["per_person"]["value"], b["per_person"]["value"]) == pytest.approx((0.28, 0.95))
    assert (b["from_false_negatives"], b["share_of_cost"]) == pytest.approx((0.2, 95 / 123))
    assert "0.950 in the B group" in " ".join(str(result).split())


def test_a_control_finds_the_reversal_in_the_berkeley_admissions():
    rows = pl.DataFrame(
        {
            "department": np.repeat(list("ABCDEF"), 4),
            "sex": ["men", "men", "women", "women"] * 6,
            "admitted": [1, 0] * 12,
            "n": np.ravel(BERKELEY),
        }
    )
    result = eh.audit(rows, groups="sex", decision="admitted", count="n", control="department")
    control = result.to_dict()["control"]
    (pooled,) = control["pooled"]
    oracle = StratifiedTable([np.reshape(table, (2, 2)) for table in BERKELEY]).test_null_odds()
    assert pooled["p_value"] == pytest.approx(oracle.pvalue)
    assert pooled["overall"]["value"] == pytest.approx(1198 / 2691 - 557 / 1835)
    assert (pooled["reversed"], pooled["real"], len(pooled["reversed_in"])) == (True, False, 4)
    assert control["strata"][0]["criteria"][0]["verdict"] == "fail"
    assert "REVERSES" in str(result)
    assert "Pooled over strata" in result.to_html()


def test_a_gap_that_the_control_explains_is_seldom_called_real():
    random, real = np.random.default_rng(0), 0
    for _ in range(60):
        grade = random.integers(0, 8, 600)
        columns = {
            "groups": random.random(600) < 0.2 + grade / 12,
            "decision": random.random(600) < 0.1 + grade / 10,
        }
        real += eh.audit(**columns, control=grade).control.pooled[0].real
    assert real <= 6
