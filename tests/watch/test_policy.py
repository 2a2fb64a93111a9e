"""Policies as people type and save them."""

import pytest

import evenhand as eh
from evenhand.watch.policy import Policy

TOP = '# Crédit\ngroups = "g"\ndecision = "pred"\n'
RULE = "[require.demographic_parity]\n"
CLEAN = f"{TOP}{RULE}min_ratio = 0.7\n"


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("min_ratio", "Min-Ratio").replace("groups", "GROUP").encode(),
        f'criterion = "demographic_parity"\n{CLEAN}'.encode(),
    ],
)
def test_a_policy_means_the_same_however_it_is_saved(content, tmp_path):
    (tmp_path / "p.toml").write_bytes(content)
    policy = Policy.load(tmp_path / "p.toml")
    (limits,) = policy.require.values()
    assert (policy.columns["groups"], limits.min_ratio, limits.tolerance) == ("g", 0.7, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace('"g"', "“g”"), "groups = “g”\n.*straight quotes"),
        (f"{TOP}{RULE}tolerance = 5%", "tolerance = 5%\n.*like 0.05"),
        (f'{TOP}{RULE}tolerance = "5%"', "without quotes"),
        (f"{TOP}[require.demographic", r"\[require.demographic\n"),
        (f'label = ""\n{CLEAN}', "label in .* is blank"),
        (f"{CLEAN}[require.Demographic-Parity]", "one criterion twice"),
        (f"{CLEAN}[monitor]\ndrift_tolerance = 5", "from 0 to 1"),
    ],
)
def test_a_slip_is_named(text, cause, tmp_path):
    (tmp_path / "p.toml").write_text(text, "utf-8")
    with pytest.raises(eh.InputError, match=cause):
        Policy.load(tmp_path / "p.toml")
