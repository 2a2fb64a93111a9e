import numpy as np
import pandas as pd
import polars as pl
import pytest
from applicants import applicants
from scipy.stats import ks_2samp

from evenhand import InputError
from evenhand.mitigate import DisparateImpactRemover

X, _ = applicants(4000)
NEW, _ = applicants(4000, seed=1)
WOMEN = (NEW["group"] == "f").to_numpy()


def remover(**options):
    return DisparateImpactRemover(groups="group", **options)


def test_no_repair_changes_nothing():
    repaired = remover(repair=0, categories=True).fit(X).transform(NEW)
    assert repaired.equals(NEW.drop("group").fill_nan(None))


def test_full_repair_gives_new_rows_one_distribution_and_keeps_their_order():
    before, after = NEW["zone"].to_numpy(), remover().fit(X).transform(NEW)["zone"].to_numpy()
    assert ks_2samp(before[WOMEN], before[~WOMEN]).statistic > 0.8
    assert ks_2samp(after[WOMEN], after[~WOMEN]).statistic < 0.06
    assert (np.diff(after[WOMEN][before[WOMEN].argsort()]) >= 0).all()


def test_the_target_is_the_median_of_the_quantile_functions():
    base = np.random.default_rng(0).normal(size=300)
    rows = pl.DataFrame({"group": np.repeat(list("abc"), 300), "x": [*base, *base + 1, *base + 9]})
    assert remover().fit_transform(rows)["x"].to_numpy() == pytest.approx(np.tile(base + 1, 3))


def test_half_a_repair_goes_half_the_way():
    half, whole = (remover(repair=r).fit(X).transform(NEW)["zone"].to_numpy() for r in (0.5, 1))
    assert half == pytest.approx((whole + NEW["zone"].to_numpy()) / 2)


def test_one_row_is_repaired_exactly_as_in_a_batch():
    fitted = remover(categories=True).fit(X)
    alone = pl.concat(fitted.transform(NEW[row]) for row in range(40))
    assert alone.equals(fitted.transform(NEW).head(40))


def test_a_tiny_wild_group_changes_nothing_for_the_others():
    wild = X.head(2).with_columns(group=pl.lit("x"), zone=pl.lit(1e9))
    assert (
        remover().fit(pl.concat([X, wild])).transform(NEW).equals(remover().fit(X).transform(NEW))
    )


def test_ties_stay_tied_and_blanks_stay_blank():
    rows = X.with_columns(gain=(pl.col("zone") - 2.5).clip(0))
    repaired = remover().fit_transform(rows)
    assert (repaired["gain"].filter(rows["gain"] == 0) == 0).all()
    assert repaired["years"].is_null().equals(rows["years"].is_nan())


def test_categories_are_left_alone_unless_asked_and_then_as_few_change_as_can():
    assert remover().fit(X).transform(NEW)["club"].equals(NEW["club"])
    club = remover(categories=True).fit(X).transform(NEW)["club"]
    golf = (club == "Golf").to_numpy()
    assert golf[WOMEN].mean() == pytest.approx(golf[~WOMEN].mean(), abs=0.05)
    assert (club != NEW["club"]).mean() == pytest.approx(0.35, abs=0.03)


def test_rows_too_alike_for_a_lottery_need_an_id():
    rows = X.select("group", "club")
    with pytest.raises(InputError, match="id="):
        remover(categories=True).fit(rows)
    repaired = remover(categories=True, id="index").fit_transform(rows.with_row_index())
    assert repaired.columns == ["club"]
    assert (repaired["club"] == "Golf").mean() == pytest.approx(0.5, abs=0.03)


def test_an_unseen_group_is_an_error_unless_it_may_be_kept():
    stranger = NEW.head(1).with_columns(group=pl.lit("x"))
    with pytest.raises(InputError, match=r'"x".*not seen'):
        remover().fit(X).transform(stranger)
    assert remover(unseen="keep").fit(X).transform(stranger)["zone"].equals(stranger["zone"])


def test_a_pandas_frame_keeps_its_index_and_on_request_its_group():
    frame = X.to_pandas().set_index(np.arange(len(X))[::-1] // 2)
    fitted = remover(use_groups=True, features=["zone"]).fit(frame)
    repaired = fitted.transform(frame)
    pd.testing.assert_frame_equal(repaired.drop(columns="zone"), frame.drop(columns="zone"))
    assert repaired["zone"].tolist() == remover().fit_transform(X)["zone"].to_list()
    assert list(fitted.get_feature_names_out()) == X.columns


@pytest.mark.parametrize(
    ("options", "message"),
    [({"repair": 2}, "from 0 to 1"), ({"features": ["club"]}, "categories=True")],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        remover(**options).fit(X)


@pytest.mark.parametrize("repair", [0.5, 1])
def test_counts_and_flags_keep_to_values_that_every_group_has(repair):
    random, man = np.random.default_rng(0), np.arange(4000) % 2
    X = pl.DataFrame({"man": man, "kids": random.poisson(2 + 3 * man)})
    X = X.with_columns(car=random.binomial(1, 0.3 + 0.5 * man))
    repaired = DisparateImpactRemover(groups="man", repair=repair).fit_transform(X)
    assert all(set(repaired[name]) <= set(X[name]) for name in repaired.columns)
    assert abs(np.diff(np.bincount(man, repaired["kids"]) / 2000)) < 3.4 - 2.6 * repair
