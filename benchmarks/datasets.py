"""Public data sets as the benchmarks and the tests use them."""

import polars as pl

_ADULT = [
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours", "country", "income"),
]


def acs_income(folder, part):
    """ACSIncome's "validation" or "test" file as (X, y), with race in four groups."""
    rows = pl.read_parquet(folder / "tabular" / f"ACSIncome.{part}.parquet")
    race = pl.col("RAC1P").cast(pl.Int64)
    names = race.replace_strict({0: "white", 1: "Black", 5: "Asian"}, default="other")
    features = rows.with_columns(race=names).drop("index", "RAC1P", "PINCP", strict=False)
    return features, rows["PINCP"].cast(pl.Int64).to_numpy()


def adult(folder, part):
    """Adult's "data" or "test" file as (X, y)."""
    rows = pl.read_csv(
        (folder / "tabular" / "adult" / f"adult.{part}").read_bytes().replace(b", ", b",").strip(),
        has_header=False,
        new_columns=_ADULT,
        null_values="?",
        skip_lines=int(part == "test"),
    )
    rich = rows["income"].str.starts_with(">").cast(pl.Int64)
    return rows.drop("income", "fnlwgt"), rich.to_numpy()
