import polars as pl
import pytest

from evenhand.tables.rows import read_frame


def incomes(tmp_path, cell):
    path = tmp_path / "rows.csv"
    path.write_text("\n".join(["sex,income", *(f"f,{n}.5" for n in range(99)), f"m,{cell}"]))
    rows, _, notes = read_frame(path)
    return rows["income"], " ".join(notes)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#NAME?", "-", "Unknown"])
def test_a_cell_with_no_amount_reads_as_an_empty_one(cell, tmp_path):
    income, notes = incomes(tmp_path, cell)
    assert income.equals(incomes(tmp_path, "")[0], check_dtypes=True)
    assert f'1 cell like "{cell}" counted as blank' in notes


def test_a_cell_that_may_be_a_code_is_kept_and_named(tmp_path):
    income, notes = incomes(tmp_path, "V45.1")
    assert (income.dtype, income[-1]) == (pl.String, "V45.1")
    assert 'because of 1 cell like "V45.1"' in notes
